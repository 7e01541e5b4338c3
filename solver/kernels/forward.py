"""Sums over all sequences of a chain CRF. Tables and pairs are costs: potentials negated."""

from __future__ import annotations

import math

import numpy as np

from decispec.solver.kernels.arrays import Floats
from decispec.solver.kernels.jit import inline, kernel

LANES = 64
_SAFE = 1e-100  # a sum above this has lost nothing that matters to underflow
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@inline
def _decay(cost: float) -> float:
    """exp(-cost) for cost >= 0, to an ulp or two. Unlike a call to libm, it can be vectorised."""
    x = -(cost if cost < 700.0 else 700.0)
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    high = ((c[0] * r + c[1]) * r4 + ((c[2] * r + c[3]) * r2 + (c[4] * r + c[5]))) * r4
    series = (high + ((c[6] * r + c[7]) * r2 + (c[8] * r + c[9]))) * r4 + ((c[10] * r + c[11]) * r2 + (r + 1.0))
    power = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
    return series * power if cost < 700.0 else 0.0


@kernel
def emission_costs(emissions: Floats, start: Floats, end: Floats) -> Floats:
    rows, positions, labels = emissions.shape
    costs = np.empty((rows, positions, labels))
    for row in range(rows):
        for t in range(positions):
            top = -1e308
            for y in range(labels):
                top = emissions[row, t, y] if emissions[row, t, y] > top else top
            for y in range(labels):
                costs[row, t, y] = top - emissions[row, t, y]
        for y in range(labels if positions else 0):
            costs[row, 0, y] += start[y]
            costs[row, positions - 1, y] += end[y]
    return costs


@kernel
def scaled_log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """The forward algorithm on rescaled probabilities, rows side by side. NaN where underflow could matter."""
    rows, positions, labels = table.shape
    result, cheapest = np.zeros(rows), pairs.min()
    factors = np.zeros((labels, labels + 3))
    factors[:, :labels] = np.exp(cheapest - pairs.T)
    lanes = min(LANES, rows)
    alpha, sums, costs = np.zeros((labels + 3, lanes)), np.empty((labels, lanes)), np.empty((labels, lanes))
    least, total, scale, weakest = np.empty(lanes), np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for first in range(0, rows, LANES):
        count = min(LANES, rows - first)
        part, logs = table[first : first + count], result[first : first + count]
        scale[:], weakest[:] = 1.0, 1.0
        for t in range(positions):
            for r in range(count):
                least[r], total[r] = np.inf, 0.0
            for y in range(labels):
                for r in range(count):
                    costs[y, r] = part[r, t, y]
                for r in range(count):
                    least[r] = costs[y, r] if costs[y, r] < least[r] else least[r]
                    sums[y, r] = 0.0 if t else 1.0
                for x in range(0, labels if t else 0, 4):  # alpha ends in rows of zeros
                    f0, f1, f2, f3 = factors[y, x], factors[y, x + 1], factors[y, x + 2], factors[y, x + 3]
                    for r in range(count):
                        sums[y, r] += (f0 * alpha[x, r] + f1 * alpha[x + 1, r]) + (
                            f2 * alpha[x + 2, r] + f3 * alpha[x + 3, r]
                        )
            for y in range(labels):
                for r in range(count):
                    costs[y, r] = _decay(costs[y, r] - least[r])
                for r in range(count):
                    weakest[r] = sums[y, r] if sums[y, r] < weakest[r] else weakest[r]
                    sums[y, r] *= costs[y, r]
                    total[r] += sums[y, r]
            for r in range(count):
                scale[r] *= total[r]
                total[r] = 1 / total[r]
                logs[r] -= least[r]
            for y in range(labels):
                for r in range(count):
                    alpha[y, r] = sums[y, r] * total[r]
            for r in range(count):
                if not _SAFE < scale[r] < 1 / _SAFE:
                    logs[r] += np.log(scale[r])
                    scale[r] = 1.0
        for r in range(count):
            logs[r] += np.log(scale[r]) - max(positions - 1, 0) * cheapest
            if not (weakest[r] > _SAFE and np.isfinite(logs[r])):
                logs[r] = np.nan
    return result


@kernel
def _messages(costs: Floats, pairs: Floats, messages: Floats) -> float:
    """messages[t, y]: the log weight of all ways to reach y at t, up to a constant. Returns the log normaliser."""
    positions, labels = costs.shape
    cheapest = pairs.min() if pairs.min() < np.inf else 0.0
    factors = np.exp(cheapest - pairs)
    logs, weights, result = np.empty(labels), np.empty(labels), 0.0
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
            if following[y] > _SAFE:
                following[y] = np.log(following[y]) - cheapest
            else:
                following[y] = -np.inf
                for x in range(labels):
                    following[y] = np.logaddexp(following[y], logs[x] - pairs[x, y])
    return result


@kernel
def log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """In logarithms, and so safe at any range."""
    result, messages = np.empty(len(table)), np.empty(table.shape[1:])
    for row in range(len(table)):
        result[row] = _messages(table[row], pairs, messages)
    return result


@kernel
def marginals(table: Floats, pairs: Floats) -> Floats:
    rows, positions, labels = table.shape
    result, backward, reverse = np.empty(table.shape), np.empty((positions, labels)), pairs.T.copy()
    for row in range(rows):
        _messages(table[row], pairs, result[row])
        _messages(table[row, ::-1].copy(), reverse, backward)
        for t in range(positions):
            here = result[row, t]
            for y in range(labels):
                here[y] += backward[positions - 1 - t, y] - table[row, t, y]
            top = here.max()
            for y in range(labels):
                here[y] = np.exp(here[y] - top)
            here /= here.sum()
    return result
