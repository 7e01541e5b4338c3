"""Adding measurements up in fixed memory, the same way under any chunking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

import numpy as np

from decispec.evaluation.cases import refuse_many_slices
from decispec.evaluation.extremes import Extremes
from decispec.evaluation.figures import LimitUse
from decispec.evaluation.measuring import BINS, Figures, Measurement, Tables, bin_of
from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.groups import split_by
from decispec.verify.reuse import Digest

BUCKETS = 4099  # up to this many rows the bootstrap weighs rows; beyond, interleaved groups of them


class Totals:
    """Of all the rows, or of one slice. The i-th row that counts is added to bucket i modulo BUCKETS.

    The sums of losses run in the order of the rows.
    """

    def __init__(self, columns: int) -> None:
        self.statuses = np.zeros(len(Status), int)  # of the labelled rows
        self.unlabelled = self._added = 0
        self.heaviest_row, self.is_weighted = 0.0, False
        self._buckets = np.zeros((0, 2 + 3 * columns))  # the weight, its square, and each figure times it
        self.realised_extremes, self.excess_extremes = Extremes(columns), Extremes(columns)
        self.bands = np.zeros((3, BINS))  # by confidence: the rows, their weight, and the gain on the second rule
        self.tables = Tables(*[np.zeros(())] * len(Tables._fields))  # without the axis of the slices
        self.heaviest: Floats = np.zeros(())
        self.confusion: Counter[tuple[str, str]] = Counter()

    @property
    def rows(self) -> int:
        """Those with a truth and a decision."""
        return int(self.statuses[: Status.FEASIBLE + 1].sum())

    @property
    def weights(self) -> Floats:
        """(buckets,)"""
        return self._buckets[: self._added, 0]

    @property
    def squared_weight(self) -> float:
        return float(self._buckets[: self._added, 1].sum())

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would tell as much (Kish, 1965)."""
        squared = self.squared_weight
        return float(self.weights.sum() ** 2 / squared) if squared else float(self._added)

    @property
    def sums(self) -> Figures:
        """Each is (buckets, columns)."""
        return Figures(*np.split(self._buckets[: self._added, 2:], 3, 1))

    def add(self, part: Measurement, rows: Ints, slices: slice) -> None:
        """These rows of it, which are all those of these slices."""
        cases = part.cases
        labelled = rows[cases.is_labelled[rows]]
        self.unlabelled += len(rows) - len(labelled)
        self.statuses += np.bincount(part.status[labelled], minlength=len(Status))
        self.is_weighted = cases.is_weighted
        counted = labelled[(part.status[labelled] <= Status.FEASIBLE) & (cases.weights[labelled] > 0)]
        while len(counted):
            room = BUCKETS - self._added % BUCKETS
            self._add_rows(part, counted[:room])
            counted = counted[room:]
        self.tables = Tables(*(own + new[slices].sum(0) for own, new in zip(self.tables, part.tables, strict=True)))
        self.heaviest = np.maximum(self.heaviest, part.heaviest[slices].max(0))
        for confusion in part.confusions.by_name[slices]:
            self.confusion.update(confusion)

    def _add_rows(self, part: Measurement, rows: Ints) -> None:
        weights, first = part.cases.weights[rows, None], self._added % BUCKETS
        if (needed := first + len(rows)) > len(self._buckets):  # a small slice takes little room
            self._buckets = np.pad(self._buckets, ((0, min(2 * needed, BUCKETS) - len(self._buckets)), (0, 0)))
        realised, expected, infeasible = (each[rows] for each in part.figures)
        self._buckets[first:needed] += weights * np.hstack(
            [np.ones_like(weights), weights, realised, expected, infeasible]
        )
        self._added += len(rows)
        self.heaviest_row = max(self.heaviest_row, float(weights.max()))

        outcomes, chances = np.concatenate([realised[:, None], part.alternatives[rows]], 1), part.chances[rows]
        self.realised_extremes.add(outcomes, chances, expected)
        self.excess_extremes.add(outcomes - outcomes[..., :1], chances, expected - expected[:, :1])

        known = ~np.isnan(confidence := part.confidence[rows])
        own, gains = weights[known, 0], realised[known, 1] - realised[known, 0]
        for sums, terms in zip(self.bands, (1.0, own, own * gains), strict=True):
            np.add.at(sums, bin_of(confidence[known]), terms)

    @property
    def reliability(self) -> list[tuple[float, float, float]]:
        """For each bin that has any parts: their weight, their mean probability, and the share that was true."""
        return [(n, total / n, true / n) for n, total, true in self.tables.reliability.T.tolist() if n]


class Ledger:
    """The totals of all the rows and of each slice, and what is known only of the whole."""

    def __init__(self, columns: int, is_sliced: bool) -> None:
        self._columns, self._is_sliced = columns, is_sliced
        self.whole = Totals(columns)
        self.slices: dict[Hashable, Totals] = {}
        self.digest = Digest()
        self.uses: list[LimitUse] = []

    def add(self, part: Measurement) -> None:
        cases = part.cases
        self.whole.add(part, np.arange(cases.size), slice(None))
        self.digest.merge(part.digest)
        self.uses += part.uses
        for rows in split_by(cases.slice_of) if self._is_sliced and cases.size else ():
            at = int(cases.slice_of[rows[0]])
            if cases.slices[at] not in self.slices:
                self.slices[cases.slices[at]] = Totals(self._columns)
                refuse_many_slices(len(self.slices) - (None in self.slices))
            self.slices[cases.slices[at]].add(part, rows, slice(at, at + 1))
