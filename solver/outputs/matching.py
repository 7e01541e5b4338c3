"""Matchings: each left item is a slot. Its options are the columns, and last of all none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape
from decispec.solver.constraints.checking import tally
from decispec.solver.kernels.records import HUGE
from decispec.solver.objectives import Costs, Origin, Terms
from decispec.solver.outputs.base import SPACES, Confusion, Kernel, Reach, Space
from decispec.solver.outputs.names import as_list, look_up, whole_number
from decispec.solver.outputs.probing import Probing, random_marginals
from decispec.solver.scaling import exactly
from decispec.solver.scores.layouts import Axis, Layout, Sizes
from decispec.spec.errors import listing
from decispec.spec.fields import NULLS
from decispec.spec.model import Spec
from decispec.spec.outputs import Matching
from decispec.spec.outputs.base import Decision

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.cpsat.encoding import CountEncoding, PickEncoding

_MOST_TRIED = 4_000_000  # cells of the matchings that `reach` tries


class Pairs(Layout):
    """A score for each pair of a left and a right item. A side with no names has any size."""

    names_whole_cells = True
    square_axes = ("left", "right")

    def __init__(self, spec: Spec, left: Sequence[str], right: Sequence[str]) -> None:
        super().__init__(spec)
        self._names = [left, right]
        self._left, self._right = len(left), len(right)

    @property
    def axis_names(self) -> list[Sequence[str]]:
        return self._names

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis("left", self._left or None), Axis("right", self._right or None)]

    def cell_name(self, at: Sizes) -> str:
        return f"of the pair ({at[0]}, {at[1]})"

    def room(self, shape: Sizes) -> int:
        return shape[0]

    def square(self, dense: Floats) -> Floats | None:
        return dense[..., None] if dense.shape[1] == dense.shape[2] else None

    def from_columns(self, table: Floats) -> Floats:
        has_every_pair = table.shape[1] == self._left * self._right
        return table.reshape(len(table), self._left, self._right) if has_every_pair else table


class PairProbing(Probing):
    """A side with no names is made as large as the other, or 2."""

    def __init__(self, left: int, right: int) -> None:
        unnamed = max(left, right) or 2
        self._pairs = left or unnamed, right or unnamed

    def shapes(self, longest: int) -> list[Shape]:
        left, right = self._pairs
        return [(left, right + 1)]

    def flat(self, shape: Shape) -> Floats:
        return np.full(self._pairs, 0.5)

    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        return random_marginals(self._pairs, rng)

    def favouring(self, picks: Ints, shape: Shape, threshold: float) -> Floats:
        return np.where(picks[:, None] == np.arange(shape[1] - 1), 0.6, 0.1)


@SPACES.register("matching")
class MatchingSpace(Space):
    """No column is used twice, and a covered side has no item left out."""

    output: Matching

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.all_rows, self.all_columns = self.output.covers_rows, self.output.covers_columns
        self._columns = {name: i for i, name in enumerate(self.output.names)}
        self._named = len(self.output.rows or ()), len(self._columns)

    @cached_property
    def layout(self) -> Layout:
        return Pairs(self.spec, self.output.rows or (), self.output.names)

    @cached_property
    def probing(self) -> Probing:
        return PairProbing(*self._named)

    @property
    def method(self) -> str:
        return "shortest augmenting paths"

    @property
    def fixed_shape(self) -> Shape | None:
        return self.shape_of(self._named) if all(self._named) else None

    def shape_of(self, dense_row: Sizes) -> Shape:
        return dense_row[0], dense_row[1] + 1

    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        rows, left, right = taken.shape
        table = np.zeros((rows, left, right + 1))
        table[..., :right] = taken
        if left_out is not None:  # running sums from both ends: subtracting would meet inf - inf
            table[..., 1:] += left_out.cumsum(-1)
            table[..., : max(right - 1, 0)] += left_out[..., :0:-1].cumsum(-1)[..., ::-1]
        unmatched = self.output.unmatched
        if self.output.cover != "none":
            return Costs(table, np.full(rows, unmatched * abs(right - left)))
        offset, fees = np.full(rows, unmatched * (right - left)), np.zeros((left, right + 1))
        fees[:, right] = 2 * unmatched  # one more row left out is one more column too
        if left_out is None or abs(2 * unmatched) < HUGE:
            table[..., right] += 2 * unmatched
            return Costs(table, offset)

        def terms(row: int) -> Terms:
            """A huge fee drowns what else it costs to leave a row out, which decides which row that is."""
            return Terms(np.stack([table[row], fees]), None, exactly(unmatched) * (right - left))

        return Costs(table + fees, offset, origin=Origin(terms, np.arange(rows)))

    def surcharge(self, picks: Ints, shape: Shape) -> Floats:
        """The sum counts the items that a well-formed matching would leave out. A clash leaves out more."""
        left, right = shape[0], shape[1] - 1
        uses = tally(picks, shape[1])
        rows_out, columns_out = uses[:, -1], (uses[:, :-1] == 0).sum(1)
        counted = 2 * rows_out + right - left if self.output.cover == "none" else abs(right - left)
        return np.asarray(self.output.unmatched * (rows_out + columns_out - counted), float)

    def occurrences(self, shape: Shape) -> Ints:
        labels = np.full(shape, -1)
        labels[:, :-1] = np.arange(len(self.index)).reshape(shape[0], -1) if self.index else 0
        return labels

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        uses = tally(picks, shape[1])
        of_columns = uses[:, :-1] == 1 if self.all_columns else uses[:, :-1] <= 1
        fine = np.asarray(of_columns.all(1))
        return fine & (uses[:, -1] == 0) if self.all_rows else fine

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        from decispec.solver.kernels.assignment import assign

        yield Method.AUGMENTING_PATHS, lambda costs: assign(costs.table, self.all_rows, self.all_columns)

    def encode(self, encoding: PickEncoding) -> None:
        *columns, unmatched = zip(*encoding.picks, strict=True)
        for column in columns:
            if self.all_columns:
                encoding.model.add_exactly_one(column)
            else:
                encoding.model.add_at_most_one(column)
        if self.all_rows:
            encoding.model.add_bool_and([~literal for literal in unmatched])

    def reach(self) -> Reach:
        if self.limits:
            return self._reach_of_diagonals(self.fixed_shape) if self.fixed_shape else Reach()
        left, options = self.fixed_shape or (1, 2)
        possible = (left < options or not self.all_rows) and (left >= options - 1 or not self.all_columns)
        return Reach(possible, range(self.label_count) if possible else (), is_complete=True)

    def _reach_of_diagonals(self, shape: Shape) -> Reach:
        """A few constraints leave most of them feasible, which spares a large matching its model."""
        left, right = shape[0], shape[1] - 1
        shifts = np.arange(min(max(left, right), _MOST_TRIED // (left * right) + 1))
        picks = np.minimum((shifts[:, None] + np.arange(left)) % max(left, right), right)
        picks = picks[self.feasible(picks, shape)]
        return Reach(len(picks) > 0, np.flatnonzero(self.seen(picks, shape).present.any(0)).tolist())

    def encode_counts(self, encoding: CountEncoding) -> None:
        """At most one side has names, and so a size."""
        pairs = encoding.counts[0]
        for names, covered in ((self.output.rows, self.all_rows), (self.output.columns, self.all_columns)):
            if names:
                encoding.model.add(pairs == len(names) if covered else pairs <= len(names))

    def why_empty(self, forbidden: Mask) -> str | None:
        """Hall's condition: some items on a covered side have too few partners between them."""
        allowed = ~forbidden[:, :-1]
        rows = "row", self.output.rows or range(allowed.shape[0])
        columns = "column", self.output.columns or range(allowed.shape[1])
        of_rows = _hall_violation(allowed, rows, columns) if self.all_rows else None
        return of_rows or (_hall_violation(allowed.T, columns, rows) if self.all_columns else None)

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return np.where(picks == shape[1] - 1, -1, picks)

    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        return list(np.array([*(self._columns or range(shape[1] - 1)), None], object)[picks].tolist())

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        def pick(column: object) -> int:
            if column is None or (str(column) not in self._columns and str(column) in (*NULLS, "-1", "nan")):
                return shape[1] - 1
            if self._columns:
                return look_up(column, self._columns, "column")
            return whole_number(column, shape[1] - 1, "column")

        return [pick(column) for column in as_list(decision, shape[0])]

    def truth_from_marks(self, marks: Mask) -> list[Decision]:
        grid = marks.reshape(len(marks), -1, len(self._columns))
        picks = np.where(grid.any(2), grid.argmax(2), len(self._columns))
        return self.outputs(picks, self.shape_of(grid.shape[1:]))

    def indicator(self, truth: Ints, shape: Shape) -> Floats:
        return super().indicator(truth, (shape[0], shape[1] - 1))

    def changed(self, happened: Floats, parts: Ints) -> Floats:
        """A row that takes another's column gives it its own."""
        rows, (left, right) = np.arange(len(parts)), np.unravel_index(parts, happened.shape[1:])
        own, holders = happened[rows, left], happened[rows, :, right]
        other = np.where(holders[..., None] > 0, own[:, None], happened)
        other[rows, left] = 0
        other[rows, left, right] = 1 - happened[rows, left, right]
        return other

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        return Confusion(picks == shape[1] - 1, ("matched", "unmatched"), picks != truth, ("right", "wrong"))


Side = tuple[str, Sequence[object]]  # what its items are called, and their names


def _some(side: Side, items: list[int]) -> str:
    noun, names = side
    return f"the {noun}{'s' * (len(items) > 1)} {listing(names[i] for i in items)}"


def _hall_violation(edges: Mask, covered: Side, other: Side) -> str | None:
    if (short := _too_few_partners(edges)) is None:
        return None
    items, partners = short
    may_use = f"only {_some(other, partners)}" if partners else f"no {other[0]}"
    return f"every {covered[0]} must be matched, but {_some(covered, items)} may use {may_use}"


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
