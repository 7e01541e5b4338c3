"""The cheapest set: by sorting under a size range, by branch and bound under linear limits.

`table` is (rows, labels, 2): the cost of leaving a label out, and of taking it. `least` and `most`, (rows,), bound
the size of each row's set.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import allocating_helper, helper, inline, kernel
from decispec.solver.kernels.records import DECLINED, FOUND, IMPOSSIBLE, Inequalities

FREE = -1  # a label that is fixed neither to 0 nor to 1
SHORT = 96  # up to this many keys, a quadratic sort beats a merge sort
# The rows of `work` that `_search` shares with its caller.
_BEST_SET, _SLACK = 0, 6


@allocating_helper
def _merge_sort(order: Ints, keys: Floats, count: int) -> None:
    """numba's own takes seconds to compile."""
    runs, width = np.empty(count, order.dtype), 1
    for i in range(count):
        order[i] = i
    while width < count:
        for i in range(count):
            runs[i] = order[i]
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for i in range(start, end):
                takes_left = right == end or (left < middle and keys[runs[left]] <= keys[runs[right]])
                order[i] = runs[left] if takes_left else runs[right]
                left, right = left + takes_left, right + (not takes_left)
        width *= 2


@kernel
def sort_into(order: Ints, keys: Floats, count: int) -> None:
    """A stable argsort of the first `count` keys. Both arrays are (at least `count`,)."""
    if count > SHORT:
        _merge_sort(order, keys, count)
        return
    for i in range(count):  # ranking by counting has no branches
        key = keys[i]
        rank = 0
        for j in range(count):
            rank += (keys[j] < key) | ((keys[j] == key) & (j < i))
        order[rank] = i


@kernel
def top_gains(table: Floats, least: Ints, most: Ints) -> tuple[Ints, Ints]:
    """The labels that gain, or the best ones of the nearest size in range.

    Returns picks (rows, labels) and verdicts (rows,).
    """
    rows, labels, _ = table.shape
    picks = np.zeros((rows, labels), np.int32)
    verdicts = np.full(rows, FOUND, np.int8)
    extra = np.empty(labels)  # what taking a label costs beyond leaving it out
    order = np.empty(labels, np.uint32)
    for row in range(rows):
        size = forced = allowed = stuck = 0
        for i in range(labels):
            extra[i] = table[row, i, 1] - table[row, i, 0]
            picks[row, i] = extra[i] < 0
            size += extra[i] < 0
            forced += table[row, i, 0] == np.inf
            allowed += table[row, i, 1] < np.inf
            stuck += np.isnan(extra[i])  # both options are forbidden
        if stuck or max(least[row], forced) > min(most[row], allowed):
            verdicts[row] = IMPOSSIBLE
        elif not least[row] <= size <= most[row]:
            size = min(max(size, least[row]), most[row])
            sort_into(order, extra, labels)
            for rank in range(labels):
                picks[row, order[rank]] = rank < size
    return picks, verdicts


@inline
def _charge(label: int, value: int, sign: int, slack: Ints, limits: Inequalities) -> None:
    """Take from `slack` what fixing the label to this value uses up or, with a sign of -1, give it back.

    slack: (inequalities,), each bound less the least sum that the fixed labels still allow.
    """
    for entry in range(limits.label_starts[label], limits.label_starts[label + 1]):
        weight = limits.label_weights[entry]
        raises_the_sum = (weight > 0) == value
        slack[limits.label_rows[entry]] -= sign * abs(weight) * raises_the_sum


