"""Sums over all sequences of a chain CRF (Lafferty, McCallum and Pereira, 2001), by forward-backward.

Potentials are negated, and so are costs: `table` is (rows, positions, labels), and `pairs` is (labels, labels), from
the earlier label to the later.
"""

from __future__ import annotations

import math

import numpy as np

from decispec.solver.kernels.arrays import Floats
from decispec.solver.kernels.jit import inline, kernel
from decispec.solver.kernels.records import DEAREST

LANES = 64  # rows that are worked on side by side
SAFE = 1e-100  # a sum above this has lost nothing that matters to underflow
_UNDERFLOWS = 700.0  # exp(-cost) counts as 0 from this cost on
_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(n) for n in range(14))


@inline
def exp_minus(cost: float) -> float:
    """exp(-cost) for cost >= 0, to an ulp or two. Unlike a call to libm, it can be vectorised.

    It is 2^k exp(r) for a small r (Cody and Waite, 1980), with the series of exp(r) summed in pairs (Estrin, 1960).
    """
    x = -(cost if cost < _UNDERFLOWS else _UNDERFLOWS)
    k = np.floor(x * _LOG2_E + 0.5)
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    c = _TAYLOR
    from_0 = (c[3] * r + c[2]) * r2 + (r + 1.0)
    from_4 = (c[7] * r + c[6]) * r2 + (c[5] * r + c[4])
    from_8 = (c[11] * r + c[10]) * r2 + (c[9] * r + c[8])
    from_12 = c[13] * r + c[12]
    series = ((from_12 * r4 + from_8) * r4 + from_4) * r4 + from_0
    biased_exponent = np.int64(np.int32(k)) + 1023
    two_to_the_k = np.int64(biased_exponent << 52).view(np.float64)
    return series * two_to_the_k if cost < _UNDERFLOWS else 0.0


@kernel
def emission_costs(emissions: Floats, start: Floats, end: Floats) -> Floats:
    """The table: each emission's distance from the best at its position, plus the costs to start and to end.

    emissions: (rows, positions, labels), potentials.
    start, end: (labels,), costs.
    """
    rows, positions, labels = emissions.shape
    costs = np.empty((rows, positions, labels))
    for row in range(rows):
        for t in range(positions):
            top = -1e308
            for y in range(labels):
                top = emissions[row, t, y] if emissions[row, t, y] > top else top
            for y in range(labels):
                emission = emissions[row, t, y]
                costs[row, t, y] = min(top - emission, DEAREST) if emission > -np.inf else np.inf
        if positions:
            for y in range(labels):
                costs[row, 0, y] += start[y]
                costs[row, positions - 1, y] += end[y]
    return costs


@kernel
def scaled_log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """The forward algorithm on rescaled probabilities (Rabiner, 1989), with rows side by side.

    Returns (rows,), with NaN where underflow could matter.
    """
    rows, positions, labels = table.shape
    result = np.zeros(rows)
    cheapest = pairs.min()
    lanes = min(LANES, rows)
    # These two end in zeros, since earlier labels are taken four at a time.
    factors = np.zeros((labels, labels + 3))
    alpha = np.zeros((labels + 3, lanes))  # the forward weights, scaled to sum to 1
    factors[:, :labels] = np.exp(cheapest - pairs.T)
    sums = np.empty((labels, lanes))  # the next forward weights
    emitted = np.empty((labels, lanes))  # a position's costs, and then their weights
    least = np.empty(lanes)
    total = np.empty(lanes)
    scale = np.empty(lanes)  # the product of the totals whose logarithm is not yet taken
    weakest = np.empty(lanes)  # the least weight that reached any label
    for first in range(0, rows, LANES):
        count = min(LANES, rows - first)
        part = table[first : first + count]
        logs = result[first : first + count]
        scale[:] = 1.0
        weakest[:] = 1.0
        for t in range(positions):
            for r in range(count):
                least[r] = np.inf
                total[r] = 0.0

            # The step from the position before.
            for y in range(labels):
                for r in range(count):
                    emitted[y, r] = part[r, t, y]
                for r in range(count):
                    least[r] = emitted[y, r] if emitted[y, r] < least[r] else least[r]
                    sums[y, r] = 0.0 if t else 1.0
                for x in range(0, labels if t else 0, 4):
                    f0, f1, f2, f3 = factors[y, x], factors[y, x + 1], factors[y, x + 2], factors[y, x + 3]
                    for r in range(count):
                        first_two = f0 * alpha[x, r] + f1 * alpha[x + 1, r]
                        last_two = f2 * alpha[x + 2, r] + f3 * alpha[x + 3, r]
                        sums[y, r] += first_two + last_two

            # The emissions.
            for y in range(labels):
                for r in range(count):
                    emitted[y, r] = exp_minus(emitted[y, r] - least[r])
                for r in range(count):
                    weakest[r] = sums[y, r] if sums[y, r] < weakest[r] else weakest[r]
                    sums[y, r] *= emitted[y, r]
                    total[r] += sums[y, r]

            # Rescaling.
            for r in range(count):
                scale[r] *= total[r]
                total[r] = 1 / total[r]
                logs[r] -= least[r]
            for y in range(labels):
                for r in range(count):
                    alpha[y, r] = sums[y, r] * total[r]
            for r in range(count):
                if not SAFE < scale[r] < 1 / SAFE:
                    logs[r] += np.log(scale[r])
                    scale[r] = 1.0
        for r in range(count):
            logs[r] += np.log(scale[r]) - max(positions - 1, 0) * cheapest
            if not (weakest[r] > SAFE and np.isfinite(logs[r])):
                logs[r] = np.nan
    return result


