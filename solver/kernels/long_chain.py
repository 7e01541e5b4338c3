"""One long sequence. It has no other rows to go beside, so its states go side by side in vector registers."""

from __future__ import annotations

import math

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.chain_steps import LANES, least_sums, sums_of_products
from decispec.solver.kernels.fetching import LINE
from decispec.solver.kernels.forward import SAFE
from decispec.solver.kernels.jit import helper, kernel
from decispec.solver.kernels.numbers import exp_minus
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Automaton
from decispec.solver.kernels.sums import add_up

_NEAR_ONE = 1e-30  # a total between this and its inverse needs no rescaling
_STRETCH = 32  # positions that are worked on at once, in cache


def _aligned(*shape: int) -> Floats:
    """Zeros that start where a line of the cache does, so that few vectors straddle two."""
    room = np.zeros(math.prod(shape) + LINE)
    return room[-room.ctypes.data // room.itemsize % LINE :][: math.prod(shape)].reshape(shape)


def _padded(table: Floats, filler: float, least: int = 0) -> Floats:
    """To a multiple of `LANES` columns, with at least so many more."""
    lines, columns = table.shape
    padded = _aligned(lines, math.ceil((columns + least) / LANES) * LANES)
    padded[:, :columns], padded[:, columns:] = table, filler
    return padded


def viterbi(table: Floats, pairs: Floats, automaton: Automaton) -> tuple[Ints, Ints]:
    """What the kernel for many rows gives, to the last tie."""
    labels, sources, targets = automaton.labels, automaton.sources, automaton.targets
    steps = np.full((len(labels), len(labels)), np.inf)
    steps[sources, targets] = pairs[labels[sources], labels[targets]]
    steps = _padded(steps, np.inf)
    picks, came_from = np.zeros(table.shape[:2], np.int32), np.empty((table.shape[1], steps.shape[1]), np.uint16)
    work = _aligned(2, _STRETCH + 1, steps.shape[1])
    found = [_best_path(table[row], steps, automaton, work, came_from, picks[row]) for row in range(len(table))]
    return picks, np.where(found, FOUND, IMPOSSIBLE)


@helper
def _go_on(costs: Floats, steps: Floats, labels: Ints, own: Floats, least: Floats, came_from: Ints) -> None:
    """Along one stretch. The first of `least` is for the position before it, and then for its last."""
    for state, label in enumerate(labels):  # the stretch is in cache, and the longer loop is faster inside
        for t in range(len(costs)):
            own[t, state] = costs[t, label]
    for t in range(len(costs)):
        least_sums(least[t], steps, own[t], least[t + 1], came_from[t])
    for state in range(len(labels)):
        least[0, state] = least[len(costs), state]


@kernel
def _best_path(costs: Floats, steps: Floats, automaton: Automaton, work: Floats, came_from: Ints, path: Ints) -> bool:
    """Returns whether there is a path.

    costs: (positions, labels).
    steps: (states, padded states).
    work: (2, _STRETCH + 1, padded states).
    came_from: (positions, padded states), working space for the best state before each.
    """
    labels, initial, final, _, _ = automaton
    states = len(steps)
    own, least = work[0], work[1]  # each state's cost at a position, and the least cost of a prefix that ends in it
    for state in range(states):
        least[0, state] = costs[0, labels[state]] if initial[state] else np.inf
    for start in range(1, len(costs), _STRETCH):
        _go_on(costs[start : start + _STRETCH], steps, labels, own, least, came_from[start:])

    best, current = np.inf, np.uint64(0)
    for state in range(states):
        if final[state] and least[0, state] < best:
            best, current = least[0, state], np.uint64(state)
    if best == np.inf:
        return False
    for t in range(len(costs) - 1, 0, -1):
        path[t], current = labels[current], np.uint64(came_from[t, current])
    path[0] = labels[current]
    return True


def scaled_log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """The forward algorithm on rescaled probabilities. Returns (rows,), with NaN where underflow could matter."""
    with np.errstate(invalid="ignore"):
        factors = _padded(np.exp(pairs.min() - pairs), 1.0, least=1)
        work = _aligned(3, _STRETCH + 1, factors.shape[1])
        return np.array([_log_weight(row, factors, work) - (len(row) - 1) * pairs.min() for row in table])


@helper
def _fill_emitted(costs: Floats, emitted: Floats) -> None:
    """Starts `emitted` with exp(-costs). Both halves go at once, since one exponential alone leaves the core idle."""
    half = len(costs) // 2
    later_costs, later = costs[half:], emitted[half:]
    for i in range(half):
        emitted[i], later[i] = exp_minus(costs[i]), exp_minus(later_costs[i])
    if len(costs) % 2:
        later[half] = exp_minus(later_costs[half])


@helper
def _sum_on(emitted: Floats, count: int, factors: Floats, weights: Floats, arriving: Floats) -> float:
    """Along one stretch, as `_go_on` does. Returns the logarithm of what the weights were divided by, or NaN.

    `emitted` is flat. A step reads a padded line of it, and what lies past its own position falls on padding.
    """
    labels, width = factors.shape
    result = 0.0
    for t in range(count):
        sums_of_products(weights[t], factors, emitted[t * labels :], weights[t + 1], arriving[t])
        total = arriving[t, labels]
        if not _NEAR_ONE < total < 1 / _NEAR_ONE:
            result += np.log(total) if total > SAFE else np.nan
            for y in range(width):
                weights[t + 1, y] /= total
                arriving[t, y] /= total
    for y in range(labels):
        weights[0, y] = weights[count, y]
    return result


@kernel
def _log_weight(costs: Floats, factors: Floats, work: Floats) -> float:
    """Of all the paths of one row, or NaN.

    factors: (labels, more), padded with ones, so that a step also gives the total before it.
    work: (3, _STRETCH + 1, more).
    """
    labels, width = factors.shape
    flat, emitted = costs.reshape(costs.size), work[0].reshape(-1)
    weights, arriving = work[1], work[2]  # of the prefixes, by their last label: with its emission, and without
    flat_arriving = arriving.reshape(-1)
    for y in range(labels):
        weights[0, y] = exp_minus(flat[y])
    result, unsafe = 0.0, 0
    for start in range(1, len(costs), _STRETCH):
        stretch = flat[start * labels : (start + _STRETCH) * labels]
        count = len(stretch) // labels
        _fill_emitted(stretch, emitted)
        result += _sum_on(emitted, count, factors, weights, arriving)
        for i in range(count * width):
            unsafe += not flat_arriving[i] > SAFE
    total = add_up(weights[0, :labels])
    return result + np.log(total) if total > SAFE and not unsafe else np.nan
