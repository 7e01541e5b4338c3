"""95% intervals for a mean, which allow for a costly event that the sample lacks.

The Bayesian bootstrap (Rubin, 1981), with one more row at the highest outcome for the upper end and at the lowest for
the lower end (Gaffke, 2005). For a loss of 0 or 1 that is the interval of Clopper and Pearson (1934).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats

RESAMPLES = 2000
TAIL = 0.025
_ENOUGH_EVENTS = 5  # once the sample varies as much as this many outcomes like the added one, its weight fades


def intervals(sums: Floats, counts: Floats, lowest: Floats, highest: Floats, heaviest: float) -> Floats:
    """(columns, 2), from (groups, columns), the weight of each group, and each column's extreme outcomes.

    The added row is as heavy as the heaviest one. So weights tell how rows were sampled, and add no evidence.
    """
    sums, counts = sums / heaviest, counts / heaviest
    mean = sums.sum(0) / counts.sum()
    deviations = sums - counts[:, None] * mean
    shifts, sizes, added = _resampled(deviations, counts)
    spread = np.hypot.reduce(np.abs(deviations), 0)

    def end(jump: Floats, level: float) -> Floats:
        with np.errstate(all="ignore"):
            weight = added * np.fmin(1, _ENOUGH_EVENTS * (jump / spread) ** 2)
        found: Floats = mean + np.quantile((shifts + weight * jump) / (sizes + weight), level, axis=0)
        return found

    return np.column_stack([end(np.minimum(lowest - mean, 0), TAIL), end(np.maximum(highest - mean, 0), 1 - TAIL)])


def _resampled(deviations: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
    """For each resample: the weighted sum of each column, that of the counts, and the weight of the added row."""
    rng, table = np.random.default_rng(0), np.vstack([deviations.T, counts])
    sums = np.array([(table * rng.standard_exponential(len(counts))).sum(1) for _ in range(RESAMPLES)])
    # Evenly spaced quantiles, since this weight alone sets the end where no event was seen.
    added = -np.log((np.arange(RESAMPLES) + 0.5) / RESAMPLES)
    return sums[:, :-1], sums[:, -1:], added[:, None]


class Ratios(NamedTuple):
    """Sums over the rows, for ratios of what each row adds to `of` and to `among`. Both are times its weight."""

    of: Floats
    among: Floats
    of_squared: Floats
    of_times_among: Floats
    among_squared: Floats
    weight_times_among: Floats


def ratio_intervals(sums: Ratios, heaviest: Floats) -> Floats:
    """(..., 2), for ratios from 0 to 1. `heaviest` is the weight of the added row, which has a usual size.

    In place of resamples it takes the beta distribution with their mean and variance, as Fay and Feuer (1997) take a
    gamma. For rows of one weight that are `of` or not, it is the interval of Clopper and Pearson exactly.
    """
    from scipy.special import betaincinv  # slow to load

    def end(outcome: float, level: float) -> Floats:
        added = heaviest * np.maximum(1, sums.among_squared / sums.weight_times_among)
        total = sums.among + added
        mean = (sums.of + outcome * added) / total
        squares = sums.of_squared - 2 * mean * sums.of_times_among + mean**2 * sums.among_squared
        size = mean * (1 - mean) * total**2 / (np.maximum(squares, 0) + (added * (outcome - mean)) ** 2)
        found = betaincinv(size * mean, size * (1 - mean), level)
        return np.where(np.isfinite(found) & (sums.among > 0) & (mean > 0) & (mean < 1), found, outcome)

    with np.errstate(all="ignore"):
        return np.stack([end(0.0, TAIL), end(1.0, 1 - TAIL)], -1)
