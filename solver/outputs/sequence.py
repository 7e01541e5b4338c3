"""Sequences: each position is a slot, and the labels are its options."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.objectives import Costs
from decispec.solver.outputs.automaton import Automaton, PatternTracker, Steps, Tracker, build, tracker_of
from decispec.solver.outputs.base import Kernel, Reach, Space, as_list, look_up, part_by_part
from decispec.spec import constraints, outputs
from decispec.spec.model import Spec
from decispec.spec.outputs.schemes import may_follow
from decispec.spec.pattern import LabelPattern, compile_pattern

if TYPE_CHECKING:
    from decispec.solver.cpsat.encoding import Encoding

_MAX_TRELLIS = 1 << 28  # positions x states: 2 GB
_MAX_CENSUS_EDGES = 20_000


class SequenceSpace(Space):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.patterns = [compile_pattern(c.regex) for c in spec.output.constraints if c.kind == "pattern"]
        self.steps = self._steps()
        self.any_order = not self.patterns and all(allowed.all() for allowed in self.steps)

    def _steps(self) -> Steps:
        output, count = self.spec.output, self.label_count
        assert isinstance(output, outputs.Sequence)
        allowed = np.ones((count + 1, count + 1), bool)  # the last row and column are the two ends
        if output.scheme:
            tags = (*output.labels, "O")
            allowed = np.array([[may_follow(output.scheme, before, after) for after in tags] for before in tags])
        steps = Steps(allowed[-1, :-1].copy(), allowed[:-1, :-1].copy(), allowed[:-1, -1].copy())
        for rule in output.constraints:
            if not isinstance(rule, constraints.Transitions):
                continue
            listed = np.zeros((count, count), bool)
            for before, after in rule.allow or rule.forbid or ():
                listed[self.index[before], self.index[after]] = True
            steps.follow[:] &= ~listed if rule.allow is None else listed
            for ends, names in ((steps.start, rule.start), (steps.end, rule.end)):
                ends &= [names is None or label in names for label in output.labels]
        return steps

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

    def occurrences(self, shape: Shape) -> Ints:
        return np.broadcast_to(np.arange(shape[1]), shape)

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        if self.any_order or not (shape[0] or self.patterns):
            return np.ones(len(picks), bool)
        if not shape[0]:
            return np.full(len(picks), all(pattern.matches([]) for pattern in self.patterns))
        start, follow, end = self.steps
        fine: Mask = start[picks[:, 0]] & end[picks[:, -1]]
        fine &= follow.take(picks[:, :-1] * shape[1] + picks[:, 1:]).all(1)
        for pattern in self.patterns:
            fine[fine] = [pattern.matches(labels) for labels in self.outputs(picks[fine], shape)]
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

    def encode(self, encoding: Encoding) -> None:
        model, picks, (start, follow, end) = encoding.model, encoding.picks, self.steps
        for position, allowed in ((0, start), (-1, end)):
            model.add_bool_and([~picks[position][label] for label in np.flatnonzero(~allowed)])
        for allowed, pairs in ((follow, pairwise(picks)), (follow.T, pairwise(picks[::-1]))):
            restricted = [(label, np.flatnonzero(row)) for label, row in enumerate(allowed) if not row.all()]
            for here, there in pairs:
                for label, options in restricted:
                    model.add_bool_or([~here[label], *(there[option] for option in options)])
        for pattern in self.patterns:
            self._encode_pattern(encoding, pattern)

    def _encode_pattern(self, encoding: Encoding, pattern: LabelPattern) -> None:
        """A state may be active only if its label is picked and a state before it was active."""
        model = encoding.model
        active: dict[int, Any] = {0: True}
        for options in encoding.picks:
            sources: dict[int, list[Any]] = {}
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
        if self.product is None:
            return Reach()
        live = self.product.live_labels()
        return Reach(bool(live), live, is_complete=True)

    def census(self, encoding: Encoding) -> None:
        """A sequence is a connected walk through the automaton; only how often it takes each edge matters."""
        model, counts = encoding.model, encoding.counts
        if self.any_order:
            model.add(sum(counts) >= 1)
            return
        automaton = self.ordering
        if automaton is None or len(automaton.sources) > _MAX_CENSUS_EDGES:
            raise TimeoutError
        states = range(len(automaton.labels))
        opens, closes = ([model.new_int_var(0, int(may), "") for may in ends] for ends in automaton[1:3])
        model.add(sum(opens) == 1)
        depth = [model.new_int_var(0, len(states), "") for _ in states]
        into, out, entered = ([[end[s]] for s in states] for end in (opens, closes, opens))
        for source, target in zip(automaton.sources.tolist(), automaton.targets.tolist(), strict=True):
            taken, first = encoding.new_count(), model.new_bool_var("")
            into[target].append(taken)
            out[source].append(taken)
            entered[target].append(first)
            model.add(taken >= first)
            model.add(depth[target] > depth[source]).only_enforce_if(first)
        for state in states:
            model.add(sum(into[state]) == sum(out[state]))
            model.add(sum(into[state]) <= encoding.longest * sum(entered[state]))
        for label, count in enumerate(counts):
            model.add(count == sum(sum(into[state]) for state in np.flatnonzero(automaton.labels == label)))

    def outputs(self, picks: Ints, shape: Shape) -> list[Any]:
        return list(np.array(self.spec.countable, object)[picks].tolist())

    def picks_of(self, decision: Any, shape: Shape) -> list[int]:
        return [look_up(name, self.index) for name in as_list(decision, shape[0])]


def _viterbi(automaton: Automaton, costs: Costs) -> tuple[Ints, Ints]:
    from decispec.solver.kernels.viterbi import viterbi

    pairs = np.zeros((costs.shape[1],) * 2) if costs.pairs is None else costs.pairs
    return viterbi(costs.table, pairs, automaton)