@kernel
def _messages(costs: Floats, pairs: Floats, messages: Floats) -> float:
    """Fill messages[t, y] with the log weight of all ways to reach y at t, up to a constant for each t.

    costs, messages: (positions, labels).
    Returns the log normaliser.
    """
    positions, labels = costs.shape
    cheapest = pairs.min() if pairs.min() < np.inf else 0.0
    factors = np.exp(cheapest - pairs)
    logs = np.empty(labels)
    weights = np.empty(labels)
    result = 0.0
    messages[:1] = 0.0
    for t in range(positions):
        for y in range(labels):
            logs[y] = messages[t, y] - costs[t, y]
        top = logs.max()
        if top == -np.inf:
            return -np.inf
        for y in range(labels):
            logs[y] -= top
            weights[y] = np.exp(logs[y])
        result += top
        if t == positions - 1:
            return float(result + math.log(weights.sum()))
        following = messages[t + 1]
        following[:] = 0.0
        for x in range(labels):
            for y in range(labels):
                following[y] += weights[x] * factors[x, y]
        for y in range(labels):
            if following[y] > SAFE:
                following[y] = np.log(following[y]) - cheapest
            else:  # it may have underflowed, so sum again in logarithms
                following[y] = -np.inf
                for x in range(labels):
                    following[y] = np.logaddexp(following[y], logs[x] - pairs[x, y])
    return result


@kernel
def log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """The forward algorithm in logarithms, and so safe at any range. Returns (rows,)."""
    result = np.empty(len(table))
    messages = np.empty(table.shape[1:])
    for row in range(len(table)):
        result[row] = _messages(table[row], pairs, messages)
    return result


@kernel
def marginals(table: Floats, pairs: Floats) -> tuple[Floats, Floats]:
    """The probability of each label at each position, (rows, positions, labels), and the log normalisers, (rows,)."""
    rows, positions, labels = table.shape
    result = np.empty(table.shape)
    normalisers = np.empty(rows)
    backward = np.empty((positions, labels))  # from the last position to the first
    reversed_pairs = pairs.T.copy()
    for row in range(rows):
        normalisers[row] = _messages(table[row], pairs, result[row])
        _messages(table[row, ::-1].copy(), reversed_pairs, backward)
        for t in range(positions):
            here = result[row, t]
            for y in range(labels):
                here[y] += backward[positions - 1 - t, y] - table[row, t, y]
            top = here.max()
            for y in range(labels):
                here[y] = np.exp(here[y] - top)
            here /= here.sum()
    return result, normalisers


@kernel
def backward_logs(costs: Floats, pairs: Floats) -> tuple[Floats, float]:
    """For one row: the log weight of all ways on from each label, its own cost included, and the log normaliser.

    The first is (positions, labels), up to a constant for each position.
    """
    messages = np.zeros(costs.shape)
    normaliser = _messages(costs[::-1].copy(), pairs.T.copy(), messages)
    return messages[::-1] - costs, normaliser
