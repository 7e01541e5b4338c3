"""The cheapest set: by sorting under a size range, by branch and bound under linear limits."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import inline, kernel
from decispec.solver.kernels.records import DECLINED, FOUND, IMPOSSIBLE, Inequalities

FREE = -1


@kernel
def sort_into(order: Ints, keys: Floats, count: int) -> None:
    """A stable argsort of the first `count` keys. Short ones are ranked by counting, which has no branches."""
    if count > 96:
        order[:count] = np.argsort(keys[:count], kind="mergesort")
        return
    for i in range(count):
        key, rank = keys[i], 0
        for j in range(count):
            rank += (keys[j] < key) | ((keys[j] == key) & (j < i))
        order[rank] = i


@kernel
def top_gains(table: Floats, least: Ints, most: Ints) -> tuple[Ints, Ints]:
    rows, labels, _ = table.shape
    picks, verdicts = np.zeros((rows, labels), np.int32), np.full(rows, FOUND, np.int8)
    extra, order = np.empty(labels), np.empty(labels, np.uint32)
    for row in range(rows):
        size = forced = allowed = stuck = 0
        for i in range(labels):
            extra[i] = table[row, i, 1] - table[row, i, 0]
            picks[row, i] = extra[i] < 0
            size += extra[i] < 0
            forced += table[row, i, 0] == np.inf
            allowed += table[row, i, 1] < np.inf
            stuck += np.isnan(extra[i])
        if stuck or max(least[row], forced) > min(most[row], allowed):
            verdicts[row] = IMPOSSIBLE
        elif not least[row] <= size <= most[row]:
            size = min(max(size, least[row]), most[row])
            sort_into(order, extra, labels)
            for rank in range(labels):
                picks[row, order[rank]] = rank < size
    return picks, verdicts


@inline
def _charge(label: int, value: int, sign: int, slack: Ints, rules: Inequalities) -> None:
    """An inequality's slack is its bound less the least sum that the fixed labels still allow."""
    for at in range(rules.label_starts[label], rules.label_starts[label + 1]):
        weight = rules.label_weights[at]
        slack[rules.label_rows[at]] -= sign * abs(weight) * ((weight > 0) == value)


@kernel
def _search(
    extra: Floats,
    order: Ints,
    least: int,
    most: int,
    rules: Inequalities,
    budget: int,
    work: Ints,
    spare: Floats,
) -> int:
    """Depth first. Each node takes the best set of a fitting size, and branches on an inequality that it breaks.

    `work` holds the best set and the stacks, and in its last row the slack of each inequality.
    """
    labels = len(extra)
    best_set, state, relaxed, trail, marks, retried = work[0], work[1], work[2], work[3], work[4], work[5]
    slack = work[6]
    best, depth, fixed, done = np.inf, 0, 0, 0
    for label in range(labels):
        state[label] = FREE
        if np.isinf(extra[label]):
            state[label], trail[fixed] = extra[label] < 0, label
            fixed += 1
            extra[label] = 0.0
    while budget > 0:
        budget -= labels + len(rules.labels)
        alive = True
        while alive and done < fixed:  # propagate
            label = trail[done]
            done += 1
            _charge(label, state[label], 1, slack, rules)
            for at in range(rules.label_starts[label], rules.label_starts[label + 1]):
                rule = rules.label_rows[at]
                if slack[rule] < 0:
                    alive = False
                elif (rules.label_weights[at] > 0) == state[label]:
                    for term in range(rules.starts[rule], rules.starts[rule + 1]):
                        other = rules.labels[term]
                        if state[other] == FREE and abs(rules.weights[term]) > slack[rule]:
                            state[other], trail[fixed] = rules.weights[term] < 0, other
                            fixed += 1

        value, size, price = 0.0, 0, 0.0
        if alive:
            for label in range(labels):
                relaxed[label] = state[label] == 1
                size += relaxed[label]
                value += extra[label] * relaxed[label]
            for label in order:
                if state[label] != FREE:
                    continue
                if size >= most or (size >= least and extra[label] >= 0):
                    price = min(extra[label], price if price > 0 else 0.0)
                    break
                relaxed[label], size, value = 1, size + 1, value + extra[label]
                price = max(extra[label], 0.0)
            alive = least <= size <= most and value < best

        branch = -1
        if alive:
            # With a price on size, each free label costs `spare` to flip. A broken inequality needs a flip,
            # so the cheapest one is added to the bound and taken out of what is spare (dual ascent).
            for label in range(labels):
                spare[label] = abs(extra[label] - price)
            steepest = -1.0
            for rule in range(len(rules.bounds)):
                activity = 0
                for term in range(rules.starts[rule], rules.starts[rule + 1]):
                    activity += rules.weights[term] * relaxed[rules.labels[term]]
                if activity <= rules.bounds[rule]:
                    continue
                step, cheapest = np.inf, -1
                for term in range(rules.starts[rule], rules.starts[rule + 1]):
                    label = rules.labels[term]
                    if state[label] == FREE and (rules.weights[term] > 0) == relaxed[label] and spare[label] < step:
                        step, cheapest = spare[label], label
                value += step
                if value >= best:
                    alive = False
                    break
                for term in range(rules.starts[rule], rules.starts[rule + 1]):
                    if (rules.weights[term] > 0) == relaxed[rules.labels[term]]:
                        spare[rules.labels[term]] -= step
                if step > steepest:
                    steepest, branch = step, cheapest
            if alive and branch < 0:
                best, alive = value, False
                for label in range(labels):
                    best_set[label] = relaxed[label]

        if alive:
            marks[depth], retried[depth] = fixed, 0
            depth += 1
            state[branch], trail[fixed] = 1 - relaxed[branch], branch
            fixed += 1
            continue
        while depth and retried[depth - 1]:
            depth -= 1
        if not depth:
            return FOUND if best < np.inf else IMPOSSIBLE
        mark = marks[depth - 1]
        other_value = 1 - state[trail[mark]]
        for at in range(mark, fixed):
            if at < done:
                _charge(trail[at], state[trail[at]], -1, slack, rules)
            state[trail[at]] = FREE
        state[trail[mark]], retried[depth - 1] = other_value, 1
        done, fixed = mark, mark + 1
    return DECLINED


@kernel
def branch_and_bound(table: Floats, least: Ints, most: Ints, rules: Inequalities, budget: int) -> tuple[Ints, Ints]:
    """Declines a row that takes more than `budget` steps."""
    rows, labels, _ = table.shape
    picks, verdicts = np.zeros((rows, labels), np.int32), np.empty(rows, np.int8)
    slack = rules.bounds.copy()
    for rule in range(len(slack)):
        for term in range(rules.starts[rule], rules.starts[rule + 1]):
            slack[rule] -= min(rules.weights[term], 0)
    work = np.zeros((7, max(labels, len(slack))), np.int64)
    extra, spare, order = np.empty(labels), np.empty(labels), np.empty(labels, np.uint32)
    for row in range(rows):
        for label in range(labels):
            extra[label] = table[row, label, 1] - table[row, label, 0]
        for rule in range(len(slack)):
            work[6, rule] = slack[rule]
        sort_into(order, extra, labels)
        verdicts[row] = _search(extra, order, least[row], most[row], rules, budget, work, spare)
        for label in range(labels):
            picks[row, label] = work[0, label]
    return picks, verdicts
