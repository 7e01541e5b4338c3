"""Telling when float64 sums cannot be trusted to find an optimum."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.records import HUGE

SPREAD = 1e9  # a cost this many times smaller than another keeps too few digits in their sum
OVERFLOWS = 1e290  # a sum of costs above this may not be finite


@kernel
def drowns_small_costs(table: Floats, picks: Ints, found: Mask) -> Mask:
    """Rows whose sums hold a huge cost beside far smaller ones, or may have overflowed.

    A huge cost that is not picked does no harm, so masks such as -1e30 stay on the kernels.

    table: (rows, slots, options).
    picks: (rows, slots).
    found: (rows,), where the picks are a solution.
    Returns (rows,).
    """
    rows, slots, options = table.shape
    flat = table.reshape(rows, slots * options)
    result = np.zeros(rows, np.bool_)
    for row in range(rows):
        costs = flat[row]
        if not found[row]:
            for cost in costs:
                result[row] |= OVERFLOWS < abs(cost) < np.inf
            continue
        huge_costs = huge_gains = 0  # the gains enter a kernel's sums even if they are not picked
        for i in range(len(costs)):
            huge_costs += costs[i] >= HUGE
            huge_gains += costs[i] <= -HUGE
        largest = 0.0
        for i in range(len(costs) if huge_gains else 0):
            largest = max(largest, -costs[i])
        for slot in range(slots if huge_costs else 0):
            largest = max(largest, table[row, slot, picks[row, slot]])
        if largest >= HUGE:
            for cost in costs:
                result[row] |= 0 < abs(cost) < largest / SPREAD or largest > OVERFLOWS
    return result
