"""A span scorer's rows: a cell for each start and width, with a score for each label."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Floats, Grid, Ints, Mask, Shape
from decispec.solver.outputs.probing import Probing, random_marginals
from decispec.solver.scores.layouts import Axis, Layout, Sizes
from decispec.solver.scores.readings import reading_of
from decispec.spec.supply import Supply


def grid_of(shape: Shape) -> Grid:
    if not isinstance(shape, Grid):
        raise TypeError("the slots of spans cannot be told without their greatest width")
    return shape


def in_the_text(length: int, width: int) -> Mask:
    """(starts, widths): the cells that end within the row."""
    return np.add.outer(np.arange(length), np.arange(width)) < length


class Cells(Layout):
    """Cell `[start, width - 1]`. Those that reach past the row's length are never read."""

    why_no_gaps = "a span scorer's widths leave no room for gaps, so give it a position for each word"

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis("starts"), Axis("widths"), self.last_axis]

    def cell_name(self, at: Sizes) -> str:
        return f"of {self.spec.columns[at[2]]!r} from {at[0]} to {at[0] + at[1] + 1}"

    def fits(self, shape: Sizes) -> bool:
        return super().fits(shape) and shape[1] > 0

    def tidy_row(self, row: Array) -> Array:
        return row.reshape(0, 1, len(self.spec.columns)) if row.shape == (0,) else row

    def room(self, shape: Sizes) -> int:
        return shape[0]

    def unpadded_truth(self, entry: list[Any], slots: int) -> list[Any]:
        return [span for span in entry if not (isinstance(span, list) and span[:1] in ([-1], ["-1"]))]

    def dense(self, rows: Array) -> Floats:
        is_an_order = self.spec.scores.declared.supply is Supply.ORDER  # which has no score for what cannot be
        return self.confined(np.asarray(rows, np.float64), 0.0 if is_an_order else reading_of(self.spec).impossible)

    def confined(self, probabilities: Floats, impossible: float) -> Floats:
        return np.where(in_the_text(*probabilities.shape[1:3])[..., None], probabilities, impossible)

    def without_overhang(self, dense: Array) -> Array:
        return dense[:, in_the_text(*dense.shape[1:3])]

    def vectors(self, dense: Floats) -> list[Floats]:
        return [self.without_overhang(dense).reshape(-1, dense.shape[-1])]

    def scored_cells(self, shape: Sizes) -> Mask:
        return np.broadcast_to(in_the_text(*shape[:2])[..., None], shape)

    @property
    def table_labels(self) -> Sequence[str]:
        return ()


class CellProbing(Probing):
    """A row has a marginal for each cell and label."""

    def __init__(self, labels: int) -> None:
        self._labels = labels

    def shapes(self, longest: int) -> list[Shape]:
        return [Grid.of(length, min(length, 3), self._labels + 1) for length in range(1, longest + 1)]

    def _row(self, marginals: Floats, shape: Shape) -> Floats:
        grid = grid_of(shape)
        return np.asarray(marginals * self.possible(shape)[:, 1:]).reshape(grid.lines, grid.width, self._labels)

    def flat(self, shape: Shape) -> Floats:
        return self._row(np.full((shape[0], self._labels), 0.5), shape)

    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        return self._row(random_marginals((shape[0] * self._labels,), rng).reshape(-1, self._labels), shape)

    def favouring(self, picks: Ints, shape: Shape, threshold: float) -> Floats:
        is_picked = picks[:, None] == np.arange(1, shape[1])
        return self._row(np.where(is_picked, max(0.9, threshold), min(0.1, threshold / 2)), shape)

    def possible(self, shape: Shape) -> Mask:
        grid = grid_of(shape)
        return np.asarray(in_the_text(grid.lines, grid.width).reshape(-1, 1) | (np.arange(shape[1]) == 0))
