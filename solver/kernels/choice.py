"""The Bayes action: the one of least risk under a loss matrix. Ties go to the first action, or with `last` the last."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import fusing_kernel, inline, kernel, summing_kernel
from decispec.solver.kernels.records import TIE, Pruning

LANES = 128  # rows that are worked on side by side
_STRIDE = LANES + 8  # rows of a power of two in length would share cache sets
_BLAS_ERROR = 1e-9  # relative; far above what any order of summation gives
_LEAST_SCOPE = 1e-2  # under less mass than this, a node's lead could be within the tolerance for ties


@inline
def lesser(a: float, b: float) -> float:
    """Unlike `min`, this becomes one vector instruction."""
    return a if a < b else b


@inline
def highest_tie(least: float) -> float:
    """The greatest risk that counts as equal to the least."""
    return least + TIE * abs(least)


@fusing_kernel
def decide_small(
    scores: Floats, matrix: Floats, last: bool, high: float, slack: float, charges: Floats | None
) -> tuple[Ints, Floats, bool]:
    """Decide and screen in one pass. Rows are transposed in blocks, so that inner loops run over rows.

    scores: (rows, labels), probabilities up to a factor.
    matrix: (actions, labels).
    charges: (actions, rows) or (actions, 1), which are added to the risks for the choice alone.
    Returns actions (rows,), their risks (rows,), and whether all scores lie in [0, high] and sum to 1 within `slack`.
    """
    rows, labels = scores.shape
    actions = len(matrix)
    picks = np.empty(rows, np.int32)
    least_risks = np.empty(rows)
    block = np.zeros((labels + 4, _STRIDE))  # ends in zeros, since labels are taken five at a time
    risks = np.empty((actions, _STRIDE))
    criteria = risks if charges is None else np.empty((actions, _STRIDE))
    sums = np.empty(LANES)
    least = np.empty(LANES)
    picked_risk = np.empty(LANES)
    best_rank = np.empty(LANES)  # in the order for ties; a float, to share vector instructions with the risks
    flat = scores.reshape(rows * labels)
    bad_sums = 0
    top_bits = np.uint64(0)  # as bits, NaN and negative numbers are above any score
    for start in range(0, rows, LANES):
        count = min(LANES, rows - start)
        part = flat[start * labels : (start + count) * labels]
        for r in range(count):
            total = 0.0
            offset = np.uint64(r * labels)
            for y in range(labels):
                value = part[offset + np.uint64(y)]
                block[y, r] = value
                total += value
                top_bits = max(top_bits, np.float64(value).view(np.uint64))
            sums[r] = total
            least[r] = np.inf

        for a in range(actions):
            for r in range(count):
                risks[a, r] = 0.0
            for y in range(0, labels, 5):
                c0 = matrix[a, y]
                c1 = matrix[a, min(y + 1, labels - 1)]
                c2 = matrix[a, min(y + 2, labels - 1)]
                c3 = matrix[a, min(y + 3, labels - 1)]
                c4 = matrix[a, min(y + 4, labels - 1)]
                for r in range(count):
                    risk = risks[a, r] + c0 * block[y, r] + c1 * block[y + 1, r] + c2 * block[y + 2, r]
                    risks[a, r] = risk + c3 * block[y + 3, r] + c4 * block[y + 4, r]
            if charges is not None and charges.shape[1] == 1:
                charge = charges[a, 0]
                for r in range(count):
                    criteria[a, r] = risks[a, r] + charge * sums[r]
            elif charges is not None:
                own = charges[a, start : start + count]
                for r in range(count):
                    criteria[a, r] = risks[a, r] + own[r] * sums[r]
            for r in range(count):
                least[r] = lesser(criteria[a, r], least[r])

        for r in range(count):
            least[r] = highest_tie(least[r])
            best_rank[r] = np.inf
        for a in range(actions):
            rank = float(actions - 1 - a if last else a)
            for r in range(count):
                rank_if_tied = np.inf if criteria[a, r] > least[r] else rank
                best_rank[r] = lesser(rank_if_tied, best_rank[r])

        out_picks = picks[start : start + count]
        out_risks = least_risks[start : start + count]
        for r in range(count):
            out_picks[r] = actions - 1 - np.int32(best_rank[r]) if last else np.int32(best_rank[r])
        for r in range(count):
            picked_risk[r] = risks[np.uint32(out_picks[r]), r]
        for r in range(count):
            bad_sums += not abs(sums[r] - 1) <= slack
            out_risks[r] = picked_risk[r] / sums[r]
    is_in_range = bool(top_bits <= np.float64(high).view(np.uint64))
    return picks, least_risks, bad_sums == 0 and is_in_range


@summing_kernel
def dot(a: Floats, b: Floats) -> float:
    """The inner product of two vectors, (n,) each."""
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@summing_kernel
def add_up(values: Floats) -> float:
    """The sum of a vector, (n,)."""
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def settle(actions: Ints, risks: Floats, count: int, last: bool) -> int:
    """Which of the first `count` candidates wins, under the rule for ties. Both arrays are (at least `count`,)."""
    limit = highest_tie(risks[:count].min())
    winner = -1
    for i in range(count):
        if risks[i] <= limit and (winner < 0 or (actions[i] > actions[winner]) == last):
            winner = i
    return winner


@kernel
def decide_large(
    weights: Floats, rough: Floats, matrix: Floats, cells: tuple[float, bool], last: bool
) -> tuple[Ints, Floats]:
    """Rescore the actions near the minimum of a BLAS product, the same way in any batch.

    weights: (rows, labels), probabilities up to a factor.
    rough: (rows, actions), `weights @ matrix.T`.
    matrix: (actions, labels).
    cells: the largest size of a cell of the matrix, and whether any is negative.
    Returns actions (rows,) and their risks (rows,).
    """
    rows, actions = rough.shape
    largest, may_cancel = cells
    picks = np.empty(rows, np.int32)
    least_risks = np.empty(rows)
    candidates = np.empty(actions, np.int32)
    risks = np.empty(actions)
    for row in range(rows):
        total = add_up(weights[row])
        least = np.inf
        for a in range(actions):
            if rough[row, a] < least:
                least = rough[row, a]
        limit = least + _BLAS_ERROR * (largest * total if may_cancel else least)
        count = 0
        for a in range(actions):
            if rough[row, a] <= limit:
                candidates[count] = a
                risks[count] = dot(weights[row], matrix[a])
                count += 1
        winner = settle(candidates, risks, count, last)
        picks[row] = candidates[winner]
        least_risks[row] = risks[winner] / total
    return picks, least_risks


@kernel
def decide_pruned(q: Floats, masses: Floats, matrix: Floats, pruning: Pruning, last: bool) -> tuple[Ints, Floats]:
    """Score only the nodes of a hierarchy that lose neither to their parent nor to a child (Plaud et al., 2025).

    q: (rows, leaves), probabilities.
    masses: (rows, nodes), the probability under each node.
    matrix: (nodes, leaves).
    Returns nodes (rows,) and their risks (rows,).
    """
    rows, nodes = masses.shape
    picks = np.empty(rows, np.int32)
    least_risks = np.empty(rows)
    candidates = np.empty(nodes, np.int32)
    risks = np.empty(nodes)
    beaten = np.empty(nodes, np.bool_)
    for row in range(rows):
        beaten[:] = False
        for node in range(nodes):
            scope = masses[row, pruning.scope[node]]
            if masses[row, node] < pruning.floor[node] * scope:
                beaten[node] |= scope > _LEAST_SCOPE
            elif masses[row, node] > pruning.ceiling[node] * scope:
                beaten[pruning.parent[node]] |= scope > _LEAST_SCOPE
        count = 0
        for node in range(nodes):
            if not beaten[node]:
                candidates[count] = node
                risks[count] = dot(q[row], matrix[node])
                count += 1
        winner = settle(candidates, risks, count, last)
        picks[row] = candidates[winner]
        least_risks[row] = risks[winner]
    return picks, least_risks
