"""Sums over a table of cells, (actions, labels), for many rows."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import kernel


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
