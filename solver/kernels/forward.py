"""Sums over all sequences of a chain CRF (Lafferty, McCallum and Pereira, 2001), by forward-backward.

Potentials are negated, and so are costs: `table` is (rows, positions, labels), and `pairs` is (labels, labels), from
the earlier label to the later.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.numbers import exp_minus, lesser
from decispec.solver.kernels.records import DEAREST
from decispec.solver.kernels.sums import add_up

LANES = 64  # rows that are worked on side by side
SAFE = 1e-100  # a sum above this has lost nothing that matters to underflow


@kernel
def fill_emission_costs(emissions: Floats, start: Floats, end: Floats, costs: Floats) -> None:
    """The table: each emission's distance from the best at its position, plus the costs to start and to end.

    emissions, costs: (rows, positions, labels). The first are potentials.
    start, end: (labels,), costs.
    """
    rows, positions, labels = emissions.shape
    flat, given, width = costs.reshape(-1), emissions.reshape(-1), np.uint64(labels)
    for cell in range(rows * positions):
        first, top = np.uint64(cell) * width, -1e308
        for y in range(width):
            top = given[first + y] if given[first + y] > top else top
        for i in range(first, first + width):
            flat[i] = lesser(top - given[i], DEAREST) if given[i] > -np.inf else np.inf
    for row in range(rows):
        if positions:
            for y in range(labels):
                costs[row, 0, y] += start[y]
                costs[row, positions - 1, y] += end[y]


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
    for y in range(labels):
        for x in range(labels):
            factors[y, x] = np.exp(cheapest - pairs[x, y])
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
            return float(result + np.log(add_up(weights)))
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
            total = add_up(here)
            for y in range(labels):
                here[y] /= total
    return result, normalisers


@kernel
def backward_logs(costs: Floats, pairs: Floats) -> tuple[Floats, float]:
    """For one row: the log weight of all ways on from each label, its own cost included, and the log normaliser.

    The first is (positions, labels), up to a constant for each position.
    """
    messages = np.zeros(costs.shape)
    normaliser = _messages(costs[::-1].copy(), pairs.T.copy(), messages)
    return messages[::-1] - costs, normaliser
