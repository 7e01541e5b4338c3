"""The cheapest dependency tree. `table[row, d - 1, h]` is the cost of h as the head of word d."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import inline, kernel
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE


@kernel
def _is_tree(heads: Ints, one_root: bool, projective: bool, seen_by: Ints) -> bool:
    words, roots = len(heads), 0
    for word in range(words + 1):
        seen_by[word] = 0
    for word in range(1, words + 1):
        roots += heads[word - 1] == 0
        at = word
        while at and not seen_by[at]:
            seen_by[at], at = word, heads[at - 1]
        if at and seen_by[at] == word:
            return False
    for word in range(1, words + 1 if projective else 0):
        low, high = min(word, heads[word - 1]), max(word, heads[word - 1])
        for between in range(low + 1, high):
            if not low <= heads[between - 1] <= high:
                return False
    return roots == 1 or not one_root


@kernel
def are_trees(heads: Ints, one_root: bool, projective: bool) -> Mask:
    result, scratch = np.empty(len(heads), np.bool_), np.empty(heads.shape[1] + 1, np.int32)
    for row in range(len(heads)):
        result[row] = _is_tree(heads[row], one_root, projective, scratch)
    return result


@inline
def _cheapest(costs: Floats, first: int) -> tuple[int, float]:
    least, at = np.inf, 0
    for head in range(first, len(costs)):
        at = head if costs[head] < least else at
        least = costs[head] if costs[head] < least else least
    return at, least


@kernel
def _contract(table: Floats, one_root: bool, heads: Ints, costs: Floats, ends: Ints, work: Ints, paid: Floats) -> bool:
    """Chu-Liu-Edmonds in quadratic time: follow the cheapest arcs backwards, and merge each cycle into a group.

    For one root, an arc from the root is taken only by a group that no other arc enters. That orders trees by
    their number of root arcs first and their cost second, with no large constant.
    """
    words = len(table)
    group, merged_into, head, dependent, state, path = work[0], work[1], work[2], work[3], work[4], work[5]
    FRESH, ON_PATH, ROOTED = 0, 1, 2
    for word in range(words + 1):
        group[word], merged_into[word], state[word] = word, -1, FRESH
    for word in range(1, words + 1):
        for h in range(words + 1):
            costs[word, h], ends[word, h] = table[word - 1, h], word
        costs[word, word] = np.inf
    state[0], groups = ROOTED, words + 1
    for word in range(1, words + 1):
        at, length = group[word], 0
        while state[at] != ROOTED:
            if state[at] == ON_PATH:
                cycle, groups = groups, groups + 1
                merged, into = costs[cycle], ends[cycle]
                merged[:] = np.inf
                member = -1
                while member != at:
                    length -= 1
                    member = path[length]
                    merged_into[member], price = cycle, paid[member]
                    theirs, their_ends = costs[member], ends[member]
                    for h in range(words + 1):
                        reduced = theirs[h] - price
                        into[h] = their_ends[h] if reduced < merged[h] else into[h]
                        merged[h] = reduced if reduced < merged[h] else merged[h]
                for h in range(1, words + 1):
                    if merged_into[group[h]] == cycle:
                        group[h], merged[h] = cycle, np.inf
                at, merged_into[cycle] = cycle, -1
            source, least = _cheapest(costs[at], int(one_root))
            if least == np.inf:
                source, least = 0, costs[at, 0]
            if least == np.inf:
                return False
            head[at], dependent[at], paid[at] = source, ends[at, source], least
            state[at], path[length] = ON_PATH, at
            at, length = group[source], length + 1
        for step in range(length):
            state[path[step]] = ROOTED

    # Outermost first: a group's arc replaces the arcs of all the groups that it enters on the way to its word.
    roots = 0
    for at in range(groups - 1, 0, -1):
        if state[at] == FRESH:
            continue
        inner = dependent[at]
        heads[inner - 1] = head[at]
        roots += head[at] == 0
        while inner != at:
            state[inner], inner = FRESH, merged_into[inner]
    return roots == 1 or not one_root


@kernel
def arborescences(table: Floats, one_root: bool) -> tuple[Ints, Ints]:
    rows, words, _ = table.shape
    heads, verdicts = np.zeros((rows, words), np.int32), np.full(rows, FOUND, np.int8)
    costs, ends = np.empty((2 * words + 1, words + 1)), np.empty((2 * words + 1, words + 1), np.int64)
    work, paid = np.empty((6, 2 * words + 1), np.int64), np.empty(2 * words + 1)
    for row in range(rows):
        if not _contract(table[row], one_root, heads[row], costs, ends, work, paid):
            verdicts[row] = IMPOSSIBLE
    return heads, verdicts


@kernel
def projective_trees(table: Floats, one_root: bool) -> tuple[Ints, Ints]:
    """Eisner's algorithm. `whole[h, e]` is a finished span from head h to end e; `arc[h, d]` ends in h -> d."""
    rows, words, _ = table.shape
    size = words + 1
    heads, verdicts = np.zeros((rows, words), np.int32), np.full(rows, FOUND, np.int8)
    whole, arc = np.zeros((size, size)), np.zeros((size, size))
    whole_split, arc_split = np.zeros((size, size), np.int64), np.zeros((size, size), np.int64)
    pending = np.empty((2 * size, 2), np.int64)
    for row in range(rows):
        for width in range(1, size):
            for a in range(size - width):
                b = a + width
                least, split = np.inf, a
                for k in range(a, 1 if one_root and a == 0 else b):  # the root's one arc has nothing before it
                    if whole[a, k] + whole[b, k + 1] < least:
                        least, split = whole[a, k] + whole[b, k + 1], k
                arc_split[a, b] = arc_split[b, a] = split
                arc[a, b] = least + table[row, b - 1, a]
                arc[b, a] = least + table[row, a - 1, b] if a else np.inf
                for head, end, low, high in ((a, b, a + 1, b + 1), (b, a, a, b)):
                    least, split = np.inf, low
                    for k in range(low, high):
                        if arc[head, k] + whole[k, end] < least:
                            least, split = arc[head, k] + whole[k, end], k
                    whole[head, end], whole_split[head, end] = least, split
        if not whole[0, words] < np.inf:
            verdicts[row] = IMPOSSIBLE
            continue
        pending[0, 0], pending[0, 1], count = 0, words, 1
        while count:
            count -= 1
            head, end = pending[count, 0], pending[count, 1]
            child = whole_split[head, end]
            heads[row, child - 1] = head
            split = arc_split[head, child]
            for top, edge in ((child, end), (min(head, child), split), (max(head, child), split + 1)):
                if top != edge:
                    pending[count, 0], pending[count, 1] = top, edge
                    count += 1
    return heads, verdicts
