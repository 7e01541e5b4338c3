"""What an output space is. Side constraints, k-best, conflicts, audits and evaluation are written once, over this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape
from decispec.solver.constraints.checking import Recheck, Seen, tally
from decispec.solver.constraints.limits import Limit, Restriction
from decispec.solver.constraints.lowering import lower
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Found
from decispec.solver.objectives import Costs
from decispec.solver.outputs.probing import Probing
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.layouts import Layout, Sizes
from decispec.spec.kinds import Registry, UnknownKindError
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision
from decispec.spec.scores import Scores
from decispec.spec.supply import Supply

if TYPE_CHECKING:  # they are slow to load
    import pyarrow as pa
    from ortools.sat.python.cp_model import CpModel

    from decispec.solver.cpsat.encoding import CountEncoding, Encoding, PickEncoding

# Solves the problem, or a relaxation of it, to optimality: (picks, verdicts).
Kernel = Callable[[Costs], tuple[Ints, Ints]]


class UndecidedError(Exception):
    """A question on the feasible outputs was given up, with neither a yes nor a no."""


class Reach(NamedTuple):
    """Whether a feasible output was seen, the labels seen in any, and whether there is no more to see."""

    any_output: bool = False
    labels: Collection[int] = ()
    is_complete: bool = False


class Ceiling(NamedTuple):
    """The weights of the cells that are picked sum to at most `bound`. A cell is `slot * options + option`."""

    cells: Ints
    weights: Ints
    bound: int


class Confusion(NamedTuple):
    """What was decided against what was true. Each array holds places in its list of names."""

    decided: Ints | Mask
    decided_names: Sequence[str]
    true: Ints | Mask
    true_names: Sequence[str]
    rows: Ints | None = None  # of each entry, unless the arrays have as many for every row


class Space(ABC):
    """A decision picks one option for each slot. Each pick may be an occurrence of a label.

    `picks` and `truth` are (rows, slots). A default either follows from the other answers or claims nothing.
    """

    has_tight_encoding = True  # CP-SAT's linear relaxation bounds the structure about as well as a kernel does

    def __init__(self, spec: Spec) -> None:
        self.spec, self.output = spec, spec.output

    # Its scores.

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def probing(self) -> Probing: ...

    @abstractmethod
    def shape_of(self, dense_row: Sizes) -> Shape:
        """The slots and options of a decision, from the shape of its scores."""

    @property
    def fixed_shape(self) -> Shape | None:
        """The shape of every row, if the spec fixes it."""
        return None

    @property
    def under_utilities(self) -> Spec:
        """A spec with the same slots and options, whose scores value them."""
        return self.spec.scores_alone().replace(scores=Scores(kind="utilities"))

    # Its parts.

    @cached_property
    def index(self) -> dict[str, int]:
        """The number of each label that constraints may mention."""
        return {name: i for i, name in enumerate(self.spec.countable)}

    @cached_property
    def label_count(self) -> int:
        return len(self.index) or 1

    @abstractmethod
    def occurrences(self, shape: Shape) -> Ints:
        """(slots, options): the label that each pick is an occurrence of, or -1."""

    def part_chances(self, belief: Belief) -> tuple[Floats, Floats]:
        """The probability that each part is true, and that it is not."""
        return belief.chances()

    @abstractmethod
    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        """From what each part costs when it is taken and when it is not, both shaped as the dense scores."""

    def surcharge(self, picks: Ints, shape: Shape) -> Floats:
        """What a decision that is not well formed costs beyond the sum that `costs_of_parts` gives for it."""
        return np.zeros(len(picks))

    # What is feasible.

    @abstractmethod
    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        """Whether each row is a structure of this kind, side constraints apart."""

    def seen(self, picks: Ints, shape: Shape) -> Seen:
        labels = self.occurrences(shape)[np.arange(shape[0]), picks]
        return Seen(tally(labels + 1, self.label_count + 1)[:, 1:])

    @cached_property
    def recheck(self) -> Recheck:
        return Recheck(self.output.side_constraints, self.index)

    def feasible(self, picks: Ints, shape: Shape) -> Mask:
        """This shares nothing with `restrictions`, which is what the solvers are given."""
        well_formed = self.well_formed(picks, shape)
        if not self.output.side_constraints:
            return well_formed
        return well_formed & self.recheck.holds(self.seen(picks, shape))

    def takes(self, restriction: Restriction) -> bool:
        """Whether it hands this form of restriction to CP-SAT."""
        return isinstance(restriction, Limit) and not restriction.per_head

    @cached_property
    def restrictions(self) -> list[Restriction]:
        found = []
        for constraint in self.output.side_constraints:
            for restriction in lower(constraint, self.index):
                if not self.takes(restriction):
                    raise UnknownKindError(f"a {self.spec.form} cannot enforce this `{constraint.kind}`")
                found.append(restriction)
        return found

    @cached_property
    def limits(self) -> list[Limit]:
        return [each for each in self.restrictions if isinstance(each, Limit)]

    def reach(self) -> Reach:
        """What can be told of the feasible outputs without CP-SAT."""
        return Reach()

    def is_expected_out(self, label: int) -> bool:
        """Whether the constraints so plainly keep this label out that nobody needs to be told."""
        return False

    @property
    def may_hide_labels(self) -> bool:
        """Whether it is worth looking for labels that no feasible output holds."""
        return True

    def why_empty(self, forbidden: Mask) -> str | None:
        """Why these forbidden options leave one row no output even without side constraints, if it can tell."""
        return None

    # How it is solved.

    @property
    @abstractmethod
    def method(self) -> str:
        """Words for how a row is decided, to follow "found by"."""

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        """Cheapest first. Each gets only the rows that the ones before it did not settle."""
        return iter(())

    def kernel_for_pricing(self, row: Costs) -> Kernel:
        """The one that is run on this row again and again, at other prices."""
        *_, (_, last) = self.kernels(row)
        return last

    def ceilings(self, shape: Shape) -> Iterator[Ceiling]:
        """The limits that are sums over cells, and so can be priced into the costs that this kernel gets."""
        labels = self.occurrences(shape).ravel()
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], np.arange(self.label_count + 1))
        for limit in self.limits:
            cells = [order[starts[label] : starts[label + 1]] for label in limit.terms]
            sizes = [len(each) for each in cells]
            is_a_sum = not limit.presence or max(sizes, default=0) <= 1
            if cells and is_a_sum and limit.is_small and not limit.per_head:
                for terms, bound in limit.ceilings():
                    yield Ceiling(np.concatenate(cells), np.repeat(list(terms.values()), sizes), bound)

    @abstractmethod
    def encode(self, encoding: PickEncoding) -> None:
        """Write `well_formed` to CP-SAT."""

    def encode_counts(self, encoding: CountEncoding) -> None:
        """Where the shape is not fixed: tie the counts to those of well-formed outputs of any size."""
        raise UndecidedError

    def narrowed(self, costs: Costs) -> Costs:
        """With options forbidden that some optimum does without, which spares CP-SAT a search among them."""
        return costs

    def encoding(self, shape: Shape, with_pairs: bool = False, model: CpModel | None = None) -> PickEncoding:
        from decispec.solver.cpsat.encoding import PickEncoding

        encoding = PickEncoding(self.label_count, self.occurrences(shape), shape, model)
        self.encode(encoding)
        self._add_limits(encoding)
        if with_pairs:
            encoding.add_pairs()
        return encoding

    def encoding_of_any_size(self, model: CpModel | None = None, outer: Sequence[Limit] = ()) -> Encoding:
        """`outer` are limits that the caller will add, whose bounds the counts must be able to reach."""
        from decispec.solver.cpsat.encoding import CountEncoding

        if self.fixed_shape:
            return self.encoding(self.fixed_shape, model=model)
        encoding = CountEncoding(self.label_count, [*self.limits, *outer], model)
        self.encode_counts(encoding)
        self._add_limits(encoding)
        return encoding

    def _add_limits(self, encoding: Encoding) -> None:
        for limit in self.limits:
            if not limit.per_head:  # those are the space's own to write
                encoding.add_limit(limit)

    # Its decisions, as users read and write them.

    @abstractmethod
    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        """Plain Python, one decision for each row."""

    @abstractmethod
    def picks_of(self, decision: Decision, shape: Shape) -> Sequence[int]:
        """The inverse of `outputs`, for one decision. Raises ValueError on one that has no such form."""

    def canonical(self, decision: Decision) -> Decision:
        """A form in which equal decisions of two specs compare equal."""
        return decision

    def indices(self, picks: Ints, shape: Shape) -> Array:
        """The public array form."""
        return picks

    def blank_indices(self, rows: int, slots: int) -> Array:
        """That array for rows with no decision."""
        return np.full((rows, slots), -1, np.int32)

    def blank_for(self, rows: int, room: int, shapes: Sequence[Shape]) -> Array:
        """Large enough for rows of these shapes, and for those of a padded array that has so much room."""
        fixed_slots = self.fixed_shape[0] if self.fixed_shape else 0
        return self.blank_indices(rows, max([fixed_slots, room, *(shape[0] for shape in shapes)]))

    def to_arrow(self, outputs: Callable[[], list[Decision]], indices: Callable[[], Array]) -> pa.Array:
        """A column of decisions, from whichever form is nearer. Its type depends on the spec alone."""
        import pyarrow as pa

        return pa.array(outputs(), pa.list_(pa.string() if self.output.names else pa.int64()))

    def compact(self, answer: Answer) -> Answer:
        """The answer as a result holds it."""
        return answer

    def member_probabilities(self, picks: Ints, belief: Callable[[], Belief]) -> Floats | None:
        """What a result holds beside the picks, if anything."""
        return None

    # Its spans, where a decision marks some in a text.

    @property
    def span_types(self) -> Sequence[str] | None:
        """None where a decision has no spans."""
        return None

    def spans_in(self, picks: Ints, shape: Shape) -> Found:
        raise UnknownKindError(f"a {self.spec.form} has no spans")

    def chances_of_spans(self, found: Found, belief: Belief) -> Floats:
        raise UnknownKindError(f"a {self.spec.form} has no spans")

    # Its truth.

    def true_picks(self, entry: Decision, shape: Shape) -> Sequence[int]:
        """One row's truth. Raises ValueError."""
        return self.picks_of(entry, shape)

    def is_wrong(self, picks: Ints, truth: Ints) -> Mask:
        """(rows,): whether a decision differs from the right one at all."""
        return np.asarray((picks != self.right_picks(truth)).any(1))

    def true_picks_at_once(self, given: Array | Sequence[Decision], rows: Ints) -> Ints | None:
        """The truth of these rows, if it came in a form that needs no loop."""
        return None

    def truth_is_listed(self, cells_hold_lists: bool) -> bool:
        """Whether each cell of a table's truth column is a list."""
        return True

    def truth_from_marks(self, marks: Mask) -> Array | list[Decision]:
        """From (rows of a table, labels), with a mark on each true label."""
        truth: Array = np.array(self.output.labels, object)[marks.argmax(1)]
        return truth

    def indicator(self, truth: Ints, shape: Shape) -> Floats:
        """The truth as probabilities of 0 and 1, in the shape of the scores' probabilities."""
        return np.equal(truth[..., None], np.arange(shape[1])).astype(float)

    @property
    def _parts_stand_alone(self) -> bool:
        return self.spec.traits.supplies[0] is Supply.MARGINALS

    def chances_of_change(self, probabilities: Floats, happened: Floats) -> Floats:
        """For each part of an `indicator`, the chance of what `changed` makes of it."""
        return np.abs(probabilities - happened) if self._parts_stand_alone else probabilities * (1 - happened)

    def changed(self, happened: Floats, parts: Ints) -> Floats:
        """An `indicator` with one part of each row the other way. `parts` are places in a flattened row."""
        at = (np.arange(len(parts)), *np.unravel_index(parts, happened.shape[1:]))
        other = happened.copy()
        if self._parts_stand_alone:
            other[at] = 1 - happened[at]
        else:
            other[at[:-1]] = 0
            other[at] = 1
        return other

    def scored_part(self, truth: Ints) -> Ints:
        """The truth without what the scores have no cell for."""
        return truth

    def is_all_scored(self, truth: Ints) -> Mask:
        """(rows,). Elsewhere `right_picks` is only a part of the truth, and may break constraints that it obeys."""
        return np.asarray((self.scored_part(truth) == truth).all(1))

    def right_picks(self, truth: Ints) -> Ints:
        """The decision of one who knows the truth."""
        return truth

    @abstractmethod
    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        """In as few classes as the output allows."""

    @property
    def widened(self) -> Spec | None:
        """The spec under which an infeasible decision has a loss too. None if there is none."""
        return self.spec


SPACES: Registry[type[Space]] = Registry("space")


def part_by_part(costs: Costs) -> tuple[Ints, Ints]:
    """The relaxation that ignores all structure."""
    picks = costs.table.argmin(2).astype(np.int32)
    return picks, np.where((costs.chosen(picks) == np.inf).any(1), IMPOSSIBLE, FOUND)
