"""Matchings: each left item is a slot. Its options are the columns, and last of all none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Ints, Mask, Shape
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import Kernel, Reach, Space, as_list, look_up, tally, whole_number
from decispec.spec.errors import listing
from decispec.spec.fields import NULLS
from decispec.spec.model import Spec
from decispec.spec.outputs import Matching

if TYPE_CHECKING:
    from decispec.solver.cpsat.encoding import Encoding


class MatchingSpace(Space):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        assert isinstance(spec.output, Matching)
        self.output = spec.output
        self.all_rows = self.output.cover in ("rows", "both")
        self.all_columns = self.output.cover in ("columns", "both")
        self._columns = {name: i for i, name in enumerate(self.output.names)}

    @property
    def fixed_shape(self) -> Shape | None:
        return (len(self.output.rows), len(self._columns) + 1) if self.output.rows and self._columns else None

    def shape_of(self, scores: tuple[int, ...]) -> Shape:
        return scores[1], scores[2] + 1

    def occurrences(self, shape: Shape) -> Ints:
        labels = np.full(shape, -1)
        labels[:, :-1] = np.arange(len(self.index)).reshape(shape[0], -1) if self.index else 0
        return labels

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        uses = tally(picks, shape[1])
        fine: Mask = (uses[:, :-1] == 1).all(1) if self.all_columns else (uses[:, :-1] <= 1).all(1)
        return fine & (uses[:, -1] == 0) if self.all_rows else fine

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        from decispec.solver.kernels.assignment import assign

        yield Method.AUGMENTING_PATHS, lambda costs: assign(costs.table, self.all_rows, self.all_columns)

    def encode(self, encoding: Encoding) -> None:
        *columns, unmatched = zip(*encoding.picks, strict=True)
        for column in columns:
            (encoding.model.add_exactly_one if self.all_columns else encoding.model.add_at_most_one)(column)
        if self.all_rows:
            encoding.model.add_bool_and([~literal for literal in unmatched])

    def reach(self) -> Reach:
        if self.limits:
            return Reach()
        left, options = self.fixed_shape or (1, 2)
        possible = (left < options or not self.all_rows) and (left >= options - 1 or not self.all_columns)
        return Reach(possible, range(self.label_count) if possible else (), is_complete=True)

    def census(self, encoding: Encoding) -> None:
        """At most one side has names, and so a size."""
        pairs = encoding.counts[0]
        for names, covered in ((self.output.rows, self.all_rows), (self.output.columns, self.all_columns)):
            if names:
                encoding.model.add(pairs == len(names) if covered else pairs <= len(names))

    def shortfall(self, costs: Costs) -> str | None:
        """Hall's condition: some items on a covered side have too few partners between them."""
        allowed = np.isfinite(costs.table[0, :, :-1]) | costs.is_surprisal
        rows: tuple[str, Sequence[Any]] = "row", self.output.rows or range(allowed.shape[0])
        columns: tuple[str, Sequence[Any]] = "column", self.output.columns or range(allowed.shape[1])
        sides = (self.all_rows, allowed, rows, columns), (self.all_columns, allowed.T, columns, rows)
        for covered, edges, (side, names), (other, other_names) in sides:
            if covered and (short := _too_few_partners(edges)):
                items, partners = [names[i] for i in short[0]], [other_names[j] for j in short[1]]
                may_use = f"only {_some(other, partners)}" if partners else f"no {other}"
                return f"every {side} must be matched, but {_some(side, items)} may use {may_use}"
        return None

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return np.where(picks == shape[1] - 1, -1, picks)

    def outputs(self, picks: Ints, shape: Shape) -> list[Any]:
        return list(np.array([*(self._columns or range(shape[1] - 1)), None], object)[picks].tolist())

    def picks_of(self, decision: Any, shape: Shape) -> list[int]:
        def pick(column: Any) -> int:
            if column is None or (str(column) not in self._columns and str(column) in (*NULLS, "-1", "nan")):
                return shape[1] - 1
            if self._columns:
                return look_up(column, self._columns, "column")
            return whole_number(column, shape[1] - 1, "column")

        return [pick(column) for column in as_list(decision, shape[0])]


def _some(noun: str, names: Sequence[Any]) -> str:
    return f"the {noun}{'s' * (len(names) > 1)} {listing(names)}"


def _too_few_partners(edges: Mask) -> tuple[list[int], list[int]] | None:
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import maximum_bipartite_matching

    partner = maximum_bipartite_matching(csr_matrix(edges), perm_type="column")
    if (partner >= 0).all():
        return None
    items = np.arange(len(edges)) == partner.argmin()
    while True:  # all that alternating paths reach from one item that is left over
        partners = np.flatnonzero(edges[items].any(0))
        grown = items | np.isin(partner, partners)
        if (grown == items).all():
            return np.flatnonzero(items).tolist(), partners.tolist()
        items = grown
