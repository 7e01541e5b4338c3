"""The lowest of each row's lines, as a price rises. `heights` and `slopes` are (rows, actions)."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.small_choice import LANES

_PARALLEL = 1e-11  # lines whose slopes differ by less than this share stay within the tolerance for ties


@kernel
def lowest(heights: Floats, tolerance: float, last: bool) -> Ints:
    """(rows,): the lowest line at the start, under the rule for ties."""
    rows, actions = heights.shape
    picks = np.zeros(rows, np.int64)
    for row in range(rows):
        least = heights[row, 0]
        for action in range(1, actions):
            least = min(least, heights[row, action])
        limit, pick = least + tolerance * abs(least), 0
        for step in range(actions):
            action = step if last else actions - 1 - step
            pick = action if heights[row, action] <= limit else pick
        picks[row] = pick
    return picks


@kernel
def crossings(heights: Floats, slopes: Floats, first: Ints, end: float, last: bool) -> tuple[Ints, Floats, Ints, Ints]:
    """Each time before `end` that a line passes under a row's lowest: the row, where, and the lines before and after.

    first: (rows,), the lowest line at the start.
    """
    most = len(heights) * (heights.shape[1] - 1)  # each crossing is to a lower slope
    rows, places = np.empty(most, np.int64), np.empty(most)
    before, after = np.empty(most, np.int64), np.empty(most, np.int64)
    found = 0
    for row in range(len(heights)):
        pick, reached = first[row], 0.0
        while True:
            height, slope, following, soonest = heights[row, pick], slopes[row, pick], pick, np.inf
            for action in range(heights.shape[1]):
                gap, drop = heights[row, action] - height, slope - slopes[row, action]
                if (drop > _PARALLEL * abs(slope)) & (gap <= 2 * end * drop):  # no division if far past the end
                    at = gap / drop
                    if at < soonest or (last and at == soonest):
                        following, soonest = action, at
            if not soonest < end:
                break
            reached = max(reached, soonest)
            rows[found], places[found], before[found], after[found] = row, reached, pick, following
            pick, found = following, found + 1
    return rows[:found], places[:found], before[:found], after[:found]


@kernel
def products(weights: Floats, cells: Floats) -> Floats:
    """(rows, labels), probabilities up to a factor, by (actions, labels).

    Unlike BLAS, it rounds the same way wherever a row falls in the batch.
    """
    actions, labels = cells.shape
    table = np.empty((len(weights), actions))
    columns, mass, total = np.empty((labels, LANES + 8)), np.empty(LANES), np.empty(LANES)
    for start in range(0, len(weights), LANES):
        given, found = weights[start : start + LANES], table[start : start + LANES]
        for r in range(len(given)):
            mass[r] = 0.0
        for label in range(labels):
            for r in range(len(given)):
                columns[label, r] = given[r, label]
                mass[r] += given[r, label]
        for action in range(actions):
            for r in range(len(given)):
                total[r] = 0.0
            for label in range(labels):
                cell = cells[action, label]
                for r in range(len(given)):
                    total[r] += columns[label, r] * cell
            for r in range(len(given)):
                total[r] /= mass[r]
            for r in range(len(given)):
                found[r, action] = total[r]
    return table
