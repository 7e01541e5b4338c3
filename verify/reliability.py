"""Whether parts are true as often as their probabilities say, for each label and in each range of probability.

A group of parts is tested by betting against its probabilities (Shafer, "Testing by betting", 2021). Each row is one
fair bet, however rare its parts are and however they depend on each other, so large winnings are rare (Markov).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.spec.supply import Supply
from decispec.verify.evidence import DECISIVE, ODDS_MATTER
from decispec.verify.rounding import rounding_of
from decispec.verify.sample import Sample

_EDGES = (0.0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.0)
_BINS = len(_EDGES) - 1
_WHOLE = [(0, _BINS)]
_RANGES = list(combinations(range(_BINS + 1), 2))
_SHIFTS = np.array([0.3, 0.6, 1.2, 2.4, 4.8])  # of the log-odds, that are bet on
_TRIED = 5  # of the groups of each sort, those that promise most
COUNT_MATTERS = 0.05  # of the times that the label is true, or false if that is rarer


class Gap(NamedTuple):
    """Parts whose mean probability is not the rate at which they are true. No label stands for all."""

    label: str | None
    low: float
    high: float
    parts: int
    mean: float
    rate: float


class _Cells(NamedTuple):
    """The parts of one block, each array (rows, slots, options). A cell that holds no score is in no bin."""

    p: Floats
    is_true: Mask
    bins: Ints


class _Group(NamedTuple):
    """The parts of one column, or of all, in the bins from `first` up to `stop`."""

    column: int | None
    first: int
    stop: int


def clearest_gap(head: Head, sample: Sample) -> Gap | None:
    """Of the simplest sort that has one: a label's share, then a range, then a label within a range."""
    spec, table = head.spec, _Table(head, sample)
    columns: list[int | None] = list(range(len(spec.output.labels))) if spec.traits.has_classes else []
    if len(columns) == 2 and table.are_exclusive:  # one mirrors the other
        columns = [spec.positive_side if spec.scores.positive else 1]
    pooled: list[int | None] = [None]
    sorts = [sort for sort in ((columns, _WHOLE), (pooled, _RANGES), (columns, _RANGES)) if sort[0]]
    for some, ranges in sorts:
        bets = len(sorts) * len(some) * len(ranges) * 2 * len(_SHIFTS)
        for group in table.promising(some, ranges):
            count, stated, true = table.totals(group)
            if table.log_winnings(group, 1 if true > stated else -1) > DECISIVE + math.log(bets):
                label = None if group.column is None else spec.output.labels[group.column]
                return Gap(label, _EDGES[group.first], _EDGES[group.stop], round(count), stated / count, true / count)
    return None


def _cells(head: Head, sample: Sample) -> Iterator[_Cells]:
    for block, truth in sample.labelled():
        happened = head.indicator(block, truth)
        p = head.belief(block).forecasts(happened)
        bins = np.digitize(p, _EDGES[1:-1]).astype(np.int8)
        if not (is_scored := head.layout.scored_cells(block.values.shape[1:])).all():
            bins[:, ~is_scored] = _BINS
        shape = len(p), -1, p.shape[-1]
        yield _Cells(p.reshape(shape), happened.reshape(shape) > 0, bins.reshape(shape))


class _Table:
    """The sampled parts, with running totals over the bins of each column."""

    def __init__(self, head: Head, sample: Sample) -> None:
        spec = head.spec
        self.are_exclusive = spec.traits.supplies[0] is Supply.DISTRIBUTION  # one option of a slot is true
        self._cells = list(_cells(head, sample))
        is_rounded = spec.scores.kind in ("probabilities", "marginals") and not spec.scores.calibration
        self._slack = rounding_of([block.values for block in sample.blocks()]).absolute if is_rounded else 0.0
        width = len(spec.output.labels) if spec.traits.has_classes else 1
        sums = np.zeros((3, width * (_BINS + 1)))
        for p, is_true, bins in self._cells:
            places = (np.arange(p.shape[-1]) % width * (_BINS + 1) + bins).ravel()
            sums += [np.bincount(places, weights, sums.shape[1]) for weights in (None, p.ravel(), is_true.ravel())]
        by_bin = sums.reshape(3, width, _BINS + 1)
        self._below = by_bin.cumsum(2) - by_bin  # (parts, probabilities, true parts; columns; edges)

    def totals(self, group: _Group) -> tuple[float, float, float]:
        """How many parts it has, how many of them should be true, and how many are."""
        below = self._below.sum(1) if group.column is None else self._below[:, group.column]
        count, stated, true = (below[:, group.stop] - below[:, group.first]).tolist()
        return count, stated, true

    def promising(self, columns: list[int | None], ranges: list[tuple[int, int]]) -> list[_Group]:
        """The groups whose gap matters, and would be the least likely if their parts were independent."""
        below = self._below.sum(1, keepdims=True) if columns == [None] else self._below[:, np.array(columns)]
        first, stop = np.transpose(ranges)
        count, stated, true = below[..., stop] - below[..., first]  # each (columns, ranges)
        stated = np.clip(true, stated - self._slack * count, stated + self._slack * count)
        mean, rate = (np.clip(each / np.maximum(count, 1), 1e-12, 1 - 1e-12) for each in (stated, true))
        if_true, if_false = np.log(rate / mean), np.log((1 - rate) / (1 - mean))
        rarer = np.minimum(below[2, :, -1:], below[0, :, -1:] - below[2, :, -1:])
        matters = (np.abs(if_true - if_false) > math.log(ODDS_MATTER)) & (np.abs(true - stated) > COUNT_MATTERS * rarer)
        surprise = matters * (true * if_true + (count - true) * if_false)
        best = np.argsort(-surprise, axis=None, kind="stable")[:_TRIED]
        places = [divmod(int(place), len(ranges)) for place in best if surprise.flat[place] > DECISIVE]
        return [_Group(columns[column], *ranges[within]) for column, within in places]

    def log_winnings(self, group: _Group, direction: int) -> float:
        """Of the best bet that the odds are higher (1) or lower (-1) than stated."""
        which = slice(None) if group.column is None else slice(group.column, group.column + 1)
        stakes, total = np.expm1(direction * _SHIFTS)[:, None], np.zeros(len(_SHIFTS))
        for p, is_true, bins in self._cells:
            inside = (group.first <= bins[..., which]) & (bins[..., which] < group.stop)
            most = np.maximum(inside.any(2).sum(1) if self.are_exclusive else inside.sum((1, 2)), 1)  # can be true
            stated = ((p[..., which] + direction * self._slack) * inside).sum((1, 2)) / most
            true = (is_true[..., which] & inside).sum((1, 2)) / most
            total += (np.log1p(stakes * true) - np.log1p(stakes * np.clip(stated, 0, 1))).sum(1)
        return float(total.max())
