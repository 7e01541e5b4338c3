"""The lowest of each row's lines, as a price rises.

`heights` and `slopes` are (actions, rows), so that inner loops run over rows.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import allocating_helper, helper, inline, kernel
from decispec.solver.kernels.numbers import lesser

_PARALLEL = 1e-11  # lines whose slopes differ by less than this share stay within the tolerance for ties


@kernel
def lowest(heights: Floats, tolerance: float, last: bool) -> Ints:
    """(rows,): the lowest line at the start, under the rule for ties."""
    actions, rows = heights.shape
    limits, picks = np.full(rows, np.inf), np.zeros(rows, np.int32)
    for action in range(actions):
        for row in range(rows):
            limits[row] = lesser(heights[action, row], limits[row])
    for row in range(rows):
        limits[row] += tolerance * abs(limits[row])
    for step in range(actions):
        action = step if last else actions - 1 - step
        for row in range(rows):
            picks[row] = action if heights[action, row] <= limits[row] else picks[row]
    return picks


@inline
def _may_pass_under(gap: float, drop: float, slope: float, end: float) -> bool:
    """Of a line that is `gap` above one of this slope, and falls faster by `drop`. It takes no division."""
    return (drop > _PARALLEL * abs(slope)) & (gap <= 1.001 * end * drop)


@allocating_helper
def _may_switch(heights: Floats, slopes: Floats, first: Ints, end: float) -> Mask:
    actions, rows = heights.shape
    height, slope, may_switch = np.empty(rows), np.empty(rows), np.zeros(rows, np.bool_)
    for row in range(rows):
        pick = np.uint32(first[row])
        height[row], slope[row] = heights[pick, row], slopes[pick, row]
    for action in range(actions):
        for row in range(rows):
            gap, drop = heights[action, row] - height[row], slope[row] - slopes[action, row]
            may_switch[row] |= _may_pass_under(gap, drop, slope[row], end)
    return may_switch


@helper
def _next_line(
    heights: Floats, slopes: Floats, row: int, pick: int, end: float, tolerance: float, last: bool
) -> tuple[int, float]:
    """The first to pass under this one, and where. The rule for ties, not rounding, chooses among lines that tie."""
    height, slope, following, soonest = heights[pick, row], slopes[pick, row], pick, np.inf
    for action in range(len(heights)):
        gap, drop = heights[action, row] - height, slope - slopes[action, row]
        if _may_pass_under(gap, drop, slope, end):
            at = gap / drop if gap > tolerance * abs(height) else 0.0
            if at < soonest:
                following, soonest = action, at
    if soonest < end:
        rise = soonest * slope
        highest_tie = height + rise + tolerance * (abs(height) + abs(rise))
        for action in range(len(heights)):
            is_as_steep = abs(slopes[action, row] - slopes[following, row]) <= _PARALLEL * abs(slopes[following, row])
            is_tied = is_as_steep and heights[action, row] + soonest * slopes[action, row] <= highest_tie
            if is_tied and slopes[action, row] < slope and (action > following) == last:
                following = action
    return following, soonest


@kernel
def crossings(
    heights: Floats, slopes: Floats, first: Ints, end: float, tolerance: float, last: bool
) -> tuple[Ints, Floats, Ints, Ints]:
    """Each time before `end` that a line passes under a row's lowest: the row, where, and the lines before and after.

    first: (rows,), the lowest line at the start.
    """
    moving = _places_of(_may_switch(heights, slopes, first, end))
    most = len(moving) * (len(heights) - 1)  # each crossing is to a lower slope
    rows, places = np.empty(most, np.int64), np.empty(most)
    before, after = np.empty(most, np.int32), np.empty(most, np.int32)
    found = 0
    for row in moving:
        pick, reached = int(first[row]), 0.0
        while True:
            following, soonest = _next_line(heights, slopes, row, pick, end, tolerance, last)
            if not soonest < end:
                break
            reached = max(reached, soonest)
            rows[found], places[found], before[found], after[found] = row, reached, pick, following
            pick, found = following, found + 1
    return rows[:found], places[:found], before[:found], after[:found]


@allocating_helper
def _places_of(marks: Mask) -> Ints:
    """As `np.flatnonzero`, with no branch to mispredict."""
    places, count = np.empty(len(marks), np.int64), 0
    for place in range(len(marks)):
        places[np.uint64(count)] = place
        count += marks[place]
    return places[:count]


@kernel
def products(cells: Floats, weights: Floats) -> Floats:
    """(actions, labels) by (labels, rows). Unlike BLAS, it rounds the same way wherever a row falls in the batch."""
    (actions, labels), rows = cells.shape, weights.shape[1]
    table = np.zeros((actions, rows))
    for action in range(actions):
        for label in range(labels):
            cell = cells[action, label]
            for row in range(rows if cell else 0):
                table[action, row] += cell * weights[label, row]
    return table


@kernel
def count_marked(marks: Mask, picks: Ints, truth: Ints) -> tuple[int, int]:
    """The rows whose cell is marked in each of two tables, (2, actions + 1, labels). The last line is for no action."""
    first = second = 0
    for row in range(len(picks)):
        pick, label = picks[row], np.uint32(truth[row])
        first += marks[0, pick, label]
        second += marks[1, pick, label]
    return first, second
