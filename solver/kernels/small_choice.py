"""The Bayes action under a small table, from the scores as they came, in one pass that also screens them.

Rows are transposed in blocks, so that inner loops run over rows.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.choice import highest_tie
from decispec.solver.kernels.fetching import LINE, prefetch
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.numbers import exp_minus, lesser

LANES = 128  # rows that are worked on side by side
_SUM, _LEAST, _RANK = 0, 1, 2  # the lines of working space


@kernel
def decide_small(
    scores: Floats,
    reading: tuple[bool, int, float, float],
    matrix: Floats,
    last: bool,
    variables: Floats,
    roles: Floats,
    charges: Floats,
    priced_cells: Floats,
    picks: Ints,
    least_risks: Floats,
) -> bool:
    """Fills `picks` and `least_risks`, each (rows,). Returns whether all the scores and variables were sound.

    scores: (rows, labels), or (rows, 1) for one of two labels.
    reading: whether they are logits; the label that one column scores, or -1; and for probabilities the greatest
        that one may be, and how far from 1 their sum.
    matrix: (actions, labels).
    variables: (any, rows), the inputs and the cells that are formulas.
    roles: (variables, 4): the least and the greatest that each may be, and the action and label of its cell, or -1.
    charges: (actions, rows or 1), which are added to the risks for the choice alone; or (0, 0).
    priced_cells: (actions, labels), which are likewise added to the matrix where there are charges; or (0, 0).
    """
    rows, width = scores.shape
    actions, labels = matrix.shape
    is_log, side, high, slack = reading
    stride = min(rows, LANES + 8)  # lines of a power of two in length would share cache sets
    block = np.zeros((labels + 2, stride))  # ends in zeros, since labels are taken three at a time
    risks, criteria, work = np.empty((actions, stride)), np.empty((len(charges), stride)), np.empty((3, stride))
    chosen_by = criteria if len(charges) else risks
    flat, faults = scores.reshape(rows * width), 0
    per_action = LANES * width // actions + 1  # numbers of the next block to prefetch, rounded up
    for start in range(0, rows, LANES):
        count, first = min(LANES, rows - start), np.uint64(start)

        # The weights of the labels.
        if side >= 0:
            for r in range(count):
                score = flat[first + np.uint64(r)]
                block[side, r], block[1 - side, r] = score, 0.0 if is_log else 1 - score
        else:
            for y in range(labels):
                for r in range(count):
                    block[y, r] = flat[np.uint64((start + r) * width + y)]
        for r in range(count):
            work[_SUM, r], work[_LEAST, r] = 0.0, np.inf
        if is_log:
            for y in range(labels):
                for r in range(count):
                    work[_LEAST, r] = lesser(-block[y, r], work[_LEAST, r])
            for y in range(labels):
                for r in range(count):
                    gap = -work[_LEAST, r] - block[y, r]
                    faults += not gap >= 0  # a score is NaN, or the greatest is not finite
                    block[y, r] = exp_minus(gap)
        for y in range(labels):
            for r in range(count):
                faults += not ((block[y, r] >= 0) & (block[y, r] <= high))
                work[_SUM, r] += block[y, r]
        for r in range(count):
            faults += not abs(work[_SUM, r] - 1) <= slack
            work[_LEAST, r], work[_RANK, r] = np.inf, np.inf

        # The risks.
        for a in range(actions):
            ahead = (start + LANES) * width + a * per_action
            for i in range(ahead, min(ahead + per_action, len(flat)), LINE):
                prefetch(flat, i)
            for r in range(count):
                risks[a, r] = 0.0
            for y in range(0, labels, 3):
                c0, c1, c2 = matrix[a, y], matrix[a, min(y + 1, labels - 1)], matrix[a, min(y + 2, labels - 1)]
                for r in range(count):
                    risks[a, r] += c0 * block[y, r] + c1 * block[y + 1, r] + c2 * block[y + 2, r]
        for v in range(len(roles)):
            least, most, a, y = roles[v, 0], roles[v, 1], int(roles[v, 2]), int(roles[v, 3])
            for r in range(count):
                value = variables[v, first + np.uint64(r)]
                faults += not ((value >= least) & (value <= most))
            for r in range(count if a >= 0 else 0):
                risks[a, r] += variables[v, first + np.uint64(r)] * block[y, r]
        for a in range(len(charges)):
            if charges.shape[1] == 1:
                for r in range(count):
                    criteria[a, r] = risks[a, r] + charges[a, 0] * work[_SUM, r]
            else:
                for r in range(count):
                    criteria[a, r] = risks[a, r] + charges[a, first + np.uint64(r)] * work[_SUM, r]
            for y in range(priced_cells.shape[1]):
                cell = priced_cells[a, y]
                for r in range(count if cell else 0):
                    criteria[a, r] += cell * block[y, r]

        # The choice. Actions go in pairs, which halves the passes; an odd one out is paired with itself.
        for a in range(0, actions, 2):
            b = min(a + 1, actions - 1)
            for r in range(count):
                work[_LEAST, r] = lesser(chosen_by[b, r], lesser(chosen_by[a, r], work[_LEAST, r]))
        for r in range(count):
            work[_LEAST, r] = highest_tie(work[_LEAST, r])
        for a in range(0, actions, 2):
            b = min(a + 1, actions - 1)
            # A rank in the order for ties is a float, to share vector instructions with the risks.
            rank_a, rank_b = float(actions - 1 - a if last else a), float(actions - 1 - b if last else b)
            for r in range(count):
                a_if_tied = np.inf if chosen_by[a, r] > work[_LEAST, r] else rank_a
                b_if_tied = np.inf if chosen_by[b, r] > work[_LEAST, r] else rank_b
                work[_RANK, r] = lesser(lesser(a_if_tied, b_if_tied), work[_RANK, r])
        for r in range(count):
            pick = np.int32(lesser(work[_RANK, r], actions - 1.0))
            picks[first + np.uint64(r)] = actions - 1 - pick if last else pick
        for r in range(count):
            work[_LEAST, r] = risks[np.uint32(picks[first + np.uint64(r)]), r]
        for r in range(count):
            least_risks[first + np.uint64(r)] = work[_LEAST, r] / work[_SUM, r]
    return faults == 0
