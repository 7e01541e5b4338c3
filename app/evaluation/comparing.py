"""From totals to means with intervals."""

from __future__ import annotations

import numpy as np

from decispec.evaluation.measuring import BINS, Evaluator
from decispec.evaluation.summary import Band, Comparison, Interval
from decispec.evaluation.totals import Totals
from decispec.solver.arrays import Floats
from decispec.spec.errors import ScoreError

RESAMPLES = 2000


def _compared(evaluator: Evaluator, totals: Totals) -> dict[str, int]:
    """Each rule's column, and that of the best constant action: one within the batch limits, if there is any."""
    columns = {name: column for column, name in enumerate(evaluator.names)}
    if evaluator.constants:
        constants = slice(len(columns), None)
        losses, breaches = totals.sums.realised[:, constants].sum(0), totals.sums.infeasible[:, constants].sum(0)
        best = int(np.lexsort((losses, breaches > 0))[0])
        columns[f"always {evaluator.spec.actions[best]}"] = len(columns) + best
    return columns


def _resampled_means(sums: Floats, counts: Floats) -> Floats:
    """(resamples, rules), by the bootstrap. Every rule sees the same resamples, so that differences are paired."""
    rng, buckets = np.random.default_rng(0), len(counts)
    means = []
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(buckets, size=buckets), minlength=buckets)
        means.append((times[:, None] * sums).sum(0) / (times * counts).sum())
    return np.array(means)


def _interval(values: Floats) -> Interval:
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return low, high


def comparisons_of(evaluator: Evaluator, totals: Totals) -> list[Comparison]:
    if not (is_used := totals.counts > 0).any():
        raise ScoreError("there are no rows with a feasible output to evaluate")
    columns = _compared(evaluator, totals)
    used = np.ix_(np.flatnonzero(is_used), np.array([*columns.values()]))
    realised, expected, infeasible = (sums[used].sum(0) / totals.counts.sum() for sums in totals.sums)
    means = _resampled_means(totals.sums.realised[used], totals.counts[is_used])
    return [
        Comparison(
            name,
            float(realised[i]),
            _interval(means[:, i]),
            float(expected[i]) if evaluator.head.has_probabilities else None,
            float(realised[i] - realised[0]),
            _interval(means[:, i] - means[:, 0]),
            float(infeasible[i]),
        )
        for i, name in enumerate(columns)
    ]


def bands_of(totals: Totals) -> list[Band]:
    bands = enumerate(zip(totals.band_rows, totals.band_gains, strict=True))
    return [Band(i / BINS, (i + 1) / BINS, int(rows), float(gain / rows)) for i, (rows, gain) in bands if rows]
