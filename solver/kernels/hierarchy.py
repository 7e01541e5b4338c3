"""Sums over a hierarchy, and the best node or node set under hF. `weights` are leaf probabilities up to a factor.

At a fixed size u, node n is worth the sum over the leaves l under it of p(l) / (u + b^2 |Y_l|). One pass gives
that for all nodes, and bounds it for every other size, so that few sizes need a pass of their own.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.choice import add_up, dot, settle
from decispec.solver.kernels.jit import helper, inline, kernel
from decispec.solver.kernels.records import Ratio, TreeArrays
from decispec.solver.kernels.sets import sort_into

signed: Any = np.int64  # to numba, `int` would leave an unsigned index unsigned
_NEAR = 1 - 1e-9  # a bound this near the best is looked into, so that ties are seen


@helper
def _fill_masses(leaves: Floats, tree: TreeArrays, mass: Floats) -> None:
    for leaf in range(len(leaves)):
        mass[leaf] = leaves[leaf]
    for i in range(len(tree.inner) - 1, -1, -1):
        total = 0.0
        for at in range(tree.child_starts[i], tree.child_starts[i + 1]):
            total += mass[tree.children[at]]
        mass[tree.inner[i]] = total


@kernel
def masses(weights: Floats, tree: TreeArrays) -> Floats:
    result = np.empty((len(weights), len(tree.parent)))
    for row in range(len(weights)):
        _fill_masses(weights[row], tree, result[row])
    return result


@kernel
def member_masses(weights: Floats, tree: TreeArrays, rows: Ints, places: Ints) -> Floats:
    """For pairs of a row, in rising order, and a node's place in the preorder."""
    result, running, current = np.empty(len(rows)), np.zeros(weights.shape[1] + 1), -1
    for i, row in enumerate(rows):
        if row != current:
            current, total = row, 0.0
            for at in range(len(tree.leaf_order)):
                total += weights[row, tree.leaf_order[at]]
                running[at + 1] = total
        first, last = tree.leaves_before[places[i]], tree.leaves_before[tree.after[places[i]]]
        result[i] = (running[last] - running[first]) / running[-1]
    return result


@kernel
def along_paths(values: Floats, tree: TreeArrays) -> Floats:
    result = values.copy()
    for row in range(len(values)):
        for node in tree.preorder[1:]:
            result[row, node] += result[row, tree.parent[node]]
    return result


@kernel
def are_closed(picks: Ints, tree: TreeArrays) -> Mask:
    result = np.empty(len(picks), np.bool_)
    for row in range(len(picks)):
        members, orphans = picks[row], 0
        for node in range(len(members)):
            orphans |= members[node] & ~members[tree.parent[node]]
        result[row] = members[tree.preorder[0]] != 0 and orphans == 0
    return result


@kernel
def set_scores(weights: Floats, tree: TreeArrays, ratio: Ratio, picks: Ints) -> Floats:
    """Expected hF by its definition, for sets that are closed under ancestors."""
    result, shared = np.empty(len(picks)), np.empty(len(tree.parent), np.int32)
    overlaps, counts = np.empty(weights.shape[1]), np.empty(weights.shape[1], np.int32)
    for row in range(len(picks)):
        members, size = picks[row], np.int32(ratio.root - 1)
        for node in range(len(members)):
            size = np.int32(size + members[node])
        shared[tree.preorder[0]] = ratio.root
        for i in range(1, len(tree.inner)):
            shared[tree.inner[i]] = shared[tree.parent[tree.inner[i]]] + members[tree.inner[i]]
        for leaf in range(len(overlaps)):
            counts[leaf] = shared[tree.parent[leaf]]
        for leaf in range(len(overlaps)):
            overlaps[leaf] = np.int32(counts[leaf] + members[leaf]) / (size + ratio.sizes[leaf])
        result[row] = min((1 + ratio.weight) * dot(weights[row], overlaps) / add_up(weights[row]), 1.0)
    return result


class _Work(NamedTuple):
    """The nodes that are kept, in preorder, and the leaves pooled by their lowest kept ancestor and their depth."""

    mass: Floats
    node: Ints
    above: Ints
    slot: Ints
    pool_owner: Ints
    pool_size: Floats
    pool_mass: Floats
    by_depth: Floats
    worth: Floats
    upper: Floats


@kernel
def _workspace(tree: TreeArrays) -> _Work:
    n = len(tree.parent) + 1
    ints, floats = np.zeros((4, n), np.uint32), np.zeros((6, n))
    return _Work(floats[0], ints[0], ints[1], ints[2], ints[3], floats[1], floats[2], floats[3], floats[4], floats[5])


