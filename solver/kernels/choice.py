"""The Bayes action: the one of least risk under a loss matrix. Ties go to the first action, or with `last` the last."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import inline, kernel
from decispec.solver.kernels.numbers import exp_minus, greatest, lesser
from decispec.solver.kernels.records import TIE, Pruning
from decispec.solver.kernels.sums import add_up, dot

_LEAST_SCOPE = 1e-2  # under less mass than this, a node's lead could be within the tolerance for ties


@inline
def highest_tie(least: float) -> float:
    """The greatest risk that counts as equal to the least."""
    return least + TIE * abs(least)


@kernel
def settle(actions: Ints, risks: Floats, count: int, last: bool) -> int:
    """Which of the first `count` candidates wins, under the rule for ties. Both arrays are (at least `count`,)."""
    least = np.inf
    for i in range(count):
        least = lesser(risks[i], least)
    limit, winner = highest_tie(least), -1
    for i in range(count):
        if risks[i] <= limit and (winner < 0 or (actions[i] > actions[winner]) == last):
            winner = i
    return winner


@kernel
def fill_weights(scores: Floats, is_log: bool, weights: Floats) -> None:
    """One row's probabilities up to a factor, with none above about 1. Both arrays are (labels,)."""
    if not is_log:
        for y in range(len(scores)):
            weights[y] = scores[y] if scores[y] > 0 else 0.0
        return
    top = greatest(scores)
    for y in range(len(scores)):
        weights[y] = exp_minus(top - scores[y])


@kernel
def decide_likeliest(scores: Floats, is_log: bool, label_of: Ints, last: bool) -> tuple[Ints, Floats]:
    """Under zero-one loss. `scores` is (rows, labels), and `label_of` has the label of each action."""
    rows, actions = len(scores), len(label_of)
    picks = np.empty(rows, np.int32)
    least_risks = np.empty(rows)
    weights, own = np.empty(scores.shape[1]), np.empty(actions)
    for row in range(rows):
        fill_weights(scores[row], is_log, weights)
        for a in range(actions):
            own[a] = weights[label_of[a]]
        total = add_up(weights)
        limit, pick = highest_tie(total - greatest(own)), 0
        for step in range(actions):
            pick = actions - 1 - step if last else step
            if total - own[pick] <= limit:
                break
        picks[row], least_risks[row] = pick, (total - own[pick]) / total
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
