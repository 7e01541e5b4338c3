"""One long sequence. It has no other rows to go beside, so its states go side by side in vector registers."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.chain_steps import least_sums, sums_of_products
from decispec.solver.kernels.forward import SAFE
from decispec.solver.kernels.jit import helper, kernel
from decispec.solver.kernels.numbers import exp_minus
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Automaton
from decispec.solver.kernels.sums import LANES, add_up

_NEAR_ONE = 1e-30  # a total between this and its inverse needs no rescaling
_STRETCH = 32  # positions that are worked on at once, in cache


def _padded(table: Floats, filler: float, least: int = 0) -> Floats:
    """With whole vectors in each line, and at least so many columns more."""
    return np.pad(table, ((0, 0), (0, least + -(table.shape[1] + least) % LANES)), constant_values=filler)


def viterbi(table: Floats, pairs: Floats, automaton: Automaton) -> tuple[Ints, Ints]:
    """What the kernel for many rows gives, to the last tie."""
    labels, sources, targets = automaton.labels, automaton.sources, automaton.targets
    steps = np.full((len(labels), len(labels)), np.inf)
    steps[sources, targets] = pairs[labels[sources], labels[targets]]
    steps = _padded(steps, np.inf)
    picks, came_from = np.zeros(table.shape[:2], np.int32), np.empty((table.shape[1], steps.shape[1]), np.uint16)
    found = [_best_path(table[row], steps, automaton, came_from, picks[row]) for row in range(len(table))]
    return picks, np.where(found, FOUND, IMPOSSIBLE)


@helper
def _go_on(costs: Floats, steps: Floats, labels: Ints, own: Floats, trellis: Floats, came_from: Ints) -> None:
    """Along one stretch. The first of `trellis` is for the position before it, and then for its last."""
    for t in range(len(costs)):
        for state in range(len(labels)):
            own[t, state] = costs[t, labels[state]]
    for t in range(len(costs)):
        least_sums(trellis[t, 0], steps, own[t], trellis[t + 1])
        for state in range(steps.shape[1]):
            came_from[t, state] = np.int32(trellis[t + 1, 1, state])
    for state in range(len(labels)):
        trellis[0, 0, state] = trellis[len(costs), 0, state]


@kernel
def _best_path(costs: Floats, steps: Floats, automaton: Automaton, came_from: Ints, path: Ints) -> bool:
    """Returns whether there is a path.

    costs: (positions, labels).
    steps: (states, padded states).
    came_from: (positions, padded states), working space for the best state before each.
    """
    labels, initial, final, _, _ = automaton
    states, width = steps.shape
    own = np.zeros((_STRETCH, width))  # each state's cost at a position
    trellis = np.empty((_STRETCH + 1, 2, width))  # the least cost of a prefix that ends in it, and the state before
    for state in range(states):
        trellis[0, 0, state] = costs[0, labels[state]] if initial[state] else np.inf
    for start in range(1, len(costs), _STRETCH):
        _go_on(costs[start : start + _STRETCH], steps, labels, own, trellis, came_from[start:])

    least, current = np.inf, np.uint64(0)
    for state in range(states):
        if final[state] and trellis[0, 0, state] < least:
            least, current = trellis[0, 0, state], np.uint64(state)
    if least == np.inf:
        return False
    for t in range(len(costs) - 1, 0, -1):
        path[t], current = labels[current], np.uint64(came_from[t, current])
    path[0] = labels[current]
    return True


def scaled_log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """The forward algorithm on rescaled probabilities. Returns (rows,), with NaN where underflow could matter."""
    with np.errstate(invalid="ignore"):
        factors = _padded(np.exp(pairs.min() - pairs), 1.0, least=1)
        return np.array([_log_weight(row, factors) - (len(row) - 1) * pairs.min() for row in table])


@helper
def _sum_on(emitted: Floats, count: int, factors: Floats, trellis: Floats) -> float:
    """Along one stretch, as `_go_on` does. Returns the logarithm of what the weights were divided by, or NaN.

    `emitted` is flat. A step reads a whole vector of it, and what lies past its own position falls on padding.
    """
    labels, width = factors.shape
    result, unsafe = 0.0, 0
    for t in range(count):
        sums_of_products(trellis[t, 0], factors, emitted[t * labels :], trellis[t + 1])
        total = trellis[t + 1, 1, labels]
        if not _NEAR_ONE < total < 1 / _NEAR_ONE:
            result += np.log(total) if total > SAFE else np.nan
            for y in range(width):
                trellis[t + 1, 0, y] /= total
                trellis[t + 1, 1, y] /= total
        for y in range(width):
            unsafe += not trellis[t + 1, 1, y] > SAFE
    for y in range(labels):
        trellis[0, 0, y] = trellis[count, 0, y]
    return np.nan if unsafe else result


@kernel
def _log_weight(costs: Floats, factors: Floats) -> float:
    """`factors` is (labels, more), and is padded with ones, so that a step also gives the total before it."""
    labels, width = factors.shape
    flat, emitted = costs.reshape(costs.size), np.zeros(_STRETCH * labels + width)
    trellis = np.empty((_STRETCH + 1, 2, width))  # the prefixes' weight by last label: with its emission, and without
    for y in range(labels):
        trellis[0, 0, y] = exp_minus(flat[y])
    result = 0.0
    for start in range(1, len(costs), _STRETCH):
        stretch = flat[start * labels : (start + _STRETCH) * labels]
        for i in range(len(stretch)):
            emitted[i] = exp_minus(stretch[i])
        result += _sum_on(emitted, len(stretch) // labels, factors, trellis)
    total = add_up(trellis[0, 0, :labels])
    return result + np.log(total) if total > SAFE else np.nan
