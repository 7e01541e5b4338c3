"""The sequences that obey a set of constraints, as an automaton whose states each carry one label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Protocol

import numpy as np

from decispec.solver.arrays import Mask
from decispec.solver.constraints.limits import AllowedSteps, Limit
from decispec.solver.kernels.records import Automaton, Counters
from decispec.spec.pattern import LabelPattern

MAX_STATES = 5_000
MAX_EDGES = 200_000


class Tracker(Protocol):
    """What one constraint must remember of the labels so far. It starts from 0."""

    def after(self, memory: int, label: int) -> Sequence[int]:
        """Nothing if the constraint can no longer hold."""

    def accepts(self, memory: int) -> bool: ...


class PatternTracker:
    """A state of the pattern's own automaton."""

    def __init__(self, pattern: LabelPattern, names: Sequence[str]) -> None:
        self._pattern, self._names = pattern, names

    def after(self, memory: int, label: int) -> Sequence[int]:
        return sorted(self._pattern.step(frozenset({memory}), self._names[label]))

    def accepts(self, memory: int) -> bool:
        return memory in self._pattern.accepting


class SumTracker:
    """A running sum of weights that are not negative, capped where more makes no difference."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit

    def after(self, memory: int, label: int) -> Sequence[int]:
        memory += self._limit.terms.get(label, 0)
        if self._limit.high is None:
            return (min(memory, max(self._limit.low or 0, 0)),)
        return (memory,) if memory <= self._limit.high else ()

    def accepts(self, memory: int) -> bool:
        return self._limit.admits(memory)


class PresenceTracker:
    """Which of the limit's labels have occurred, as bits."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._only_grows = limit.low is None and min(limit.terms.values()) >= 0

    def after(self, memory: int, label: int) -> Sequence[int]:
        if label not in self._limit.terms:
            return (memory,)
        memory |= 1 << label
        return () if self._only_grows and not self.accepts(memory) else (memory,)

    def accepts(self, memory: int) -> bool:
        return self._limit.admits(sum(w for label, w in self._limit.terms.items() if memory >> label & 1))


def tracker_of(limit: Limit) -> Tracker | None:
    """None for weights of both signs, whose running sum has no bound."""
    if limit.presence:
        return PresenceTracker(limit)
    if min(limit.terms.values()) >= 0:
        return SumTracker(limit)
    if max(limit.terms.values()) <= 0:
        low, high = (None if bound is None else -bound for bound in (limit.high, limit.low))
        return SumTracker(Limit({label: -weight for label, weight in limit.terms.items()}, low, high))
    return None


def counters_of(limits: Sequence[Limit], labels: int) -> Counters | None:
    """The product of the limits' trackers, or None where one has none or it outgrows the limits."""
    trackers = [tracker for limit in limits if (tracker := tracker_of(limit))]
    if len(trackers) < len(limits):
        return None
    states = [(0,) * len(trackers)]
    numbers, after = {states[0]: 0}, []
    for memories in states:  # the list grows as it is read
        for label in range(labels):
            state = next(product(*(t.after(m, label) for t, m in zip(trackers, memories, strict=True))), None)
            if state is not None and state not in numbers:
                numbers[state] = len(states)
                states.append(state)
            after.append(-1 if state is None else numbers[state])
        if len(states) > MAX_STATES or len(after) > MAX_EDGES:
            return None
    final = [all(t.accepts(m) for t, m in zip(trackers, memories, strict=True)) for memories in states]
    return Counters(np.array(after).reshape(-1, labels), np.array(final))


def build(steps: AllowedSteps, trackers: Sequence[Tracker]) -> Automaton | None:
    """The product of the steps and the trackers, or None once it outgrows the limits."""
    if not trackers:
        return Automaton.of(range(len(steps.start)), steps.start, steps.end, *np.nonzero(steps.follow))

    def moves(allowed: Mask, memories: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """The states that come next. A state is a label, and then each tracker's memory."""
        for label in np.flatnonzero(allowed).tolist():
            after = [tracker.after(memory, label) for tracker, memory in zip(trackers, memories, strict=True)]
            yield from product([label], *after)

    states: list[tuple[int, ...]] = []
    numbers: dict[tuple[int, ...], int] = {}

    def number(state: tuple[int, ...]) -> int:
        if state not in numbers:
            numbers[state] = len(states)
            states.append(state)
        return numbers[state]

    for state in moves(steps.start, [0] * len(trackers)):
        if number(state) > MAX_STATES:
            return None
    opening = len(states)
    edges: list[tuple[int, int]] = []
    for source, (label, *memories) in enumerate(states):  # the list grows as it is read
        for state in moves(steps.follow[label], memories):
            edges.append((source, number(state)))
            if len(states) > MAX_STATES or len(edges) > MAX_EDGES:
                return None
    final = [
        steps.end[label] and all(t.accepts(m) for t, m in zip(trackers, memories, strict=True))
        for label, *memories in states
    ]
    sources, targets = np.array(edges, np.int64).reshape(-1, 2).T
    labels = [state[0] for state in states]
    return Automaton.of(labels, np.arange(len(states)) < opening, np.array(final, bool), sources, targets)
