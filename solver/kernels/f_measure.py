"""Expected F on label sets, in time quadratic in the labels. `weight` is beta squared."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.choice import dot
from decispec.solver.kernels.jit import kernel

_NEGLIGIBLE = 1e-40  # a size this improbable adds nothing to any sum, and denormals are slow


@kernel
def _size_chances(p: Floats) -> tuple[Floats, int, int]:
    """The Poisson-binomial distribution of |Y|, and the range of sizes outside which it is negligible."""
    chances, following = np.zeros(len(p) + 2), np.zeros(len(p) + 2)
    chances[0], low, high = 1.0, 0, 0
    for chance in p:
        following[low] = chances[low] * (1 - chance)
        for s in range(low, high):
            following[s + 1] = chances[s + 1] * (1 - chance) + chances[s] * chance
        following[high + 1] = chances[high] * chance
        chances, following = following, chances
        high += chances[high + 1] > _NEGLIGIBLE
        while chances[low] <= _NEGLIGIBLE:
            low += 1
    chances[:low], chances[high + 1 :] = 0.0, 0.0
    return chances, low, high


@kernel
def _joint(chance: float, chances: Floats, low: int, high: int, joint: Floats) -> None:
    """joint[s - low] = P(this label is true and |Y| = s).

    The label is divided back out from the end at which errors shrink: upwards if it is unlikely, else downwards.
    """
    if chance <= 0.5:
        odds, below = chance / (1 - chance), 0.0
        for s in range(low, high + 1):
            joint[s - low] = below
            below = odds * (chances[s] - below)
    else:
        odds, above = (1 - chance) / chance, 0.0
        for s in range(high, low - 1, -1):
            joint[s - low] = above = chances[s] - odds * above
        if low == 0:
            joint[0] = 0.0


@kernel
def _shares(size: int, weight: float, true_sizes: Floats, shares: Floats) -> None:
    for i in range(len(true_sizes)):
        shares[i] = (1 + weight) / (max(size, 1) + weight * true_sizes[i])


@kernel
def best_independent(marginals: Floats, weight: float) -> Floats:
    """The greatest expected F at each size. Under independence the likeliest labels reach it."""
    rows, labels = marginals.shape
    best = np.zeros((rows, labels + 1))
    for row in range(rows):
        chances, low, high = _size_chances(marginals[row])
        sizes = np.arange(low, high + 1) * 1.0
        joint, taken, shares = np.empty(len(sizes)), np.zeros(len(sizes)), np.empty(len(sizes))
        for k, chance in enumerate(np.sort(marginals[row])[::-1]):
            _joint(chance, chances, low, high, joint)
            taken += joint
            _shares(k + 1, weight, sizes, shares)
            best[row, k + 1] = dot(taken, shares)
    return best


@kernel
def worth_independent(marginals: Floats, weight: float, set_sizes: Ints) -> Floats:
    worth = np.empty(marginals.shape)
    for row in range(len(marginals)):
        chances, low, high = _size_chances(marginals[row])
        joint, shares = np.empty(high - low + 1), np.empty(high - low + 1)
        _shares(set_sizes[row], weight, np.arange(low, high + 1) * 1.0, shares)
        for label, chance in enumerate(marginals[row]):
            _joint(chance, chances, low, high, joint)
            worth[row, label] = dot(joint, shares)
    return worth


@kernel
def _by_size(draws: Floats) -> tuple[Floats, Floats]:
    """The distinct sizes of one row's draws, and P(label is true and |Y| = size) for each."""
    counts = draws.sum(axis=1)
    sizes = np.unique(counts)
    joint = np.zeros((draws.shape[1], len(sizes)))
    for draw in range(len(draws)):
        at = np.searchsorted(sizes, counts[draw])
        for label in range(draws.shape[1]):
            joint[label, at] += draws[draw, label]
    return sizes, joint / len(draws)


@kernel
def _worth(size: int, weight: float, sizes: Floats, joint: Floats) -> Floats:
    shares, worth = np.empty(len(sizes)), np.empty(len(joint))
    _shares(size, weight, sizes, shares)
    for label in range(len(joint)):
        worth[label] = dot(joint[label], shares)
    return worth


@kernel
def best_sampled(draws: Floats, weight: float) -> Floats:
    rows, _, labels = draws.shape
    best = np.zeros((rows, labels + 1))
    for row in range(rows):
        sizes, joint = _by_size(draws[row])
        for k in range(1, labels + 1):
            best[row, k] = np.sort(_worth(k, weight, sizes, joint))[labels - k :].sum()
    return best


@kernel
def worth_sampled(draws: Floats, weight: float, set_sizes: Ints) -> Floats:
    worth = np.empty((len(draws), draws.shape[2]))
    for row in range(len(draws)):
        sizes, joint = _by_size(draws[row])
        worth[row] = _worth(set_sizes[row], weight, sizes, joint)
    return worth
