"""The lowest of each row's lines, as a price rises. `heights` and `slopes` are (rows, actions)."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import kernel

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
def next_crossings(heights: Floats, slopes: Floats, rows: Ints, picks: Ints, last: bool) -> tuple[Ints, Floats]:
    """For each of `rows`: the line that first passes under its pick, and where. If none does, at infinity."""
    following, places = picks.copy(), np.empty(len(rows))
    for i, row in enumerate(rows):
        height, slope, soonest = heights[row, picks[i]], slopes[row, picks[i]], np.inf
        for action in range(heights.shape[1]):
            drop = slope - slopes[row, action]
            if drop > _PARALLEL * abs(slope):
                at = (heights[row, action] - height) / drop
                if at < soonest or (last and at == soonest):
                    following[i], soonest = action, at
        places[i] = soonest
    return following, places


@kernel
def products(probabilities: Floats, cells: Floats) -> Floats:
    """(rows, labels) by (actions, labels). Unlike BLAS, it rounds the same way wherever a row falls in the batch."""
    table = np.empty((len(probabilities), len(cells)))
    for row in range(len(probabilities)):
        for action in range(len(cells)):
            total = 0.0
            for label in range(cells.shape[1]):
                total += probabilities[row, label] * cells[action, label]
            table[row, action] = total
    return table
