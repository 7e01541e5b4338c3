"""The best node or node set under hF (after Plaud et al., 2025). Weights and masses are as in `tree_sums`.

At a fixed size u, node n is worth the sum over the leaves l under it of p(l) / (u + b^2 |Y_l|). One pass gives
that for all nodes, and bounds it for every other size, so that few sizes need a pass of their own. A *size* counts
the root only if the loss does; a number of *members* always counts it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, SupportsIndex, cast

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.choice import settle
from decispec.solver.kernels.jit import allocating_helper, helper, inline, kernel
from decispec.solver.kernels.records import Ratio, TreeArrays
from decispec.solver.kernels.sets import SHORT, sort_into
from decispec.solver.kernels.sums import add_up, dot
from decispec.solver.kernels.tree_sums import fill_masses

# To numba, `int` would leave an unsigned index unsigned.
signed = cast(Callable[[SupportsIndex], int], np.int64)
_NEAR = 1 - 1e-9  # a bound this near the best is looked into, so that ties are seen
_CLOSED = -1.0  # in place of a bound, for a node that is scored already or is no candidate


@kernel
def set_scores(weights: Floats, tree: TreeArrays, ratio: Ratio, picks: Ints) -> Floats:
    """Expected hF by its definition, for sets that are closed under ancestors.

    picks: (rows, nodes), of 0 and 1.
    Returns (rows,).
    """
    leaves = weights.shape[1]
    result = np.empty(len(picks))
    shared = np.empty(len(tree.parent), np.int32)  # the members among an inner node and its ancestors
    shared_above = np.empty(leaves, np.int32)  # the same for each leaf's parent
    overlaps = np.empty(leaves)  # |S and Y| / (|S| + b^2 |Y|), if that leaf is true
    for row in range(len(picks)):
        members = picks[row]
        size = np.int32(ratio.root - 1)
        for node in range(len(members)):
            size = np.int32(size + members[node])
        shared[tree.preorder[0]] = ratio.root
        for i in range(1, len(tree.inner)):
            inner = tree.inner[i]
            shared[inner] = shared[tree.parent[inner]] + members[inner]
        for leaf in range(leaves):
            shared_above[leaf] = shared[tree.parent[leaf]]
        for leaf in range(leaves):
            overlaps[leaf] = np.int32(shared_above[leaf] + members[leaf]) / (size + ratio.sizes[leaf])
        score = (1 + ratio.weight) * dot(weights[row], overlaps) / add_up(weights[row])
        result[row] = min(score, 1.0)
    return result


class _Scratch(NamedTuple):
    """Scratch for one row. Every array is (nodes + 1,).

    The nodes that pruning keeps stand in *slots*, in preorder. A *pool* holds the leaves that share their depth and
    their lowest kept ancestor, and so add to the same nodes at the same rate.
    """

    mass: Floats  # by node
    node: Ints  # by slot
    above: Ints  # by slot: the parent's slot
    slot: Ints  # by node
    pool_owner: Ints  # by pool: the slot of that ancestor
    pool_size: Floats  # by pool: b^2 |Y|
    pool_mass: Floats  # by pool
    by_depth: Floats  # masses on their way into pools; zeros between uses
    worth: Floats  # by slot
    upper: Floats  # bounds on the score: by slot for one node, by the number of members for a set


@allocating_helper
def _workspace(tree: TreeArrays) -> _Scratch:
    length = len(tree.parent) + 1
    ints = np.zeros((4, length), np.uint32)
    floats = np.zeros((6, length))
    return _Scratch(
        mass=floats[0],
        node=ints[0],
        above=ints[1],
        slot=ints[2],
        pool_owner=ints[3],
        pool_size=floats[1],
        pool_mass=floats[2],
        by_depth=floats[3],
        worth=floats[4],
        upper=floats[5],
    )


@helper
def _heavy_path_score(tree: TreeArrays, ratio: Ratio, mass: Floats, farthest: float, most: int) -> tuple[float, int]:
    """A score that some path of at most `most` nodes is sure to reach, and that path's size.

    mass: (at least nodes,).
    farthest: the greatest b^2 |Y|.
    """
    place = 0
    size = ratio.root
    shared = mass[tree.preorder[0]] * ratio.root
    best, best_size = shared / (size + farthest), size
    for _ in range(most - 1):
        child = place + 1
        end = signed(tree.after[place])
        if child == end:
            break
        heaviest = -1.0
        while child < end:
            if mass[tree.preorder[child]] > heaviest:
                place, heaviest = child, mass[tree.preorder[child]]
            child = signed(tree.after[child])
        size += 1
        shared += heaviest
        if shared / (size + farthest) > best:
            best, best_size = shared / (size + farthest), size
    return (1 + ratio.weight) * best, best_size


@inline
def _add_pools(owner: np.uint32, low: int, high: int, ratio: Ratio, pools: int, work: _Scratch) -> int:
    """Empties `work.by_depth` from `low` to `high`. Returns the new number of pools, less those with no mass."""
    for depth in range(low, high + 1):
        mass, work.by_depth[depth] = work.by_depth[depth], 0.0
        work.pool_owner[pools] = owner
        work.pool_mass[pools] = mass
        work.pool_size[pools] = ratio.weight * (depth + ratio.root)
        pools += mass > 0
    return pools


@helper
def _prune(tree: TreeArrays, ratio: Ratio, floor: float, work: _Scratch) -> tuple[int, int]:
    """Keep the nodes that may be in an optimum that scores at least `floor`. Returns how many slots and pools."""
    kept = pools = place = 0
    gatherer, low, high = np.uint32(0), len(tree.parent), 0  # whose leaves are in `by_depth`, and at which depths
    while place < len(tree.preorder):
        node = tree.preorder[place]
        owner = work.slot[tree.parent[node]] if place else np.uint32(0)
        if place == 0 or work.mass[node] >= floor * ratio.needs[node]:
            work.node[kept] = node
            work.above[kept] = owner
            work.slot[node] = kept
            owner = np.uint32(kept)
            kept += 1
            next_place = place + 1
        else:
            next_place = signed(tree.after[place])

        # Gather the leaves up to the next place: a kept leaf, or all those of a subtree that is dropped.
        if next_place == tree.after[place]:
            if owner != gatherer:
                pools = _add_pools(gatherer, low, high, ratio, pools, work)
                gatherer, low, high = owner, len(tree.parent), 0
            shallowest, deepest = tree.shallowest[node], tree.deepest[node]
            low, high = min(low, signed(shallowest)), max(high, signed(deepest))
            if shallowest == deepest:
                work.by_depth[deepest] += work.mass[node]
            else:
                for cell in range(tree.cells_before[place], tree.cells_before[next_place]):
                    work.by_depth[tree.cell_depth[cell]] += work.mass[tree.cells[cell]]
        place = next_place
    return kept, _add_pools(gatherer, low, high, ratio, pools, work)


@helper
def _worth_at(size: int, ratio: Ratio, kept: int, pools: int, work: _Scratch) -> None:
    """Fill `work.worth` with what each kept node adds to a set of this size."""
    worth = work.worth
    for slot in range(kept):
        worth[slot] = 0.0
    for pool in range(pools):
        worth[work.pool_owner[pool]] += (1 + ratio.weight) * work.pool_mass[pool] / (size + work.pool_size[pool])
    for slot in range(kept - 1, 0, -1):
        worth[work.above[slot]] += worth[slot]
    worth[0] *= ratio.root


@helper
def _path_scores_at(size: int, ratio: Ratio, kept: int, pools: int, work: _Scratch) -> None:
    """Fill `work.worth` with the score of the path to each kept node, as if it had this size."""
    _worth_at(size, ratio, kept, pools, work)
    for slot in range(1, kept):
        work.worth[slot] += work.worth[work.above[slot]]


@inline
def _bound_at(score: float, size: int, other: int, nearest: float, farthest: float) -> float:
    """A bound at size `other`, from a score at `size`. `nearest` and `farthest` are the extremes of b^2 |Y|."""
    true_size = farthest if other > size else nearest
    return score * (size + true_size) / (other + true_size)


@kernel
def node_scores(weights: Floats, tree: TreeArrays, ratio: Ratio, candidates: int) -> Floats:
    """Expected hF of each of the first `candidates` nodes, (rows, candidates)."""
    scores = np.empty((len(weights), candidates))
    work = _workspace(tree)
    is_a_depth = np.zeros(len(tree.parent), np.bool_)
    for node in range(candidates):
        is_a_depth[tree.depth[node]] = True
    for row in range(len(weights)):
        fill_masses(weights[row], tree, work.mass)
        total = work.mass[tree.preorder[0]]
        kept, pools = _prune(tree, ratio, 0.0, work)
        for depth in range(len(is_a_depth)):
            if not is_a_depth[depth]:
                continue
            _path_scores_at(depth + ratio.root, ratio, kept, pools, work)
            for node in range(candidates):
                if tree.depth[node] == depth:
                    scores[row, node] = min(work.worth[work.slot[node]] / total, 1.0)
    return scores


@kernel
def best_nodes(weights: Floats, tree: TreeArrays, ratio: Ratio, candidates: int, last: bool) -> tuple[Ints, Floats]:
    """The best of the first `candidates` nodes. Returns nodes (rows,) and their risks, 1 - hF, (rows,)."""
    nodes = len(tree.parent)
    picks = np.empty(len(weights), np.int32)
    least_risks = np.empty(len(weights))
    work = _workspace(tree)
    upper = work.upper
    scored = np.empty(nodes, np.int32)
    risks = np.empty(nodes)
    nearest, farthest = ratio.nearest, ratio.farthest
    for row in range(len(weights)):
        fill_masses(weights[row], tree, work.mass)
        total = work.mass[tree.preorder[0]]
        floor, size = _heavy_path_score(tree, ratio, work.mass, farthest, nodes)
        # A leaf cannot be traded for its parent, so among leaves nothing is pruned.
        kept, pools = _prune(tree, ratio, floor if candidates == nodes else 0.0, work)
        for slot in range(kept):
            upper[slot] = np.inf if work.node[slot] < candidates else _CLOSED

        # Score the nodes of one size, and go on to the size of the node with the highest bound.
        best = 0.0
        count = 0
        while size >= 0:
            _path_scores_at(size, ratio, kept, pools, work)
            highest, next_size = _CLOSED, -1
            for slot in range(kept):
                own_size = signed(tree.depth[work.node[slot]]) + ratio.root
                if own_size == size and upper[slot] >= 0:
                    scored[count] = work.node[slot]
                    risks[count] = max(1 - work.worth[slot] / total, 0.0)
                    count += 1
                    best = max(best, work.worth[slot])
                    upper[slot] = _CLOSED
                upper[slot] = min(upper[slot], _bound_at(work.worth[slot], size, own_size, nearest, farthest))
                if upper[slot] > highest:
                    highest, next_size = upper[slot], own_size
            size = next_size if highest >= best * _NEAR else -1
        winner = settle(scored, risks, count, last)
        picks[row] = scored[winner]
        least_risks[row] = risks[winner]
    return picks, least_risks


@helper
def _insertion_sort(order: Ints, keys: Floats, count: int) -> None:
    """Sort the first `count` of `order` by key, then index. Both arrays are (at least `count`,)."""
    for i in range(1, count):
        item = order[i]
        gap = i
        while gap and (keys[order[gap - 1]], order[gap - 1]) > (keys[item], item):
            order[gap] = order[gap - 1]
            gap -= 1
        order[gap] = item


@kernel
def best_sets(
    weights: Floats, tree: TreeArrays, ratio: Ratio, least: int, most: int, with_bounds: bool
) -> tuple[Ints, Floats, Floats]:
    """The best set of `least` to `most` nodes and, on request, a bound on the score at every number of members.

    A parent is worth at least its child and comes first on ties, so the top nodes are closed under ancestors.

    Returns picks (rows, nodes), their scores (rows,), and bounds (rows, nodes + 1), which have no rows unless they
    were asked for.
    """
    nodes = len(tree.parent)
    picks = np.zeros((len(weights), nodes), np.int8)
    scores = np.empty(len(weights))
    bounds = np.zeros((len(weights) if with_bounds else 0, nodes + 1))
    work = _workspace(tree)
    upper = work.upper
    keys = np.empty(nodes)
    order = np.empty(nodes, np.uint32)  # the slots, by falling worth
    chosen = np.empty(nodes, np.uint32)
    nearest, farthest = ratio.nearest, ratio.farthest
    uncounted = 1 - ratio.root
    for row in range(len(weights)):
        fill_masses(weights[row], tree, work.mass)
        floor, size = _heavy_path_score(tree, ratio, work.mass, farthest, most)
        # Pruning rests on dropping a node, which a least size forbids.
        kept, pools = _prune(tree, ratio, 0.0 if with_bounds or least > 1 else floor, work)
        most_members = min(most, kept)
        for slot in range(kept):
            upper[slot + 1] = np.inf
            order[slot] = slot

        # Solve for one number of members, and go on to the number with the highest bound.
        best, best_members = -1.0, 0
        members = min(max(size + uncounted, least), most_members)
        while members:
            size = members - uncounted
            _worth_at(size, ratio, kept, pools, work)
            for slot in range(kept):
                keys[slot] = -work.worth[slot] if slot else -np.inf  # the root comes first
            if kept > SHORT:
                sort_into(order, keys, kept)
            else:  # from one size to the next the order barely changes
                _insertion_sort(order, keys, kept)
            score = 0.0
            for k in range(1, most_members + 1):
                score += work.worth[order[k - 1]]
                bound = score if k == members else _bound_at(score, size, k - uncounted, nearest, farthest)
                upper[k] = min(upper[k], bound)
                if k == members and score > best:
                    best, best_members = score, k
                    for rank in range(k):
                        chosen[rank] = work.node[order[rank]]
            highest, members = best, 0
            for k in range(least, most_members + 1):
                if upper[k] > highest:
                    highest, members = upper[k], k
        for rank in range(best_members):
            picks[row, chosen[rank]] = 1
        total = work.mass[tree.preorder[0]]
        scores[row] = min(best / total, 1.0)
        for k in range(1, nodes + 1 if with_bounds else 0):
            bounds[row, k] = upper[k] / total
    return picks, scores, bounds
