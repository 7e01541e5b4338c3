"""From totals to means with intervals."""

from __future__ import annotations

import numpy as np

from decispec.evaluation.intervals import intervals
from decispec.evaluation.measuring import BINS, Evaluator
from decispec.evaluation.summary import Band, Comparison, Interval
from decispec.evaluation.totals import Totals
from decispec.solver.arrays import Ints
from decispec.spec.errors import ScoreError


def _compared(evaluator: Evaluator, totals: Totals) -> dict[str, int]:
    """Each rule's column, and that of the best constant action: one within the batch limits, if there is any."""
    columns = {name: column for column, name in enumerate(evaluator.names)}
    if evaluator.constants:
        constants = slice(len(columns), None)
        losses, breaches = totals.sums.realised[:, constants].sum(0), totals.sums.infeasible[:, constants].sum(0)
        best = int(np.lexsort((losses, breaches > 0))[0])
        columns[f"always {evaluator.spec.actions[best]}"] = len(columns) + best
    return columns


def _intervals(totals: Totals, columns: Ints) -> list[list[Interval]]:
    """Of each rule's realised loss, and of its excess."""
    is_used = totals.counts > 0
    counts, sums = totals.counts[is_used], totals.sums.realised[np.ix_(is_used, columns)]
    expected = totals.sums.expected.sum(0) / counts.sum()
    reaches = totals.realised_extremes.reach(expected), totals.excess_extremes.reach(expected - expected[0])
    lowest, highest = np.hstack([np.array(reach)[:, columns] for reach in reaches])
    ends = intervals(np.hstack([sums, sums - sums[:, :1]]), counts, lowest, highest)
    return [[(low, high) for low, high in half.tolist()] for half in np.split(ends, 2)]


def comparisons_of(evaluator: Evaluator, totals: Totals) -> list[Comparison]:
    if not (is_used := totals.counts > 0).any():
        raise ScoreError("there are no rows with a feasible output to evaluate")
    columns = _compared(evaluator, totals)
    places = np.array([*columns.values()])
    used = np.ix_(is_used, places)
    realised, expected, infeasible = (sums[used].sum(0) / totals.counts.sum() for sums in totals.sums)
    of_realised, of_excess = _intervals(totals, places)
    return [
        Comparison(
            name,
            float(realised[i]),
            of_realised[i],
            float(expected[i]) if evaluator.head.has_probabilities else None,
            float(realised[i] - realised[0]),
            of_excess[i],
            float(infeasible[i]),
        )
        for i, name in enumerate(columns)
    ]


def bands_of(totals: Totals) -> list[Band]:
    bands = enumerate(zip(totals.band_rows, totals.band_gains, strict=True))
    return [Band(i / BINS, (i + 1) / BINS, int(rows), float(gain / rows)) for i, (rows, gain) in bands if rows]
