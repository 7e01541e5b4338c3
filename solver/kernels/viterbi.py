"""The cheapest sequence that an automaton accepts."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.choice import lesser
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Automaton

LANES = 64
_TRELLIS = 1 << 18  # numbers; fewer rows go at once where more would not stay in cache


@kernel
def viterbi(table: Floats, pairs: Floats, automaton: Automaton) -> tuple[Ints, Ints]:
    """Rows go side by side, so that inner loops are vectorised. The way back is recomputed, not stored."""
    rows, positions, _ = table.shape
    labels, initial, final, starts, sources = automaton
    states = len(labels)
    picks, verdicts = np.zeros((rows, positions), np.int32), np.full(rows, IMPOSSIBLE, np.int8)
    weights = np.empty(len(sources))
    for state in range(states):
        for edge in range(starts[state], starts[state + 1]):
            weights[edge] = pairs[labels[sources[edge]], labels[state]]
    size = max(positions * states, 1)
    lanes = min(LANES, rows, max(_TRELLIS // size, 16 if size < _TRELLIS else 1))
    trellis, best = np.empty((positions, states, lanes)), np.empty(lanes)
    at = np.empty(lanes, np.uint32)
    for first in range(0, rows, max(lanes, 1)):
        count = min(lanes, rows - first)
        costs, paths = table[first : first + count], picks[first : first + count]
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
                    w0, w1, w2 = weights[edge], weights[e1], weights[e2]
                    for r in range(count):
                        near = lesser(before[s0, r] + w0, before[s1, r] + w1)
                        best[r] = lesser(lesser(near, before[s2, r] + w2), best[r])
                label = labels[state]
                for r in range(count):
                    trellis[t, state, r] = best[r] + costs[r, t, label]
        for r in range(count):
            least = np.inf
            for state in range(states):
                if final[state] and trellis[positions - 1, state, r] < least:
                    least, at[r], verdicts[first + r] = trellis[positions - 1, state, r], state, FOUND
        for t in range(positions - 1, -1, -1):
            before = trellis[max(t - 1, 0)]
            for r in range(count):
                if verdicts[first + r] != FOUND:
                    continue
                state = source = at[r]
                paths[r, t], least = labels[state], np.inf
                for edge in range(starts[state], starts[state + 1]):
                    total = before[sources[edge], r] + weights[edge]
                    source = sources[edge] if total < least else source
                    least = lesser(total, least)
                at[r] = source
    return picks, verdicts
