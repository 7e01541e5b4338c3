"""The cheapest projective tree in which each word has room for only so many counted arcs under it.

This is the algorithm of Eisner (1996), with a word's room shared between the two halves of its phrase. Words count
from 1, and 0 is the root. The tables hold least costs:

halves[head, room, end]: of all that hangs from the head on one side, as far as the end.
gaps[head, child, room, inner]: of the two halves that face each other under an arc. `inner` is the child's room.
arcs[head, room, inner, child]: the same with the arc, which may take some of the head's room.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import allocating_helper, helper, kernel
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE


@helper
def _cheapest_gap(halves: Floats, head: int, child: int, room: int, inner: int, one_root: bool) -> tuple[float, int]:
    """The cost, and the end of the head's half. The child's ends one word further on."""
    step = 1 if head < child else -1
    stop = 1 if one_root and head == 0 else child  # the root's one arc has nothing before it
    least, best = np.inf, head
    for end in range(head, stop, step):
        cost = halves[head, room, end] + halves[child, inner, end + step]
        if cost < least:
            least, best = cost, end
    return least, best


@helper
def _cheapest_arc(gaps: Floats, costs: Floats, head: int, child: int, room: int, inner: int) -> tuple[float, int]:
    """The cost, and the room that the arc takes."""
    free = gaps[head, child, room, inner] + costs[child - 1, head, 0]
    counted = gaps[head, child, room - 1, inner] + costs[child - 1, head, 1] if room else np.inf
    return (counted, 1) if counted < free else (free, 0)


@helper
def _cheapest_half(arcs: Floats, halves: Floats, head: int, room: int, end: int) -> tuple[float, int, int]:
    """The cost, the head's outermost child, and the room of that child's inner half."""
    most = halves.shape[1] - 1
    least, best, best_inner = np.inf, end, 0
    for inner in range(most + 1):
        for child in range(end, head, 1 if end < head else -1):
            cost = arcs[head, room, inner, child] + halves[child, most - inner, end]
            if cost < least:
                least, best, best_inner = cost, child, inner
    return least, best, best_inner


@helper
def _fill(costs: Floats, one_root: bool, halves: Floats, gaps: Floats, arcs: Floats) -> None:
    size, rooms, _ = halves.shape
    for width in range(1, size):
        for left in range(size - width):
            right = left + width
            for room in range(rooms):
                for inner in range(rooms):
                    gap = _cheapest_gap(halves, left, right, room, inner, one_root)[0]
                    gaps[left, right, room, inner] = gaps[right, left, inner, room] = gap
            for head, end in ((left, right), (right, left)):
                if end == 0:  # the root hangs from no word
                    continue
                for room in range(rooms):
                    for inner in range(rooms):
                        arcs[head, room, inner, end] = _cheapest_arc(gaps, costs, head, end, room, inner)[0]
                    halves[head, room, end] = _cheapest_half(arcs, halves, head, room, end)[0]


@allocating_helper
def _trace(
    costs: Floats, one_root: bool, halves: Floats, gaps: Floats, arcs: Floats, heads: Ints, are_counted: Mask
) -> None:
    """A half is one arc and three shorter halves."""
    most = halves.shape[1] - 1
    pending = [(0, most, len(costs))]
    while len(pending):
        head, room, end = pending.pop()
        if head == end:
            continue
        _, child, inner = _cheapest_half(arcs, halves, head, room, end)
        _, taken = _cheapest_arc(gaps, costs, head, child, room, inner)
        _, split = _cheapest_gap(halves, head, child, room - taken, inner, one_root)
        heads[child - 1], are_counted[child - 1] = head, taken
        pending.append((head, room - taken, split))
        pending.append((child, inner, split + 1 if head < child else split - 1))
        pending.append((child, most - inner, end))


@kernel
def counted_trees(costs: Floats, most: int, one_root: bool) -> tuple[Ints, Mask, Ints]:
    """`costs[row, d - 1, h]` holds two costs of h as the head of word d: by a free arc, and by a counted one.

    Returns heads and whether their arcs are counted, (rows, words) each, and verdicts (rows,).
    """
    rows, words, size, _ = costs.shape
    heads, are_counted = np.zeros((rows, words), np.int32), np.zeros((rows, words), np.bool_)
    verdicts = np.full(rows, FOUND, np.int8)
    halves = np.zeros((size, most + 1, size))
    gaps = np.empty((size, size, most + 1, most + 1))
    arcs = np.empty((size, most + 1, most + 1, size))
    for row in range(rows):
        _fill(costs[row], one_root, halves, gaps, arcs)
        if halves[0, most, words] < np.inf:
            _trace(costs[row], one_root, halves, gaps, arcs, heads[row], are_counted[row])
        else:
            verdicts[row] = IMPOSSIBLE
    return heads, are_counted, verdicts
