"""The action of least risk under a loss matrix."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import fusing_kernel, inline, kernel, summing_kernel
from decispec.solver.kernels.records import TIE, Pruning

LANES = 128
_STRIDE = LANES + 8  # rows of a power of two in length would share cache sets


@inline
def lesser(a: float, b: float) -> float:
    """Unlike `min`, this becomes one vector instruction."""
    return a if a < b else b


@inline
def highest_tie(least: float) -> float:
    return least + TIE * abs(least)


@fusing_kernel
def decide_small(scores: Floats, matrix: Floats, last: bool, high: float, slack: float) -> tuple[Ints, Floats, bool]:
    """Also tells whether every score is in [0, high] and every sum within `slack` of 1.

    Rows are transposed in blocks, so that each inner loop runs over rows and is vectorised.
    """
    (rows, labels), actions = scores.shape, len(matrix)
    picks, least_risks = np.empty(rows, np.int32), np.empty(rows)
    block, risks = np.zeros((labels + 4, _STRIDE)), np.empty((actions, _STRIDE))
    sums, least, chosen, pick = np.empty(LANES), np.empty(LANES), np.empty(LANES), np.empty(LANES)
    flat, faults, top = scores.reshape(rows * labels), 0, np.uint64(0)
    for start in range(0, rows, LANES):
        count = min(LANES, rows - start)
        part = flat[start * labels : (start + count) * labels]
        for r in range(count):
            total, at = 0.0, np.uint64(r * labels)
            for y in range(labels):
                block[y, r] = value = part[at + np.uint64(y)]
                total += value
                top = max(top, np.float64(value).view(np.uint64))  # as bits, NaN and negatives are above any score
            sums[r], least[r] = total, np.inf
        for a in range(actions):
            for r in range(count):
                risks[a, r] = 0.0
            for y in range(0, labels, 5):  # the block ends in rows of zeros
                c0, c1, c2 = matrix[a, y], matrix[a, min(y + 1, labels - 1)], matrix[a, min(y + 2, labels - 1)]
                c3, c4 = matrix[a, min(y + 3, labels - 1)], matrix[a, min(y + 4, labels - 1)]
                for r in range(count):
                    risk = risks[a, r] + c0 * block[y, r] + c1 * block[y + 1, r] + c2 * block[y + 2, r]
                    risks[a, r] = risk + c3 * block[y + 3, r] + c4 * block[y + 4, r]
            for r in range(count):
                least[r] = lesser(risks[a, r], least[r])
        for r in range(count):
            least[r], pick[r] = highest_tie(least[r]), np.inf
        for a in range(actions):
            rank = float(actions - 1 - a if last else a)
            for r in range(count):
                pick[r] = lesser(np.inf if risks[a, r] > least[r] else rank, pick[r])
        out_picks, out_risks = picks[start : start + count], least_risks[start : start + count]
        for r in range(count):
            out_picks[r] = actions - 1 - np.int32(pick[r]) if last else np.int32(pick[r])
        for r in range(count):
            chosen[r] = risks[np.uint32(out_picks[r]), r]
        for r in range(count):
            faults += not abs(sums[r] - 1) <= slack
            out_risks[r] = chosen[r] / sums[r]
    return picks, least_risks, faults == 0 and bool(top <= np.float64(high).view(np.uint64))


@summing_kernel
def dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@summing_kernel
def add_up(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def settle(actions: Ints, risks: Floats, count: int, last: bool) -> int:
    """Which of `count` candidates wins, under the rule for ties."""
    least, winner = risks[:count].min(), -1
    for i in range(count):
        if risks[i] <= highest_tie(least) and (winner < 0 or (actions[i] > actions[winner]) == last):
            winner = i
    return winner


@kernel
def decide_large(
    weights: Floats, rough: Floats, matrix: Floats, cells: tuple[float, bool], last: bool
) -> tuple[Ints, Floats]:
    """`rough` comes from BLAS. The actions near its minimum are rescored, the same way in any batch."""
    rows, actions = rough.shape
    picks, least_risks = np.empty(rows, np.int32), np.empty(rows)
    near, risks = np.empty(actions, np.int32), np.empty(actions)
    largest, may_cancel = cells
    for row in range(rows):
        total, least, count = add_up(weights[row]), np.inf, 0
        for a in range(actions):
            if rough[row, a] < least:
                least = rough[row, a]
        limit = least + 1e-9 * (largest * total if may_cancel else least)
        for a in range(actions):
            if rough[row, a] <= limit:
                near[count], risks[count] = a, dot(weights[row], matrix[a])
                count += 1
        winner = settle(near, risks, count, last)
        picks[row], least_risks[row] = near[winner], risks[winner] / total
    return picks, least_risks


@kernel
def decide_pruned(q: Floats, masses: Floats, matrix: Floats, pruning: Pruning, last: bool) -> tuple[Ints, Floats]:
    """Scores only the nodes that lose neither to their parent nor to a child."""
    rows, nodes = masses.shape
    picks, least_risks = np.empty(rows, np.int32), np.empty(rows)
    near, risks, beaten = np.empty(nodes, np.int32), np.empty(nodes), np.empty(nodes, np.bool_)
    for row in range(rows):
        beaten[:] = False
        for node in range(nodes):
            scope = masses[row, pruning.scope[node]]
            if masses[row, node] < pruning.floor[node] * scope:
                beaten[node] |= scope > 1e-2
            elif masses[row, node] > pruning.ceiling[node] * scope:
                beaten[pruning.parent[node]] |= scope > 1e-2
        count = 0
        for node in range(nodes):
            if not beaten[node]:
                near[count], risks[count] = node, dot(q[row], matrix[node])
                count += 1
        winner = settle(near, risks, count, last)
        picks[row], least_risks[row] = near[winner], risks[winner]
    return picks, least_risks
