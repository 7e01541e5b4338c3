"""Sets of spans: each start and width is a slot. Its first option is no span, and the others are the labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Floats, Grid, Ints, Mask, Shape
from decispec.solver.constraints.checking import Seen, tally
from decispec.solver.kernels.records import Counters, Found
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import SPACES, Confusion, Kernel, Reach, Space
from decispec.solver.outputs.names import as_list, look_up, whole_number
from decispec.solver.outputs.probing import Probing
from decispec.solver.outputs.sequence.automaton import counters_of
from decispec.solver.outputs.spans.cells import CellProbing, Cells, grid_of, in_the_text
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.layouts import Layout, Sizes
from decispec.spec.outputs import Spans
from decispec.spec.outputs.base import Decision

if TYPE_CHECKING:  # both are slow to load
    import pyarrow as pa

    from decispec.solver.cpsat.encoding import CountEncoding, PickEncoding

_MAX_TRELLIS = 1 << 26  # positions x states


@SPACES.register("spans")
class SpansSpace(Space):
    """A truth has the slots of a decision, and then for each label the number of its spans that no slot holds."""

    output: Spans

    @cached_property
    def layout(self) -> Layout:
        return Cells(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return CellProbing(self.label_count)

    @property
    def _is_nested(self) -> bool:
        return self.output.overlap == "nested"

    @property
    def method(self) -> str:
        return "a recursion over intervals" if self._is_nested else "interval scheduling"

    def shape_of(self, dense_row: Sizes) -> Shape:
        return Grid.of(dense_row[0], dense_row[1], self.label_count + 1)

    def occurrences(self, shape: Shape) -> Ints:
        return np.broadcast_to(np.arange(shape[1]) - 1, shape)

    def seen(self, picks: Ints, shape: Shape) -> Seen:
        return Seen(tally(picks, shape[1])[:, 1:])

    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        """To take one label in a cell is to leave out its others."""
        shape, table = self.shape_of(taken.shape[1:]), np.zeros((*taken.shape[:3], self.label_count + 1))
        table[..., 1:] = taken
        if left_out is not None:  # sums from both sides, since a difference would lose the small costs
            for label in range(self.label_count):
                table[..., label + 1] += table[..., 0]
                table[..., 0] += left_out[..., label]
            later = np.zeros(taken.shape[:3])
            for label in reversed(range(1, self.label_count)):
                later += left_out[..., label]
                table[..., label] += later
        table[:, ~in_the_text(*taken.shape[1:3])] = [0, *[np.inf] * self.label_count]
        return Costs.of(table.reshape(len(table), *shape), shape=shape)

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        from decispec.solver.kernels.intervals import are_apart

        return are_apart(np.ascontiguousarray(picks, np.int32), grid_of(shape).width, self._is_nested)

    def reach(self) -> Reach:
        return Reach() if self.limits else Reach(True, range(self.label_count), is_complete=True)

    @cached_property
    def _counters(self) -> Counters | None:
        return counters_of(self.limits, self.label_count)

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        no_limits = Counters(np.zeros((1, self.label_count), np.int64), np.ones(1, bool))
        yield Method.INTERVALS, _best_nested if self._is_nested else partial(_best_flat, no_limits)
        if not self.limits or (self._is_nested and not self._allows_one_span):
            return
        if self._counters and len(self._counters.final) * grid_of(costs.shape).lines <= _MAX_TRELLIS:
            yield Method.INTERVALS, partial(_best_flat, self._counters)

    @property
    def _allows_one_span(self) -> bool:
        """At most one, so that none lies within another."""
        counts = (limit for limit in self.limits if not limit.presence and limit.high is not None and limit.high <= 1)
        return any(all(limit.terms.get(label, 0) >= 1 for label in range(self.label_count)) for limit in counts)

    def narrowed(self, costs: Costs) -> Costs:
        """A span that gains nothing can be dropped, unless some limit may need its label."""
        may_be_needed = np.arange(self.label_count + 1) == 0
        for terms, _ in (ceiling for limit in self.limits for ceiling in limit.ceilings()):
            may_be_needed[[label + 1 for label, weight in terms.items() if weight < 0]] = True
        return costs.within(may_be_needed | (costs.table < costs.table[..., :1]))

    def encode(self, encoding: PickEncoding) -> None:
        model, grid = encoding.model, grid_of(encoding.shape)
        length, width = grid.lines, grid.width
        taken = {}
        for slot, options in enumerate(encoding.picks):
            start, end = slot // width, slot // width + slot % width + 1
            if end > length:
                model.add_bool_and([options[0]])
            else:
                taken[start, end] = ~options[0]
        if not self._is_nested:
            for at in range(length):
                starts = range(at - width + 1, at + 1)
                over = ((start, end) for start in starts for end in range(at + 1, start + width + 1))
                model.add_at_most_one(taken[span] for span in over if span in taken)
            return
        reaches = {span: model.new_bool_var("") for span in taken}  # a span from this start goes so far, or further
        escapes = {span: model.new_bool_var("") for span in taken}  # a span from within goes further
        for (start, end), literal in taken.items():
            model.add_implication(literal, reaches[start, end])
            model.add_implication(literal, ~escapes[start, end])
            if (start, end + 1) in taken:
                model.add_implication(reaches[start, end + 1], reaches[start, end])
            if start + 1 < end < length:
                model.add_implication(reaches[start + 1, end + 1], escapes[start, end])
                model.add_implication(escapes[start + 1, end], escapes[start, end])

    def encode_counts(self, encoding: CountEncoding) -> None:
        """A text that is long enough has room for any spans."""

    # Its decisions.

    @property
    def span_types(self) -> Sequence[str]:
        return self.output.labels

    def spans_in(self, picks: Ints, shape: Shape) -> Found:
        """In the order of their starts, and then of their ends."""
        rows, slots = np.nonzero(picks)
        starts, widths = np.divmod(slots, grid_of(shape).width)
        return Found(rows, starts, picks[rows, slots] - 1, starts + widths + 1)

    def chances_of_spans(self, found: Found, belief: Belief) -> Floats:
        return belief.probabilities()[found.rows, found.starts, found.ends - found.starts - 1, found.types]

    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        found = self.spans_in(picks, shape)
        fields = found.starts, found.ends, np.array(self.output.labels, object)[found.types]
        spans = list(map(list, zip(*(each.tolist() for each in fields), strict=True)))
        return [spans[first:last] for first, last in pairwise(np.searchsorted(found.rows, range(len(picks) + 1)))]

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        picks = self.true_picks(decision, shape)
        if any(picks[shape[0] :]):
            raise ValueError("a span is wider than the scores go, or two have the same start and end")
        return picks[: shape[0]]

    def indices(self, picks: Ints, shape: Shape) -> Array:
        grid = grid_of(shape)
        return (picks - 1).reshape(len(picks), grid.lines, grid.width)

    def blank_for(self, rows: int, room: int, shapes: Sequence[Shape]) -> Array:
        grids = [grid_of(shape) for shape in shapes]
        starts, widths = max([room, *(each.lines for each in grids)]), max([0, *(each.width for each in grids)])
        return np.full((rows, starts, widths), -1, np.int32)

    def to_arrow(self, outputs: Callable[[], list[Decision]], indices: Callable[[], Array]) -> pa.Array:
        import pyarrow as pa

        spans = [None if row is None else list(map(tuple, row)) for row in outputs()]
        return pa.array(
            spans, pa.list_(pa.struct([("start", pa.int64()), ("end", pa.int64()), ("label", pa.string())]))
        )

    # Its truth.

    def _read_span(self, given: object, length: int) -> tuple[int, int, int]:
        if isinstance(given, Mapping) or hasattr(given, "_fields"):
            fields = given if isinstance(given, Mapping) else given._asdict()  # type: ignore[attr-defined]
            given = [fields.get("start"), fields.get("end"), fields.get("label", fields.get("type"))]
        if len(entries := as_list(given)) != 3:
            raise ValueError(f"expected a span as [start, end, label], found {given!r}")
        start, end = whole_number(entries[0], length, "start"), whole_number(entries[1], length + 1, "span's end")
        if end <= start:
            raise ValueError(f"the span from {start} to {end} is empty; its end is the first position after it")
        return start, end, look_up(entries[2], self.index)

    def true_picks(self, entry: Decision, shape: Shape) -> list[int]:
        grid = grid_of(shape)
        picks, beyond = [0] * shape[0], [0] * self.label_count
        for start, end, label in sorted({self._read_span(span, grid.lines) for span in as_list(entry)}):
            if end - start > grid.width:
                beyond[label] += 1
            elif picks[slot := start * grid.width + end - start - 1]:
                raise ValueError(f"the span from {start} to {end} has two labels")
            else:
                picks[slot] = label + 1
        return picks + beyond

    def right_picks(self, truth: Ints) -> Ints:
        return truth[:, : -self.label_count]

    def scored_part(self, truth: Ints) -> Ints:
        return np.pad(self.right_picks(truth), [(0, 0), (0, self.label_count)])

    def is_wrong(self, picks: Ints, truth: Ints) -> Mask:
        return np.asarray(super().is_wrong(picks, truth) | ~self.is_all_scored(truth))

    def true_beyond(self, truth: Ints) -> Ints:
        """(rows, labels): how many true spans are wider than the scores go."""
        return truth[:, -self.label_count :]

    def too_wide(self, truth: Ints) -> tuple[Ints, Ints]:
        """The row and the label of each of those."""
        counts = self.true_beyond(truth)
        return np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), self.label_count)

    def indicator(self, truth: Ints, shape: Shape) -> Floats:
        grid, is_true = grid_of(shape), self.right_picks(truth)[..., None] == np.arange(1, shape[1])
        return np.asarray(is_true.reshape(len(truth), grid.lines, grid.width, self.label_count), float)

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        """Of the spans that were decided or true."""
        names, true = ("no span", *self.output.labels), self.right_picks(truth)
        is_either = (picks > 0) | (true > 0)
        rows, labels = self.too_wide(truth)
        decided, true = np.r_[picks[is_either], np.zeros_like(labels)], np.r_[true[is_either], labels + 1]
        return Confusion(decided, names, true, names, np.r_[np.nonzero(is_either)[0], rows])


def _best_flat(counters: Counters, costs: Costs) -> tuple[Ints, Ints]:
    from decispec.solver.kernels.intervals import best_flat

    return best_flat(costs.table, grid_of(costs.shape).width, counters)


def _best_nested(costs: Costs) -> tuple[Ints, Ints]:
    from decispec.solver.kernels.intervals import best_nested

    return best_nested(costs.table, grid_of(costs.shape).width)
