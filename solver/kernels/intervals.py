"""The cheapest set of spans that do not overlap, or that do not cross.

`table` is (rows, starts x widths, 1 + labels), and option 0 leaves a span out. Where that is forbidden, the span is
*forced*.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import helper, kernel
from decispec.solver.kernels.precision import SPREAD
from decispec.solver.kernels.records import DECLINED, FOUND, HUGE, IMPOSSIBLE, Counters


@kernel
def are_apart(picks: Ints, width: int, may_nest: bool) -> Mask:
    """Whether each row's spans end within it, and none overlaps another unless it may lie within it."""
    length = picks.shape[1] // width
    result = np.ones(len(picks), np.bool_)
    ends = np.empty(picks.shape[1] + 1, np.int64)  # of the spans around the one at hand, after the row's own
    for row in range(len(picks)):
        depth, ends[0] = 0, length
        for start in range(length):
            while ends[depth] <= start:
                depth -= 1
            for last in range(width - 1, -1, -1):
                if picks[row, start * width + last]:
                    end = start + last + 1
                    result[row] &= end <= ends[depth] and (may_nest or depth == 0)
                    depth += 1
                    ends[depth] = end
    return result


@helper
def _is_drowned(costs: Floats) -> bool:
    """Whether it costs so much to leave some span out that small costs are lost beside that gain."""
    largest = 0.0
    for slot in range(len(costs)):
        if costs[slot, 0] < np.inf:
            largest = max(largest, costs[slot, 0])
    if largest >= HUGE:
        for slot in range(len(costs)):
            for cost in costs[slot]:
                if 0 < abs(cost) < largest / SPREAD:
                    return True
    return False


@kernel
def best_flat(table: Floats, width: int, counters: Counters) -> tuple[Ints, Ints]:
    """Weighted interval scheduling, in each state of the counters. Returns picks (rows, slots) and verdicts (rows,)."""
    rows, slots, options = table.shape
    length, states = slots // width, len(counters.final)
    picks = np.zeros((rows, slots), np.int32)
    verdicts = np.full(rows, IMPOSSIBLE, np.int8)
    best = np.empty((length + 1, states))  # of what is left from a position on, above the cost of no spans there
    choice = np.empty((length, states), np.int64)  # its first step: last * options + option, or 0 for no span
    forced = np.zeros(length + 1, np.int64)  # how many forced spans start from a position on
    for row in range(rows):
        costs = table[row]
        if _is_drowned(costs):
            verdicts[row] = DECLINED
            continue
        for state in range(states):
            best[length, state] = 0.0 if counters.final[state] else np.inf
        for start in range(length - 1, -1, -1):
            forced[start] = forced[start + 1]
            for last in range(width):
                forced[start] += costs[start * width + last, 0] == np.inf
            for state in range(states):
                best[start, state] = best[start + 1, state] if forced[start] == forced[start + 1] else np.inf
                choice[start, state] = 0
            for last in range(min(width, length - start)):
                slot, end = start * width + last, start + last + 1
                is_forced = costs[slot, 0] == np.inf
                if forced[start] - forced[end] != is_forced:
                    continue
                for option in range(1, options):
                    cost = costs[slot, option] - (0.0 if is_forced else costs[slot, 0])
                    for state in range(states):
                        after = counters.after[state, option - 1]
                        if after >= 0 and cost + best[end, after] < best[start, state]:
                            best[start, state], choice[start, state] = cost + best[end, after], last * options + option
        if best[0, 0] < np.inf:
            verdicts[row], start, state = FOUND, 0, 0
            while start < length:
                last, option = divmod(choice[start, state], options)
                if option:
                    picks[row, start * width + last], state = option, counters.after[state, option - 1]
                start += last + 1
    return picks, verdicts


@kernel
def best_nested(table: Floats, width: int) -> tuple[Ints, Ints]:
    """A stretch holds its own span or not, and the best of its splits in two. The row is a chain of stretches.

    To hold more forced spans comes before any cost. Returns picks (rows, slots) and verdicts (rows,).
    """
    rows, slots, options = table.shape
    length = slots // width
    picks = np.zeros((rows, slots), np.int32)
    verdicts = np.full(rows, IMPOSSIBLE, np.int8)
    # By start and width - 1. The last column is for all that is left of the row.
    best, held = np.zeros((length + 1, width + 1)), np.zeros((length + 1, width + 1), np.int64)
    split, own = np.zeros((length + 1, width + 1), np.int64), np.zeros((length + 1, width + 1), np.int32)
    waiting = np.empty((length + 1, 2), np.int64)
    for row in range(rows):
        costs = table[row]
        if _is_drowned(costs):
            verdicts[row] = DECLINED
            continue
        for start in range(length - 1, -1, -1):
            widths = min(width, length - start)
            for column in range(widths + 1):
                is_rest = column == widths
                last = width if is_rest else column
                least, most, split[start, last] = 0.0, 0, 0
                for first in range(column):  # the width - 1 of the left part
                    middle, other = start + first + 1, width if is_rest else last - first - 1
                    cost, count = best[start, first] + best[middle, other], held[start, first] + held[middle, other]
                    if first == 0 or count > most or (count == most and cost < least):
                        least, most, split[start, last] = cost, count, first
                own[start, last] = 0
                if not is_rest:
                    slot, option = start * width + last, 0
                    for other in range(1, options):
                        option = other if costs[slot, other] < costs[slot, option] else option
                    if option:
                        is_forced = costs[slot, 0] == np.inf
                        least += costs[slot, option] - (0.0 if is_forced else costs[slot, 0])
                        most += is_forced
                        own[start, last] = option
                best[start, last], held[start, last] = least, most
        if held[0, width] < (costs[:, 0] == np.inf).sum():
            continue
        verdicts[row], size = FOUND, 1
        waiting[0, 0], waiting[0, 1] = 0, width
        while size:
            size -= 1
            start, last = waiting[size, 0], waiting[size, 1]
            if own[start, last]:
                picks[row, start * width + last] = own[start, last]
            if last and start < length:
                first = split[start, last]
                waiting[size, 0], waiting[size, 1] = start + first + 1, width if last == width else last - first - 1
                waiting[size + 1, 0], waiting[size + 1, 1] = start, first
                size += 2
    return picks, verdicts
