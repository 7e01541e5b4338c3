"""One long sequence. It has no other rows to go beside, so its states go side by side in vector registers."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.forward import SAFE
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.numbers import exp_minus, lesser
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Automaton
from decispec.solver.kernels.sums import LANES, least_sums, sums_of_products

_NEAR_ONE = 1e-30  # a total between this and its inverse needs no rescaling
_STRETCH = 256  # positions that are worked on at once, in cache


def _padded(table: Floats, filler: float) -> Floats:
    """With whole vectors in each line."""
    return np.pad(table, ((0, 0), (0, -table.shape[1] % LANES)), constant_values=filler)


def viterbi(table: Floats, pairs: Floats, automaton: Automaton) -> tuple[Ints, Ints]:
    """What the kernel for many rows gives, to the last tie."""
    labels, sources, targets = automaton.labels, automaton.sources, automaton.targets
    steps = np.full((len(labels), len(labels)), np.inf)
    steps[sources, targets] = pairs[labels[sources], labels[targets]]
    picks = np.zeros(table.shape[:2], np.int32)
    steps = _padded(steps, np.inf)
    found = [_best_path(table[row], steps, automaton, picks[row]) for row in range(len(table))]
    return picks, np.where(found, FOUND, IMPOSSIBLE)


@kernel
def _fill_stretch(costs: Floats, steps: Floats, labels: Ints, entry: Floats, trellis: Floats) -> None:
    """The least cost of a prefix that ends in each state, at each position; and then that of entering the next."""
    states = np.uint64(len(labels))
    for state in range(states):
        trellis[state] = entry[state]
    for t in range(np.uint64(len(costs))):
        for state in range(states):
            trellis[t * states + state] += costs[t, labels[state]]
        least_sums(trellis, t * states, steps, trellis, t * states + states)


@kernel
def _best_path(costs: Floats, steps: Floats, automaton: Automaton, path: Ints) -> bool:
    """Only the entry to each stretch is kept. Working one out again takes less time than memory for all would.

    costs: (positions, labels).
    steps: (states, padded states).
    Returns whether there is a path.
    """
    labels, initial, final, _, _ = automaton
    states, stretches = len(labels), -(-len(costs) // _STRETCH)
    entries, trellis = np.empty((stretches, states)), np.empty(_STRETCH * states + steps.shape[1])
    onward = np.empty((states + 1, states))  # the cost of going on to each state, and last that of ending
    for state in range(states):
        entries[0, state] = 0.0 if initial[state] else np.inf
        onward[states, state] = 0.0 if final[state] else np.inf
        for following in range(states):
            onward[following, state] = steps[state, following]
    for i in range(stretches - 1):
        _fill_stretch(costs[i * _STRETCH : (i + 1) * _STRETCH], steps, labels, entries[i], trellis)
        for state in range(states):
            entries[i + 1, state] = trellis[_STRETCH * states + state]

    current = np.uint64(states)
    for i in range(stretches - 1, -1, -1):
        stretch = costs[i * _STRETCH : (i + 1) * _STRETCH]
        _fill_stretch(stretch, steps, labels, entries[i], trellis)
        for t in range(len(stretch) - 1, -1, -1):
            least, source, here = np.inf, current, np.uint64(t * states)
            for state in range(np.uint64(states)):
                total = trellis[here + state] + onward[current, state]
                source = np.uint64(state) if total < least else source
                least = lesser(total, least)
            if least == np.inf:
                return False
            path[i * _STRETCH + t], current = labels[source], source
    return True


def scaled_log_normalisers(table: Floats, pairs: Floats) -> Floats:
    """The forward algorithm on rescaled probabilities. Returns (rows,), with NaN where underflow could matter."""
    with np.errstate(invalid="ignore"):
        factors = _padded(np.exp(pairs.min() - pairs), 0.0)
        return np.array([_log_weight(row, factors) - (len(row) - 1) * pairs.min() for row in table])


@kernel
def _log_weight(costs: Floats, factors: Floats) -> float:
    labels, flat = np.uint64(costs.shape[1]), costs.reshape(costs.size)
    alpha, sums, emitted = np.empty(labels), np.ones(factors.shape[1]), np.empty(_STRETCH * costs.shape[1])
    result, weakest = 0.0, np.ones(labels)
    for start in range(0, len(costs), _STRETCH):
        stretch = flat[start * costs.shape[1] :][: len(emitted)]
        for i in range(len(stretch)):
            emitted[i] = exp_minus(stretch[i])
        for t in range(min(_STRETCH, len(costs) - start)):
            total = 0.0
            for y in range(labels):
                weakest[y] = lesser(sums[y], weakest[y])
                alpha[y] = sums[y] * emitted[np.uint64(t) * labels + y]
                total += alpha[y]
            if not total > SAFE:
                return np.nan
            if not _NEAR_ONE < total < 1 / _NEAR_ONE or start + t == len(costs) - 1:
                result += np.log(total)
                for y in range(labels):
                    alpha[y] /= total
            sums_of_products(alpha, np.uint64(0), factors, sums, np.uint64(0))
    for y in range(labels):
        result = result if weakest[y] > SAFE else np.nan
    return result
