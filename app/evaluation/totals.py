"""Adding measurements up in fixed memory, the same way under any chunking."""

from __future__ import annotations

from collections import Counter

import numpy as np

from decispec.evaluation.extremes import Extremes
from decispec.evaluation.measuring import BINS, UNIT, Evaluator, Figures, Measurement, bin_of
from decispec.solver.arrays import Ints

BUCKETS = 4099  # up to this many rows the bootstrap weighs rows; beyond, interleaved groups of them


class Totals:
    """Row i is added to bucket i modulo BUCKETS. Every sum runs in the order of the rows."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.rows = 0
        self.counts = np.zeros(BUCKETS)  # of the rows that count
        self.sums = Figures.zeros(BUCKETS, evaluator.columns)
        self.realised_extremes, self.excess_extremes = Extremes(evaluator.columns), Extremes(evaluator.columns)
        self.band_rows = np.zeros(BINS)  # for each bin of confidence
        self.band_gains = np.zeros(BINS)  # on the baseline
        self.inputs = np.zeros(len(evaluator.spec.input_ranges))
        self.confusion: Counter[tuple[str, str]] = Counter()
        self._reliability = np.zeros((3, BINS), object)

    def add(self, part: Measurement) -> None:
        done, size = 0, len(part.is_counted)
        while done < size:
            first = (self.rows + done) % BUCKETS
            length = min(BUCKETS - first, size - done)
            buckets, rows = slice(first, first + length), slice(done, done + length)
            self.counts[buckets] += part.is_counted[rows]
            for sums, figures in zip(self.sums, part.figures, strict=True):
                sums[buckets] += figures[rows]
            self._add_extremes(part, done + np.flatnonzero(part.is_counted[rows]))
            done += length
        self.rows += size
        self._add_bands(part)
        self.inputs += part.inputs.sum(1)
        self.confusion.update(part.confusion)
        self._reliability += part.reliability.astype(object)

    def _add_extremes(self, part: Measurement, rows: Ints) -> None:
        if len(rows):
            outcomes = np.concatenate([part.figures.realised[rows, None], part.alternatives[rows]], 1)
            chances, expected = part.chances[rows], part.figures.expected[rows]
            self.realised_extremes.add(outcomes, chances, expected)
            self.excess_extremes.add(outcomes - outcomes[..., :1], chances, expected - expected[:, :1])

    def _add_bands(self, part: Measurement) -> None:
        if (known := ~np.isnan(part.confidence)).any():
            bins = bin_of(part.confidence[known])
            optimal, baseline = part.figures.realised[known, :2].T
            np.add.at(self.band_rows, bins, 1.0)
            np.add.at(self.band_gains, bins, baseline - optimal)

    @property
    def reliability(self) -> list[tuple[int, float, float]]:
        """For each bin that has any parts: how many, their mean probability, and the share that was true."""
        return [(n, total / UNIT / n, true / n) for n, total, true in self._reliability.T.tolist() if n]
