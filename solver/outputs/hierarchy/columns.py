"""Rows with a score for each node of a hierarchy."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Array, Floats, Mask
from decispec.solver.scores.branches import Families
from decispec.solver.scores.layouts import Axis, Sizes, Vector
from decispec.spec.model import Spec
from decispec.spec.taxonomy import Taxonomy

_CERTAIN = {"probabilities": 1.0, "marginals": 1.0, "log_probabilities": 0.0, "logits": 0.0, "log_odds": np.inf}


class NodeColumns(Vector):
    """The root is certain, whatever its column holds. A row may lack that column."""

    @cached_property
    def _root(self) -> int:
        return self.unread[0]

    @cached_property
    def last_axis(self) -> Axis:
        return Axis("nodes", len(self.spec.columns))

    def advice(self, shape: Sizes) -> str:
        if shape == (len(self.spec.output.labels),):
            return "; for scores of the leaves alone, remove `scores.over`"
        return "; the columns are `Decoder.names`"

    def tidy_row(self, row: Array) -> Array:
        return np.asarray(self.tidy_rows(row[None])[0])

    def tidy_rows(self, rows: Array) -> Array:
        lacks_root = rows.shape[1:] == (len(self.spec.columns) - 1,)
        return np.insert(rows, self._root, 0, 1) if lacks_root else rows

    def dense(self, rows: Array) -> Floats:
        values = np.array(rows, np.float64, order="C")
        values[:, self._root] = _CERTAIN[self.spec.scores.kind]
        return values


class BranchColumns(NodeColumns):
    """A distribution under each parent."""

    def __init__(self, spec: Spec, tree: Taxonomy) -> None:
        super().__init__(spec)
        self._families = Families(tree)

    def vectors(self, dense: Floats) -> list[Floats]:
        return [each for each in self._families.by_size(dense) if each.shape[1] > 1]


class SigmoidColumns(NodeColumns):
    """A probability for each node."""

    def scored_cells(self, shape: Sizes) -> Mask:
        return np.asarray(np.arange(shape[0]) != self._root)

    def vectors(self, dense: Floats) -> list[Floats]:
        return [np.delete(dense, self._root, 1)]

    def confined(self, probabilities: Floats, impossible: float) -> Floats:
        certain = 1.0 if impossible == 0 else np.inf
        return np.where(self.scored_cells(probabilities.shape[1:]), probabilities, certain)
