"""The cheapest sequence that an automaton accepts (Viterbi, 1967)."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.numbers import lesser
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Automaton

LANES = 64  # rows that are worked on side by side
_TRELLIS = 1 << 18  # numbers; fewer rows go at once where more would not stay in cache


@kernel
def viterbi(table: Floats, pairs: Floats, automaton: Automaton) -> tuple[Ints, Ints]:
    """Rows go side by side, so that inner loops are vectorised. Back pointers are recomputed, not stored.

    table: (rows, positions, labels).
    pairs: (labels, labels), the cost of a step from one label to the next.
    Returns picks (rows, positions) and verdicts (rows,).
    """
    rows, positions, _ = table.shape
    labels, initial, final, starts, sources = automaton
    states = len(labels)
    picks = np.zeros((rows, positions), np.int32)
    verdicts = np.full(rows, IMPOSSIBLE, np.int8)
    edge_costs = np.empty(len(sources))
    for state in range(states):
        for edge in range(starts[state], starts[state + 1]):
            edge_costs[edge] = pairs[labels[sources[edge]], labels[state]]

    size = max(positions * states, 1)
    fewest_lanes = 16 if size < _TRELLIS else 1
    lanes = min(LANES, rows, max(_TRELLIS // size, fewest_lanes))
    trellis = np.empty((positions, states, lanes))  # the least cost of a prefix that ends in each state
    best = np.empty(lanes)
    current = np.empty(lanes, np.uint32)  # each row's state on the way back
    for first in range(0, rows, max(lanes, 1)):
        count = min(lanes, rows - first)
        costs = table[first : first + count]
        paths = picks[first : first + count]

        for t in range(positions):
            before = trellis[max(t - 1, 0)]
            for state in range(states):
                opening = 0.0 if t == 0 and initial[state] else np.inf
                for r in range(count):
                    best[r] = opening
                end = np.int64(starts[state + 1]) if t else 0
                for edge in range(np.int64(starts[state]), end, 3):  # three at once, the last maybe repeated
                    e1, e2 = min(edge + 1, end - 1), min(edge + 2, end - 1)
                    s0, s1, s2 = sources[edge], sources[e1], sources[e2]
                    c0, c1, c2 = edge_costs[edge], edge_costs[e1], edge_costs[e2]
                    for r in range(count):
                        best_of_two = lesser(before[s0, r] + c0, before[s1, r] + c1)
                        best_of_three = lesser(best_of_two, before[s2, r] + c2)
                        best[r] = lesser(best_of_three, best[r])
                label = labels[state]
                for r in range(count):
                    trellis[t, state, r] = best[r] + costs[r, t, label]

        for r in range(count):
            least = np.inf
            for state in range(states):
                if final[state] and trellis[positions - 1, state, r] < least:
                    least = trellis[positions - 1, state, r]
                    current[r] = state
                    verdicts[first + r] = FOUND

        for t in range(positions - 1, -1, -1):
            before = trellis[max(t - 1, 0)]
            for r in range(count):
                if verdicts[first + r] != FOUND:
                    continue
                state = source = current[r]
                paths[r, t] = labels[state]
                least = np.inf
                for edge in range(starts[state], starts[state + 1]):
                    total = before[sources[edge], r] + edge_costs[edge]
                    source = sources[edge] if total < least else source
                    least = lesser(total, least)
                current[r] = source
    return picks, verdicts