@helper
def _heavy_path_score(tree: TreeArrays, ratio: Ratio, mass: Floats, farthest: float, most: int) -> tuple[float, int]:
    """A score that some path of at most `most` nodes is sure to reach, and that path's counted size."""
    place, size, shared = 0, ratio.root, mass[tree.preorder[0]] * ratio.root
    best, best_size = shared / (size + farthest), size
    for _ in range(most - 1):
        child, end, heaviest = place + 1, signed(tree.after[place]), -1.0
        if child == end:
            break
        while child < end:
            if mass[tree.preorder[child]] > heaviest:
                place, heaviest = child, mass[tree.preorder[child]]
            child = signed(tree.after[child])
        size, shared = size + 1, shared + heaviest
        if shared / (size + farthest) > best:
            best, best_size = shared / (size + farthest), size
    return (1 + ratio.weight) * best, best_size


@inline
def _pool(owner: Any, depth: Any, mass: float, ratio: Ratio, pools: int, work: _Work) -> int:
    work.pool_owner[pools], work.pool_mass[pools] = owner, mass
    work.pool_size[pools] = ratio.weight * (depth + ratio.root)
    return pools + (mass > 0)


@helper
def _keep(tree: TreeArrays, ratio: Ratio, floor: float, work: _Work) -> tuple[int, int]:
    """Keep the nodes that may be in an optimum that scores at least `floor`. Returns how many, and the pools."""
    kept = pools = place = 0
    while place < len(tree.preorder):
        node = tree.preorder[place]
        owner, end = work.slot[tree.parent[node]] if place else np.uint32(0), place + 1
        if place == 0 or work.mass[node] >= floor * ratio.needs[node]:
            work.node[kept], work.above[kept], work.slot[node] = node, owner, kept
            owner, kept = np.uint32(kept), kept + 1
        else:
            end = signed(tree.after[place])
        shallowest, deepest = tree.shallowest[node], tree.deepest[node]
        if shallowest == deepest:
            if end == tree.after[place]:
                pools = _pool(owner, deepest, work.mass[node], ratio, pools, work)
        elif end > place + 1:
            for at in range(tree.cells_before[place], tree.cells_before[end]):
                work.by_depth[tree.cell_depth[at]] += work.mass[tree.cells[at]]
            for depth in range(shallowest, deepest + np.uint32(1)):
                pools = _pool(owner, depth, work.by_depth[depth], ratio, pools, work)
                work.by_depth[depth] = 0.0
        place = end
    return kept, pools


@helper
def _worth_at(size: int, ratio: Ratio, kept: int, pools: int, work: _Work) -> None:
    worth = work.worth
    for slot in range(kept):
        worth[slot] = 0.0
    for pool in range(pools):
        worth[work.pool_owner[pool]] += (1 + ratio.weight) * work.pool_mass[pool] / (size + work.pool_size[pool])
    for slot in range(kept - 1, 0, -1):
        worth[work.above[slot]] += worth[slot]
    worth[0] *= ratio.root


@helper
def _path_scores_at(size: int, ratio: Ratio, kept: int, pools: int, work: _Work) -> None:
    _worth_at(size, ratio, kept, pools, work)
    for slot in range(1, kept):
        work.worth[slot] += work.worth[work.above[slot]]


@inline
def _carried(score: float, size: int, other: int, nearest: float, farthest: float) -> float:
    """A bound at size `other`, from a score at `size`."""
    leaf = farthest if other > size else nearest
    return score * (size + leaf) / (other + leaf)


@kernel
def node_scores(weights: Floats, tree: TreeArrays, ratio: Ratio, candidates: int) -> Floats:
    """Expected hF of each of the first `candidates` nodes."""
    scores, work = np.empty((len(weights), candidates)), _workspace(tree)
    depths = np.unique(tree.depth[:candidates])
    for row in range(len(weights)):
        _fill_masses(weights[row], tree, work.mass)
        kept, pools = _keep(tree, ratio, 0.0, work)
        for depth in depths:
            _path_scores_at(signed(depth) + ratio.root, ratio, kept, pools, work)
            for node in range(candidates):
                if tree.depth[node] == depth:
                    scores[row, node] = min(work.worth[work.slot[node]] / work.mass[tree.preorder[0]], 1.0)
    return scores


