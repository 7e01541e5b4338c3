"""The cheapest dependency tree.

`table` is (rows, words, words + 1), and `table[row, d - 1, h]` is the cost of h as the head of word d. Words count
from 1, and 0 is the root.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import inline, kernel
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE

# What is known of a group of words while arcs are followed.
_FRESH, _ON_PATH, _ROOTED = 0, 1, 2


@kernel
def _is_tree(heads: Ints, one_root: bool, projective: bool, seen_by: Ints) -> bool:
    """`heads` is (words,), and `seen_by`, (words + 1,), is scratch."""
    words = len(heads)
    roots = 0
    for word in range(words + 1):
        seen_by[word] = 0
    for word in range(1, words + 1):
        roots += heads[word - 1] == 0
        ancestor = word
        while ancestor and not seen_by[ancestor]:
            seen_by[ancestor] = word
            ancestor = heads[ancestor - 1]
        if ancestor and seen_by[ancestor] == word:  # the walk met itself
            return False
    if projective:
        for word in range(1, words + 1):
            low = min(word, heads[word - 1])
            high = max(word, heads[word - 1])
            for between in range(low + 1, high):
                if not low <= heads[between - 1] <= high:
                    return False
    return roots == 1 or not one_root


@kernel
def are_trees(heads: Ints, one_root: bool, projective: bool) -> Mask:
    """Whether each row of `heads`, (rows, words), is a tree of this kind. Returns (rows,)."""
    result = np.empty(len(heads), np.bool_)
    scratch = np.empty(heads.shape[1] + 1, np.int32)
    for row in range(len(heads)):
        result[row] = _is_tree(heads[row], one_root, projective, scratch)
    return result


@inline
def _cheapest(costs: Floats, first: int) -> tuple[int, float]:
    """The cheapest head from `first` on, and its cost. `costs` is (words + 1,)."""
    least, best = np.inf, 0
    for head in range(first, len(costs)):
        best = head if costs[head] < least else best
        least = costs[head] if costs[head] < least else least
    return best, least


@kernel
def _contract(table: Floats, one_root: bool, heads: Ints, costs: Floats, ends: Ints, work: Ints, paid: Floats) -> bool:
    """Follow the cheapest arcs backwards, and merge each cycle into a group. False if there is no tree.

    For one root, an arc from the root is taken only by a group that no other arc enters. That orders trees by
    their number of root arcs first and their cost second, with no large constant.

    table: (words, words + 1), of one row.
    heads: (words,), for the result.
    The rest is scratch, with room for 2 * words + 1 groups:
    costs: (groups, words + 1), the reduced cost of the cheapest arc from each head into the group.
    ends: (groups, words + 1), the word at which that arc ends.
    work: (6, groups).
    paid: (groups,), the reduced cost of the arc that the group took.
    """
    words = len(table)
    group = work[0]  # the outermost group of each word
    merged_into = work[1]
    head = work[2]  # the two ends of the arc that each group took
    dependent = work[3]
    state = work[4]
    path = work[5]
    for word in range(words + 1):
        group[word] = word
        merged_into[word] = -1
        state[word] = _FRESH
    for word in range(1, words + 1):
        for h in range(words + 1):
            costs[word, h] = table[word - 1, h]
            ends[word, h] = word
        costs[word, word] = np.inf
    state[0] = _ROOTED
    groups = words + 1

    for word in range(1, words + 1):
        current = group[word]
        length = 0
        while state[current] != _ROOTED:
            if state[current] == _ON_PATH:  # the path has closed a cycle
                cycle = groups
                groups += 1
                cycle_costs, cycle_ends = costs[cycle], ends[cycle]
                cycle_costs[:] = np.inf
                member = -1
                while member != current:
                    length -= 1
                    member = path[length]
                    merged_into[member] = cycle
                    price = paid[member]
                    member_costs, member_ends = costs[member], ends[member]
                    for h in range(words + 1):
                        reduced = member_costs[h] - price
                        cycle_ends[h] = member_ends[h] if reduced < cycle_costs[h] else cycle_ends[h]
                        cycle_costs[h] = reduced if reduced < cycle_costs[h] else cycle_costs[h]
                for h in range(1, words + 1):
                    if merged_into[group[h]] == cycle:
                        group[h] = cycle
                        cycle_costs[h] = np.inf
                merged_into[cycle] = -1
                current = cycle
            source, least = _cheapest(costs[current], int(one_root))
            if least == np.inf:
                source, least = 0, costs[current, 0]
            if least == np.inf:
                return False
            head[current] = source
            dependent[current] = ends[current, source]
            paid[current] = least
            state[current] = _ON_PATH
            path[length] = current
            length += 1
            current = group[source]
        for step in range(length):
            state[path[step]] = _ROOTED

    # Outermost first: a group's arc replaces the arcs of all the groups that it enters on the way to its word.
    roots = 0
    for outer in range(groups - 1, 0, -1):
        if state[outer] == _FRESH:
            continue
        inner = dependent[outer]
        heads[inner - 1] = head[outer]
        roots += head[outer] == 0
        while inner != outer:
            state[inner] = _FRESH
            inner = merged_into[inner]
    return roots == 1 or not one_root


@kernel
def arborescences(table: Floats, one_root: bool) -> tuple[Ints, Ints]:
    """The algorithm of Chu and Liu (1965) and Edmonds (1967), in quadratic time as in Tarjan (1977).

    Returns heads (rows, words) and verdicts (rows,).
    """
    rows, words, _ = table.shape
    heads = np.zeros((rows, words), np.int32)
    verdicts = np.full(rows, FOUND, np.int8)
    groups = 2 * words + 1
    costs = np.empty((groups, words + 1))
    ends = np.empty((groups, words + 1), np.int64)
    work = np.empty((6, groups), np.int64)
    paid = np.empty(groups)
    for row in range(rows):
        if not _contract(table[row], one_root, heads[row], costs, ends, work, paid):
            verdicts[row] = IMPOSSIBLE
    return heads, verdicts


@kernel
def projective_trees(table: Floats, one_root: bool) -> tuple[Ints, Ints]:
    """The algorithm of Eisner (1996). Returns heads (rows, words) and verdicts (rows,)."""
    rows, words, _ = table.shape
    size = words + 1
    heads = np.zeros((rows, words), np.int32)
    verdicts = np.full(rows, FOUND, np.int8)
    complete = np.zeros((size, size))  # [h, e]: the least cost of a finished span from the head h to the end e
    incomplete = np.zeros((size, size))  # [h, d]: the same for a span under the arc from h to d
    complete_split = np.zeros((size, size), np.int64)
    incomplete_split = np.zeros((size, size), np.int64)
    pending = np.empty((2 * size, 2), np.int64)  # a stack of complete spans, as (head, end)
    for row in range(rows):
        for width in range(1, size):
            for a in range(size - width):
                b = a + width
                least, split = np.inf, a
                stop = 1 if one_root and a == 0 else b  # the root's one arc has nothing before it
                for k in range(a, stop):
                    if complete[a, k] + complete[b, k + 1] < least:
                        least, split = complete[a, k] + complete[b, k + 1], k
                incomplete_split[a, b] = incomplete_split[b, a] = split
                incomplete[a, b] = least + table[row, b - 1, a]
                incomplete[b, a] = least + table[row, a - 1, b] if a else np.inf
                # Headed on the left, and then on the right. The head's outermost child lies in [low, high).
                for head, end, low, high in ((a, b, a + 1, b + 1), (b, a, a, b)):
                    least, split = np.inf, low
                    for k in range(low, high):
                        if incomplete[head, k] + complete[k, end] < least:
                            least, split = incomplete[head, k] + complete[k, end], k
                    complete[head, end] = least
                    complete_split[head, end] = split
        if not complete[0, words] < np.inf:
            verdicts[row] = IMPOSSIBLE
            continue

        # A complete span is one arc and three smaller complete spans.
        pending[0, 0], pending[0, 1] = 0, words
        count = 1
        while count:
            count -= 1
            head, end = pending[count, 0], pending[count, 1]
            child = complete_split[head, end]
            heads[row, child - 1] = head
            split = incomplete_split[head, child]
            left, right = min(head, child), max(head, child)
            for span_head, span_end in ((child, end), (left, split), (right, split + 1)):
                if span_head != span_end:
                    pending[count, 0], pending[count, 1] = span_head, span_end
                    count += 1
    return heads, verdicts
