"""Passes over a hierarchy that know of no loss.

`weights`, (rows, leaves), are leaf probabilities up to a factor. A node's *mass* is the sum over the leaves under it.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import helper, kernel
from decispec.solver.kernels.records import TreeArrays


@helper
def fill_masses(leaves: Floats, tree: TreeArrays, mass: Floats) -> None:
    """From one row's weights, (leaves,), into `mass`, (at least nodes,)."""
    for leaf in range(len(leaves)):
        mass[leaf] = leaves[leaf]
    for node in range(len(leaves), len(tree.parent)):
        mass[np.uint64(node)] = 0.0
    for i in range(len(tree.rising)):
        mass[tree.parent[tree.rising[i]]] += mass[tree.rising[i]]


@kernel
def masses(weights: Floats, tree: TreeArrays) -> Floats:
    """The mass of every node, (rows, nodes)."""
    result = np.empty((len(weights), len(tree.parent)))
    for row in range(len(weights)):
        fill_masses(weights[row], tree, result[row])
    return result


@helper
def _fill_prefix(leaves: Floats, order: Ints, prefix: Floats) -> None:
    """The sum before each rank. It takes two leaves a step, since each step waits for the last."""
    total = 0.0
    for pair in range(len(order) // 2):
        first, second = leaves[order[2 * pair]], leaves[order[2 * pair + 1]]
        prefix[2 * pair + 1] = total + first
        total += first + second
        prefix[2 * pair + 2] = total
    if len(order) % 2:
        prefix[-1] = total + leaves[order[-1]]


@kernel
def member_masses(weights: Floats, tree: TreeArrays, rows: Ints, places: Ints) -> Floats:
    """The probability of chosen nodes in chosen rows, by prefix sums.

    rows: (pairs,), in rising order.
    places: (pairs,), each node's place in the preorder.
    Returns (pairs,).
    """
    result = np.empty(len(rows))
    prefix = np.zeros(weights.shape[1] + 1)
    summed_row = -1
    for i, row in enumerate(rows):
        if row != summed_row:
            summed_row = row
            _fill_prefix(weights[row], tree.leaf_order, prefix)
        start = tree.leaves_before[places[i]]
        stop = tree.leaves_before[tree.after[places[i]]]
        result[i] = (prefix[stop] - prefix[start]) / prefix[-1]
    return result


@kernel
def along_paths(values: Floats, tree: TreeArrays) -> Floats:
    """The sum over each node and its ancestors. `values` and the result are (rows, nodes)."""
    result = values.copy()
    for row in range(len(values)):
        for node in tree.preorder[1:]:
            result[row, node] += result[row, tree.parent[node]]
    return result


@kernel
def are_closed(picks: Ints, tree: TreeArrays) -> Mask:
    """Whether each set of `picks`, (rows, nodes), holds the root and every member's parent. Returns (rows,)."""
    result = np.empty(len(picks), np.bool_)
    for row in range(len(picks)):
        members = picks[row]
        orphans = 0
        for node in range(len(members)):
            orphans |= members[node] & ~members[tree.parent[node]]
        result[row] = members[tree.preorder[0]] != 0 and orphans == 0
    return result