@kernel
def best_nodes(weights: Floats, tree: TreeArrays, ratio: Ratio, candidates: int, last: bool) -> tuple[Ints, Floats]:
    nodes, work = len(tree.parent), _workspace(tree)
    picks, least_risks = np.empty(len(weights), np.int32), np.empty(len(weights))
    seen, risks, upper = np.empty(nodes, np.int32), np.empty(nodes), work.upper
    nearest, farthest = ratio.sizes.min(), ratio.sizes.max()
    for row in range(len(weights)):
        _fill_masses(weights[row], tree, work.mass)
        total = work.mass[tree.preorder[0]]
        floor, size = _heavy_path_score(tree, ratio, work.mass, farthest, nodes)
        # A leaf cannot be traded for its parent, so among leaves nothing is pruned.
        kept, pools = _keep(tree, ratio, floor if candidates == nodes else 0.0, work)
        for slot in range(kept):
            upper[slot] = np.inf if work.node[slot] < candidates else -1.0
        best, count = 0.0, 0
        while size >= 0:
            _path_scores_at(size, ratio, kept, pools, work)
            highest, following = -1.0, -1
            for slot in range(kept):
                own = signed(tree.depth[work.node[slot]]) + ratio.root
                if own == size and upper[slot] >= 0:
                    seen[count], risks[count] = work.node[slot], max(1 - work.worth[slot] / total, 0.0)
                    best, count, upper[slot] = max(best, work.worth[slot]), count + 1, -1.0
                upper[slot] = min(upper[slot], _carried(work.worth[slot], size, own, nearest, farthest))
                if upper[slot] > highest:
                    highest, following = upper[slot], own
            size = following if highest >= best * _NEAR else -1
        winner = settle(seen, risks, count, last)
        picks[row], least_risks[row] = seen[winner], risks[winner]
    return picks, least_risks


@helper
def _resort(order: Ints, keys: Floats, count: int) -> None:
    """An insertion sort by key, then index. From one size to the next the order barely changes."""
    for i in range(1, count):
        item, at = order[i], i
        while at and (keys[order[at - 1]], order[at - 1]) > (keys[item], item):
            order[at], at = order[at - 1], at - 1
        order[at] = item


@kernel
def best_sets(
    weights: Floats, tree: TreeArrays, ratio: Ratio, least: int, most: int, with_bounds: bool
) -> tuple[Ints, Floats]:
    """The best set of `least` to `most` nodes and, on request, a bound on the score at every size.

    A parent is worth at least its child and comes first on ties, so the top nodes are closed under ancestors.
    """
    nodes, work = len(tree.parent), _workspace(tree)
    picks, bounds = (
        np.zeros((len(weights), nodes), np.int8),
        np.zeros((len(weights) * with_bounds, nodes + 1)),
    )
    keys, order, chosen, upper = (
        np.empty(nodes),
        np.empty(nodes, np.uint32),
        np.empty(nodes, np.uint32),
        work.upper,
    )
    nearest, farthest, uncounted = ratio.sizes.min(), ratio.sizes.max(), 1 - ratio.root
    for row in range(len(weights)):
        _fill_masses(weights[row], tree, work.mass)
        floor, size = _heavy_path_score(tree, ratio, work.mass, farthest, most)
        # Pruning rests on dropping a node, which a least size forbids.
        kept, pools = _keep(tree, ratio, 0.0 if with_bounds or least > 1 else floor, work)
        top = min(most, kept)
        for slot in range(kept):
            upper[slot + 1], order[slot] = np.inf, slot
        best, best_members, members = -1.0, 0, min(max(size + uncounted, least), top)
        while members:
            size = members - uncounted
            _worth_at(size, ratio, kept, pools, work)
            for slot in range(kept):
                keys[slot] = -work.worth[slot] if slot else -np.inf
            if kept > 96:
                sort_into(order, keys, kept)
            else:
                _resort(order, keys, kept)
            score = 0.0
            for k in range(1, top + 1):
                score += work.worth[order[k - 1]]
                bound = score if k == members else _carried(score, size, k - uncounted, nearest, farthest)
                upper[k] = min(upper[k], bound)
                if k == members and score > best:
                    best, best_members = score, k
                    for rank in range(k):
                        chosen[rank] = work.node[order[rank]]
            highest, members = best, 0
            for k in range(least, top + 1):
                if upper[k] > highest:
                    highest, members = upper[k], k
        for rank in range(best_members):
            picks[row, chosen[rank]] = 1
        if with_bounds:
            bounds[row, 1:] = upper[1 : nodes + 1] / work.mass[tree.preorder[0]]
    return picks, bounds
