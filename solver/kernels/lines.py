"""The lowest of each row's lines, as a price rises.

`heights` and `slopes` are (actions, rows), so that inner loops run over rows.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import allocating_helper, helper, inline, kernel
from decispec.solver.kernels.numbers import lesser

_PARALLEL = 1e-11  # lines whose slopes differ by less than this share stay within the tolerance for ties
_WITH_ROOM = 1.001  # so that rounding rules out no crossing just before the end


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
    return (drop > _PARALLEL * abs(slope)) & (gap <= _WITH_ROOM * end * drop)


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
        rise, steep = soonest * slope, slopes[following, row]
        highest_tie = height + rise + tolerance * (abs(height) + abs(rise))
        for action in range(len(heights)):
            own_slope = slopes[action, row]
            is_as_steep = own_slope < slope and abs(own_slope - steep) <= _PARALLEL * abs(steep)
            if is_as_steep and heights[action, row] + soonest * own_slope <= highest_tie:
                following = max(action, following) if last else min(action, following)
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
