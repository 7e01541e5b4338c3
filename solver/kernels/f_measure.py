"""Expected F on label sets. `weight` is beta squared, and Y the true set.

At a fixed size k, expected F is linear: label i is worth E[(1 + weight) y_i / (k + weight |Y|)]. That is the general
F-measure maximiser (Dembczynski et al., 2011). Independent labels are summed as in Ye et al. (2012).
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import allocating_helper, helper, kernel
from decispec.solver.kernels.sets import sort_into
from decispec.solver.kernels.sums import add_up, dot

_LANES = 256  # labels that are worked on side by side
_NEGLIGIBLE = 1e-40  # a size this improbable adds nothing to any sum, and denormals are slow


@allocating_helper
def _size_chances(p: Floats) -> tuple[Floats, int, int]:
    """The Poisson-binomial distribution of |Y|, given the marginals p, (labels,).

    Returns P(|Y| = s) as (labels + 2,), and the least and the greatest size that is not negligible. The rest is junk.
    """
    chances = np.zeros(len(p) + 2)
    following = np.zeros(len(p) + 2)
    chances[0] = 1.0
    low = high = 0
    for chance in p:
        following[low] = chances[low] * (1 - chance)
        # Plain indices from 0 let the loop be vectorised.
        fewer, same, filled = chances[low:high], chances[low + 1 :], following[low + 1 :]
        for s in range(len(fewer)):
            filled[s] = same[s] * (1 - chance) + fewer[s] * chance
        following[high + 1] = chances[high] * chance
        chances, following = following, chances
        high += chances[high + 1] > _NEGLIGIBLE
        while chances[low] <= _NEGLIGIBLE:
            low += 1
    return chances, low, high


@allocating_helper
def _sizes_between(low: int, high: int) -> Floats:
    sizes = np.empty(high - low + 1)
    for i in range(len(sizes)):
        sizes[i] = low + i
    return sizes


@helper
def _fill_joint(chance: float, chances: Floats, low: int, high: int, joint: Floats) -> None:
    """joint[s - low] = P(|Y| = s, and the label with this chance is true).

    The label is divided back out from the end at which errors shrink: upwards if it is unlikely, else downwards.

    chances: (labels + 2,), from `_size_chances`.
    joint: (high - low + 1,).
    """
    if chance <= 0.5:
        odds = chance / (1 - chance)
        below = 0.0
        for s in range(low, high + 1):
            joint[s - low] = below
            below = odds * (chances[s] - below)
    else:
        odds = (1 - chance) / chance
        above = 0.0
        for s in range(high, low - 1, -1):
            above = chances[s] - odds * above
            joint[s - low] = above
        if low == 0:
            joint[0] = 0.0


@helper
def _fill_shares(size: int, weight: float, true_sizes: Floats, shares: Floats) -> None:
    """What one true positive adds to the F of a set of this size, at each true size. Both arrays are (sizes,)."""
    for i in range(len(true_sizes)):
        shares[i] = (1 + weight) / (max(size, 1) + weight * true_sizes[i])


@kernel
def best_independent(marginals: Floats, rising: Floats, weight: float) -> Floats:
    """The greatest expected F at each size. Under independence the likeliest labels reach it (Lewis, 1995).

    marginals, rising: (rows, labels), the second with each row sorted.
    Returns (rows, labels + 1), with 0 for the empty set.
    """
    rows, labels = marginals.shape
    best = np.zeros((rows, labels + 1))
    for row in range(rows):
        chances, low, high = _size_chances(marginals[row])
        sizes = _sizes_between(low, high)
        joint = np.empty(len(sizes))
        taken = np.zeros(len(sizes))  # the sum of `joint` over the labels so far
        shares = np.empty(len(sizes))
        for k in range(labels):
            _fill_joint(rising[row, labels - 1 - k], chances, low, high, joint)
            for s in range(len(joint)):
                taken[s] += joint[s]
            _fill_shares(k + 1, weight, sizes, shares)
            best[row, k + 1] = dot(taken, shares)
    return best


@helper
def _fill_worth(p: Floats, chances: Floats, shares: Floats, work: Floats, worth: Floats) -> None:
    """For each label, what `_fill_joint` gives, times `shares` and summed.

    It is the same recurrence with the labels side by side: an unlikely one goes up the sizes while the others go down.

    p, worth: (labels,).
    chances, shares: (sizes,).
    """
    odds, rest = work[0], work[1]
    for i in range(len(p)):
        odds[i], rest[i], worth[i] = min(p[i], 1 - p[i]) / max(p[i], 1 - p[i]), 0.0, 0.0
    for up in range(len(shares)):
        down = len(shares) - 1 - up
        chance_up, share_up, chance_down, share_down = chances[up], shares[up], chances[down], shares[down]
        for i in range(len(p)):
            is_unlikely, carried = p[i] <= 0.5, odds[i] * rest[i]
            left = (chance_up if is_unlikely else chance_down) - carried
            rest[i] = left
            worth[i] += (carried if is_unlikely else left) * (share_up if is_unlikely else share_down)


@kernel
def worth_independent(marginals: Floats, weight: float, set_sizes: Ints) -> Floats:
    """What each label adds to the expected F of a set of the row's size.

    marginals: (rows, labels).
    set_sizes: (rows,).
    Returns (rows, labels).
    """
    worth, work = np.empty(marginals.shape), np.empty((2, _LANES))
    for row in range(len(marginals)):
        chances, low, high = _size_chances(marginals[row])
        sizes = _sizes_between(low, high)
        shares = np.empty(len(sizes))
        _fill_shares(set_sizes[row], weight, sizes, shares)
        if low == 0:  # no label is true at that size
            shares[0] = 0.0
        for start in range(0, marginals.shape[1], _LANES):
            lanes = slice(start, start + _LANES)
            _fill_worth(marginals[row, lanes], chances[low : high + 1], shares, work, worth[row, lanes])
    return worth


@allocating_helper
def _sampled_joint(draws: Floats) -> tuple[Floats, Floats]:
    """From one row's draws, (draws, labels): their distinct sizes, and P(|Y| = size, and the label is true).

    Returns (sizes,) and (labels, sizes).
    """
    labels = draws.shape[1]
    is_drawn = np.zeros(labels + 1)
    for draw in range(len(draws)):
        is_drawn[int(add_up(draws[draw]))] = 1
    sizes, column_of, found = np.empty(labels + 1), np.empty(labels + 1), 0
    for size in range(labels + 1):
        if is_drawn[size]:
            sizes[found], column_of[size] = size, found
            found += 1
    joint = np.zeros((labels, found))
    for draw in range(len(draws)):
        column = int(column_of[int(add_up(draws[draw]))])
        for label in range(labels):
            joint[label, column] += draws[draw, label]
    for label in range(labels):
        for column in range(found):
            joint[label, column] /= len(draws)
    return sizes[:found], joint


@allocating_helper
def _worth(size: int, weight: float, sizes: Floats, joint: Floats) -> Floats:
    """Each label's worth in a set of this size, (labels,), from `sizes`, (sizes,), and `joint`, (labels, sizes)."""
    shares = np.empty(len(sizes))
    _fill_shares(size, weight, sizes, shares)
    worth = np.empty(len(joint))
    for label in range(len(joint)):
        worth[label] = dot(joint[label], shares)
    return worth


@kernel
def best_sampled(draws: Floats, weight: float) -> Floats:
    """The greatest expected F at each size.

    draws: (rows, draws, labels), of 0 and 1.
    Returns (rows, labels + 1), with 0 for the empty set.
    """
    rows, _, labels = draws.shape
    order = np.empty(labels, np.uint32)
    best = np.zeros((rows, labels + 1))
    for row in range(rows):
        sizes, joint = _sampled_joint(draws[row])
        for k in range(1, labels + 1):
            worth = _worth(k, weight, sizes, joint)
            sort_into(order, worth, labels)
            for rank in range(labels - k, labels):
                best[row, k] += worth[order[rank]]
    return best


@kernel
def worth_sampled(draws: Floats, weight: float, set_sizes: Ints) -> Floats:
    """What each label adds to the expected F of a set of the row's size.

    draws: (rows, draws, labels), of 0 and 1.
    set_sizes: (rows,).
    Returns (rows, labels).
    """
    worth = np.empty((len(draws), draws.shape[2]))
    for row in range(len(draws)):
        sizes, joint = _sampled_joint(draws[row])
        for label, own in enumerate(_worth(set_sizes[row], weight, sizes, joint)):
            worth[row, label] = own
    return worth