@helper
def _search(
    extra: Floats,
    order: Ints,
    least: int,
    most: int,
    limits: Inequalities,
    budget: int,
    work: Ints,
    reduced: Floats,
) -> int:
    """Depth first. Each node takes the best set of a fitting size, and branches on an inequality that it breaks.

    extra: (labels,), what taking a label costs beyond leaving it out.
    order: (labels,), by rising `extra`.
    work: (7, labels or inequalities, whichever are more), with the slacks on entry and the best set on return.
    reduced: (labels,), scratch.
    Returns the verdict.
    """
    labels = len(extra)
    best_set = work[_BEST_SET]
    state = work[1]  # 0, 1 or FREE
    relaxed = work[2]  # the node's best set, if the inequalities are ignored
    trail = work[3]  # the fixed labels, in the order of fixing
    marks = work[4]  # for each depth: where on the trail its branching label is
    retried = work[5]  # for each depth: whether this is its second branch
    slack = work[_SLACK]
    best = np.inf
    depth = 0
    fixed = 0  # the length of the trail
    propagated = 0  # how much of the trail the slacks account for
    for label in range(labels):
        state[label] = FREE
        if np.isinf(extra[label]):
            state[label] = extra[label] < 0
            trail[fixed] = label
            fixed += 1
            extra[label] = 0.0

    while budget > 0:
        budget -= labels + len(limits.labels)

        # Propagate: fix each label whose other value would use more slack than is left.
        alive = True
        while alive and propagated < fixed:
            label = trail[propagated]
            propagated += 1
            _charge(label, state[label], 1, slack, limits)
            for entry in range(limits.label_starts[label], limits.label_starts[label + 1]):
                limit = limits.label_rows[entry]
                if slack[limit] < 0:
                    alive = False
                elif (limits.label_weights[entry] > 0) == state[label]:
                    for term in range(limits.starts[limit], limits.starts[limit + 1]):
                        other = limits.labels[term]
                        if state[other] == FREE and abs(limits.weights[term]) > slack[limit]:
                            state[other] = limits.weights[term] < 0
                            trail[fixed] = other
                            fixed += 1

        # Relax: add free labels from the cheapest on. `price` is the multiplier of the limit on size.
        value = 0.0
        size = 0
        price = 0.0
        if alive:
            for label in range(labels):
                relaxed[label] = state[label] == 1
                size += relaxed[label]
            for label in order:
                if state[label] != FREE:
                    continue
                if size >= most or (size >= least and extra[label] >= 0):
                    price = min(extra[label], price if price > 0 else 0.0)
                    break
                relaxed[label] = 1
                size += 1
                price = max(extra[label], 0.0)
            for label in range(labels):  # counted from each label's better option, so a huge gain drowns nothing
                value += max(extra[label] if relaxed[label] else -extra[label], 0.0)
            alive = least <= size <= most and value < best

        # Bound, by dual ascent. Flipping a free label costs its reduced cost, and a broken inequality needs a flip.
        # So the cheapest such flip is added to the bound, and taken out of the reduced costs.
        branch = -1
        if alive:
            for label in range(labels):
                reduced[label] = abs(extra[label] - price)
            steepest = -1.0
            for limit in range(len(limits.bounds)):
                activity = 0
                for term in range(limits.starts[limit], limits.starts[limit + 1]):
                    activity += limits.weights[term] * relaxed[limits.labels[term]]
                if activity <= limits.bounds[limit]:
                    continue
                step, cheapest = np.inf, -1
                for term in range(limits.starts[limit], limits.starts[limit + 1]):
                    label = limits.labels[term]
                    if state[label] == FREE and (limits.weights[term] > 0) == relaxed[label] and reduced[label] < step:
                        step, cheapest = reduced[label], label
                value += step
                if value >= best:
                    alive = False
                    break
                for term in range(limits.starts[limit], limits.starts[limit + 1]):
                    if (limits.weights[term] > 0) == relaxed[limits.labels[term]]:
                        reduced[limits.labels[term]] -= step
                if step > steepest:
                    steepest, branch = step, cheapest
            if alive and branch < 0:  # nothing is broken
                best = value
                alive = False
                for label in range(labels):
                    best_set[label] = relaxed[label]

        # Branch, with the flip first.
        if alive:
            marks[depth] = fixed
            retried[depth] = 0
            depth += 1
            state[branch] = 1 - relaxed[branch]
            trail[fixed] = branch
            fixed += 1
            continue

        # Backtrack to the deepest label whose other value is untried.
        while depth and retried[depth - 1]:
            depth -= 1
        if not depth:
            return FOUND if best < np.inf else IMPOSSIBLE
        mark = marks[depth - 1]
        other_value = 1 - state[trail[mark]]
        for place in range(mark, fixed):
            if place < propagated:
                _charge(trail[place], state[trail[place]], -1, slack, limits)
            state[trail[place]] = FREE
        state[trail[mark]] = other_value
        retried[depth - 1] = 1
        propagated = mark
        fixed = mark + 1
    return DECLINED


@kernel
def branch_and_bound(table: Floats, least: Ints, most: Ints, rules: Inequalities, budget: int) -> tuple[Ints, Ints]:
    """Branch and bound (Land and Doig, 1960), which declines a row that takes more than `budget` steps.

    Returns picks (rows, labels) and verdicts (rows,).
    """
    rows, labels, _ = table.shape
    picks = np.zeros((rows, labels), np.int32)
    verdicts = np.empty(rows, np.int8)
    slack = rules.bounds.copy()
    for limit in range(len(slack)):
        for term in range(rules.starts[limit], rules.starts[limit + 1]):
            slack[limit] -= min(rules.weights[term], 0)
    work = np.zeros((7, max(labels, len(slack))), np.int64)
    extra = np.empty(labels)
    reduced = np.empty(labels)
    order = np.empty(labels, np.uint32)
    for row in range(rows):
        for label in range(labels):
            extra[label] = table[row, label, 1] - table[row, label, 0]
        for limit in range(len(slack)):
            work[_SLACK, limit] = slack[limit]
        sort_into(order, extra, labels)
        verdicts[row] = _search(extra, order, least[row], most[row], rules, budget, work, reduced)
        for label in range(labels):
            picks[row, label] = work[_BEST_SET, label]
    return picks, verdicts
