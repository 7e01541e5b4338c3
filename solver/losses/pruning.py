"""Which nodes of a hierarchy can be passed over under a user's loss matrix."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.kernels.records import Pruning
from decispec.solver.outputs.hierarchy.nodes import Nodes

_MARGIN = 1e-6  # a node is passed over only if it clearly loses, so that ties are kept


def pruning_of(nodes: Nodes, matrix: Floats) -> Pruning | None:
    """Test each step from a parent to its child. None if too few pass for pruning to beat the dense product.

    `matrix` is (nodes, leaves). The thresholds are those of Plaud et al. (2025).
    """
    arrays, root = nodes.arrays, nodes.tree.root
    ordered = matrix[:, arrays.leaf_order]
    scope, branch = np.full(nodes.count, root), slice(0, 0)
    floor, ceiling = np.zeros(nodes.count), np.full(nodes.count, np.inf)
    top = root
    for place, node in enumerate(nodes.tree.preorder[1:], 1):
        under = slice(int(arrays.leaves_before[place]), int(arrays.leaves_before[arrays.after[place]]))
        if nodes.parent[node] == root:
            top, branch = node, under
        gains = ordered[nodes.parent[node]] - ordered[node]
        within = slice(0, nodes.leaves)
        if node != top and not gains[: branch.start].any() and not gains[branch.stop :].any():
            scope[node], within = top, branch
        losses = -np.concatenate([gains[within.start : under.start], gains[under.stop : within.stop]])
        if len(losses) and losses.min() > 0:
            floor[node] = losses.min() / (losses.min() + max(gains[under].max(), 0)) * (1 - _MARGIN)
        if len(losses) and gains[under].min() > 0:
            worst = max(losses.max(), 0)
            ceiling[node] = worst / (worst + gains[under].min()) + _MARGIN
    # A step that changes the risk by less than the tolerance for ties must not be decided here.
    steps = np.abs(matrix - matrix[nodes.parent])
    faint = np.where(steps > 0, steps, np.inf).min(1) < 1e-3 * np.abs(matrix).max()
    floor[faint], ceiling[faint] = 0, np.inf
    return Pruning(nodes.parent, scope, floor, ceiling) if (floor > 0).mean() > 0.8 else None
