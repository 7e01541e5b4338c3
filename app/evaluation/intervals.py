"""95% intervals for a mean, which allow for a costly event that the sample lacks.

The Bayesian bootstrap (Rubin, 1981), with one more row at the highest outcome for the upper end and at the lowest for
the lower end (Gaffke, 2005). For a loss of 0 or 1 that is the interval of Clopper and Pearson (1934).
"""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats

RESAMPLES = 2000
TAIL = 0.025
_ENOUGH_EVENTS = 5  # once the sample varies as much as this many outcomes like the added one, its weight fades


def intervals(sums: Floats, counts: Floats, lowest: Floats, highest: Floats) -> Floats:
    """(columns, 2), from (groups, columns), the rows in each group, and each column's extreme outcomes."""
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
