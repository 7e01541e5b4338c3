"""A rule's operating figures. Each is a ratio of two sums over the rows: `of`, and `among`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decispec.evaluation.figures import Promise
from decispec.evaluation.matches import Items, Matcher, matcher_of
from decispec.solver.arrays import Array, Floats, Ints, Shape
from decispec.solver.head import Head
from decispec.solver.rates import Gauge, gauges_of

SCORES = ("precision", "recall", "f1")
SUMS = 6  # as in `intervals.Ratios`


@dataclass(frozen=True)
class Metric:
    """One figure that every rule has."""

    name: str
    type: str | None = None  # the label or the kind of span that it is for alone
    is_a_share: bool = False  # of all the rows, though only those that are `of` are labelled
    is_among_fixed: bool = False  # the truth alone says which rows are `among`
    when_empty: float = math.nan


class Counts(NamedTuple):
    """What some rows add to some metrics. A row comes at most once for each."""

    rows: Ints
    metrics: Ints
    of: Array
    among: Array


class MetricGroup(ABC):
    """Counts for some metrics, which it numbers from 0."""

    metrics: Sequence[Metric]

    @abstractmethod
    def counts(self, picks: Ints, truth: Ints, shape: Shape) -> Iterator[Counts]: ...


class _DeclaredRate(MetricGroup):
    def __init__(self, name: str, gauge: Gauge) -> None:
        self._gauge = gauge
        self.metrics = [Metric(name, is_among_fixed=not gauge.rate.among.action)]

    def counts(self, picks: Ints, truth: Ints, shape: Shape) -> Iterator[Counts]:
        yield Counts(np.arange(len(picks)), np.zeros(len(picks), int), *self._gauge.count(picks, truth))


class _ActionShares(MetricGroup):
    def __init__(self, actions: Sequence[str]) -> None:
        self.metrics = [Metric(action, is_a_share=True) for action in actions]

    def counts(self, picks: Ints, truth: Ints, shape: Shape) -> Iterator[Counts]:
        ones = np.ones(len(picks))
        yield Counts(np.arange(len(picks)), picks[:, 0], ones, ones)


class _Matches(MetricGroup):
    """Pooled over the rows, for all types and for each. With nothing to count they are 0, as in scikit-learn."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self.metrics = [
            Metric(name, kind, is_among_fixed=name == "recall", when_empty=0.0)
            for kind in (None, *matcher.types)
            for name in SCORES
        ]

    def counts(self, picks: Ints, truth: Ints, shape: Shape) -> Iterator[Counts]:
        decided, true = self._matcher.decided(picks, shape), self._matcher.true(truth, shape)
        is_right, width = np.isin(decided.keys, true.keys, assume_unique=True), len(self.metrics) // len(SCORES)

        def cells(items: Items) -> Ints:
            """Each item counts for all types, and for its own."""
            return np.concatenate([items.rows * width, items.rows * width + 1 + items.types])

        used, places = np.unique(np.r_[cells(decided), cells(true)], return_inverse=True)
        of_decided, of_true = np.split(places, [2 * len(is_right)])
        right = np.bincount(of_decided, np.tile(is_right, 2), len(used))
        found, wanted = np.bincount(of_decided, None, len(used)), np.bincount(of_true, None, len(used))
        for score, (of, among) in enumerate(((right, found), (right, wanted), (2 * right, found + wanted))):
            yield Counts(used // width, used % width * len(SCORES) + score, of, among)


class Metrics:
    """All the metrics of a spec."""

    def __init__(self, head: Head) -> None:
        spec, matcher = head.spec, matcher_of(head.space)
        gauges = dict(zip(spec.guarantee.titles if spec.guarantee else (), gauges_of(head.space), strict=True))
        self.promises = [Promise(name, gauge.rate.min, gauge.rate.max) for name, gauge in gauges.items()]
        self._groups: list[MetricGroup] = [_DeclaredRate(name, gauge) for name, gauge in gauges.items()]
        self._groups += [_ActionShares(spec.actions)] if spec.traits.has_actions else []
        self._groups += [_Matches(matcher)] if matcher else []
        self.listed = list(_with_own_names([metric for group in self._groups for metric in group.metrics]))

    def add(self, sums: Floats, heaviest: Floats, labelled: Labelled, picks: Ints) -> None:
        """To `sums`, which is (slices, metrics, SUMS), and to the greatest weight `among`, (slices, metrics)."""
        self._add(self._groups, sums, heaviest, labelled, picks)

    def add_undecided(self, sums: Floats, heaviest: Floats, labelled: Labelled) -> None:
        """Likewise for rows with no feasible output. They count in the declared rates, as they do in `fit`."""
        nothing = np.full((len(labelled.truth), labelled.shape[0]), -1)
        self._add(self._groups[: len(self.promises)], sums, heaviest, labelled, nothing)

    def _add(
        self, groups: Sequence[MetricGroup], sums: Floats, heaviest: Floats, labelled: Labelled, picks: Ints
    ) -> None:
        first = 0
        for group in groups:
            for counts in group.counts(picks, labelled.truth, labelled.shape):
                cells = labelled.slices[counts.rows] * len(self.listed) + first + counts.metrics
                weights = labelled.weights[counts.rows]
                of, among = weights * counts.of, weights * counts.among
                for i, terms in enumerate((of, among, of * of, of * among, among * among, weights * among)):
                    sums[..., i] += np.bincount(cells, terms, heaviest.size).reshape(heaviest.shape)
                greatest = np.zeros(heaviest.size)
                np.maximum.at(greatest, cells, np.where(among > 0, weights, 0))
                np.maximum(heaviest, greatest.reshape(heaviest.shape), out=heaviest)
            first += len(group.metrics)


class Labelled(NamedTuple):
    """What goes with the rows of one block."""

    truth: Ints
    shape: Shape
    weights: Floats
    slices: Ints


def _with_own_names(metrics: Sequence[Metric]) -> Iterator[Metric]:
    """The declared rates come first, and keep theirs."""
    taken = set()
    for metric in metrics:
        while (metric.name, metric.type) in taken:
            metric = replace(metric, name=f"{metric.name} ({'share' if metric.is_a_share else 'pooled'})")
        taken.add((metric.name, metric.type))
        yield metric
