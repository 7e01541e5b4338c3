"""Sequences: each position is a slot, and the labels are its options."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape
from decispec.solver.constraints.checking import Seen, tally
from decispec.solver.constraints.limits import AllowedSteps, Restriction
from decispec.solver.kernels.records import Automaton, Found, Roles, SpanAutomaton
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import SPACES, Confusion, Kernel, Reach, Space, UndecidedError, part_by_part
from decispec.solver.outputs.names import as_list, look_up
from decispec.solver.outputs.probing import DistributionPerSlot, Probing
from decispec.solver.outputs.sequence.automaton import PatternTracker, Tracker, build, tracker_of
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.chain import LONG
from decispec.solver.scores.layouts import Axis, Layout, Sizes
from decispec.solver.tag_spans import SpanChances, found_in, roles_of
from decispec.spec.outputs import Sequence
from decispec.spec.outputs.base import Decision
from decispec.spec.outputs.schemes import may_follow, span_types
from decispec.spec.pattern import LabelPattern

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.cpsat.encoding import CountEncoding, Literal, PickEncoding

_DENSE = 8  # with one pair of states in so many joined, a full table of steps is the quicker
_MAX_TRELLIS = 1 << 28  # positions x states: 2 GB
_MAX_COUNTED_EDGES = 20_000


class Positions(Layout):
    """A score for each label at each position."""

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis("positions"), self.last_axis]

    def cell_name(self, at: Sizes) -> str:
        return f"of {self.spec.columns[at[1]]!r} at position {at[0]}"

    def tidy_row(self, row: Array) -> Array:
        return row.reshape(0, len(self.spec.columns)) if row.shape == (0,) else row

    def room(self, shape: Sizes) -> int:
        return shape[0]


@SPACES.register("sequence")
class SequenceSpace(Space):
    """Labels in an order that a scheme, transitions and patterns may restrict."""

    output: Sequence

    @cached_property
    def layout(self) -> Layout:
        return Positions(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return DistributionPerSlot(lambda _: self.label_count)

    @property
    def method(self) -> str:
        return "Viterbi"

    def shape_of(self, dense_row: Sizes) -> Shape:
        return dense_row[0], dense_row[1]

    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        return Costs.of(taken)

    def takes(self, restriction: Restriction) -> bool:
        return isinstance(restriction, AllowedSteps | LabelPattern) or super().takes(restriction)

    @cached_property
    def _scheme_steps(self) -> AllowedSteps:
        scheme, tags = self.output.scheme, (*self.output.labels, "O")  # the last stands for the two ends
        allowed = np.ones((len(tags), len(tags)), bool)
        if scheme:
            allowed = np.array([[may_follow(scheme, before, after) for after in tags] for before in tags])
        return AllowedSteps(allowed[-1, :-1].copy(), allowed[:-1, :-1].copy(), allowed[:-1, -1].copy())

    @cached_property
    def steps(self) -> AllowedSteps:
        steps = self._scheme_steps
        for restriction in self.restrictions:
            if isinstance(restriction, AllowedSteps):
                steps &= restriction
        return steps

    @cached_property
    def patterns(self) -> list[LabelPattern]:
        return [each for each in self.restrictions if isinstance(each, LabelPattern)]

    @cached_property
    def any_order(self) -> bool:
        if not (self.output.scheme or self.restrictions):  # which spares a table of every pair of labels
            return True
        return not self.patterns and all(allowed.all() for allowed in self.steps)

    @cached_property
    def _pattern_trackers(self) -> list[Tracker]:
        return [PatternTracker(pattern, self.spec.countable) for pattern in self.patterns]

    @cached_property
    def ordering(self) -> Automaton | None:
        """The scheme, the transitions and the patterns."""
        return build(self.steps, self._pattern_trackers)

    @cached_property
    def product(self) -> Automaton | None:
        """Every constraint."""
        trackers = [tracker for limit in self.limits if (tracker := tracker_of(limit))]
        if len(trackers) < len(self.limits):
            return None
        return build(self.steps, self._pattern_trackers + trackers) if trackers else self.ordering

    @cached_property
    def span_types(self) -> list[str] | None:
        return span_types(self.output.labels) if self.output.scheme else None

    @cached_property
    def roles(self) -> Roles:
        return roles_of(self.output.labels)

    def span_chances(self, belief: Belief) -> SpanChances:
        """Given that the tags obey the scheme. The side constraints are on decisions, and say nothing of the truth."""
        joint = belief.as_chain()
        return SpanChances(joint.chain.posterior(joint.values, self._scheme_steps, self.roles), self.roles)

    def spans_in(self, picks: Ints, shape: Shape) -> Found:
        return found_in(picks, self.roles)

    def chances_of_spans(self, found: Found, belief: Belief) -> Floats:
        return self.span_chances(belief).of(found)

    @cached_property
    def span_scheme(self) -> SpanAutomaton:
        """The scheme alone."""
        start, follow, end = self._scheme_steps
        return SpanAutomaton.of(Automaton.of(range(len(start)), start, end, *np.nonzero(follow)), self.roles)

    @cached_property
    def span_ordering(self) -> SpanAutomaton | None:
        return SpanAutomaton.of(self.ordering, self.roles) if self.ordering else None

    @cached_property
    def span_product(self) -> SpanAutomaton | None:
        return SpanAutomaton.of(self.product, self.roles) if self.limits and self.product else None

    def occurrences(self, shape: Shape) -> Ints:
        return np.broadcast_to(np.arange(shape[1]), shape)

    def seen(self, picks: Ints, shape: Shape) -> Seen:
        return Seen(tally(picks, self.label_count), in_order=picks)

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        if not (self.output.scheme and shape[0]):
            return np.ones(len(picks), bool)
        start, follow, end = self._scheme_steps
        fine: Mask = start[picks[:, 0]] & end[picks[:, -1]]
        fine &= follow.take(picks[:, :-1] * shape[1] + picks[:, 1:]).all(1)
        return fine

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        def fits(automaton: Automaton) -> bool:
            return len(automaton.labels) * costs.shape[0] <= _MAX_TRELLIS

        if costs.pairs is None:
            yield Method.PART_BY_PART, part_by_part
        relaxed = self.ordering or build(self.steps, [])
        if (costs.pairs is not None or not self.any_order) and relaxed and fits(relaxed):
            yield Method.VITERBI, partial(_viterbi, relaxed)
        if self.limits and self.product and fits(self.product):
            yield Method.PRODUCT_VITERBI, partial(_viterbi, self.product)

    def encode(self, encoding: PickEncoding) -> None:
        model, picks = encoding.model, encoding.picks
        start, follow, end = self.steps
        for position, allowed in ((0, start), (-1, end)):
            model.add_bool_and([~picks[position][label] for label in np.flatnonzero(~allowed)])
        for allowed, pairs in ((follow, pairwise(picks)), (follow.T, pairwise(picks[::-1]))):
            restricted = [(label, np.flatnonzero(row)) for label, row in enumerate(allowed) if not row.all()]
            for here, there in pairs:
                for label, options in restricted:
                    model.add_bool_or([~here[label], *(there[option] for option in options)])
        for pattern in self.patterns:
            self._encode_pattern(encoding, pattern)

    def _encode_pattern(self, encoding: PickEncoding, pattern: LabelPattern) -> None:
        """A state may be active only if its label is picked and a state before it was active."""
        model = encoding.model
        active: dict[int, Literal | bool] = {0: True}
        for options in encoding.picks:
            sources: dict[int, list[Literal | bool]] = {}
            for state, literal in active.items():
                for following in sorted(pattern.follows[state]):
                    sources.setdefault(following, []).append(literal)
            active = {state: model.new_bool_var("") for state in sources}
            for state, literal in active.items():
                model.add_bool_or([~literal, *sources[state]])
                if (label := pattern.reads[state]) is not None:
                    model.add_implication(literal, options[self.index[label]])
            model.add_exactly_one(active.values())
        model.add_bool_or([literal for state, literal in active.items() if state in pattern.accepting])

    def reach(self) -> Reach:
        if self.any_order and not self.limits:
            return Reach(True, range(self.label_count), is_complete=True)
        if self.product is None:
            return Reach()
        live = self.product.live_labels()
        return Reach(bool(live), live, is_complete=True)

    def encode_counts(self, encoding: CountEncoding) -> None:
        """A sequence is a connected walk through the automaton; only how often it takes each edge matters.

        This is the formula for a Parikh image of Verma, Seidl and Schwentick (2005).
        """
        model, counts = encoding.model, encoding.counts
        if self.any_order:
            model.add(sum(counts) >= 1)
            return
        automaton = self.ordering
        if automaton is None or len(automaton.sources) > _MAX_COUNTED_EDGES:
            raise UndecidedError
        states = range(len(automaton.labels))
        opens = [model.new_int_var(0, int(may), "") for may in automaton.initial]
        closes = [model.new_int_var(0, int(may), "") for may in automaton.final]
        model.add(sum(opens) == 1)
        depth = [model.new_int_var(0, len(states), "") for _ in states]
        into = [[opening] for opening in opens]
        out = [[closing] for closing in closes]
        first_entries = [[opening] for opening in opens]  # they form a tree, which keeps the walk in one piece
        for source, target in zip(automaton.sources.tolist(), automaton.targets.tolist(), strict=True):
            taken, is_first = encoding.new_count(), model.new_bool_var("")
            into[target].append(taken)
            out[source].append(taken)
            first_entries[target].append(is_first)
            model.add(taken >= is_first)
            model.add(depth[target] > depth[source]).only_enforce_if(is_first)
        for state in states:
            model.add(sum(into[state]) == sum(out[state]))
            model.add(sum(into[state]) <= encoding.longest * sum(first_entries[state]))
        for label, count in enumerate(counts):
            model.add(count == sum(sum(into[state]) for state in np.flatnonzero(automaton.labels == label)))

    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        return list(np.array(self.spec.countable, object)[picks].tolist())

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        return [look_up(name, self.index) for name in as_list(decision, shape[0])]

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        return Confusion(picks, self.output.labels, truth, self.output.labels)


def _viterbi(automaton: Automaton, costs: Costs) -> tuple[Ints, Ints]:
    from decispec.solver.kernels import long_chain, viterbi

    pairs = np.zeros((costs.shape[1],) * 2) if costs.pairs is None else costs.pairs
    is_dense = len(automaton.labels) ** 2 <= _DENSE * len(automaton.sources)
    kernel = long_chain.viterbi if costs.shape[0] > LONG and is_dense else viterbi.viterbi
    return kernel(costs.table, pairs, automaton)
