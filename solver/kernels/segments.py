"""The cheapest tags that an automaton accepts, where whole spans have costs (Sarawagi and Cohen, 2004)."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import helper, kernel
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, Found, SpanAutomaton

_NONE = -1


@helper
def _stay(automaton: SpanAutomaton, kind: int, table: Floats, t: int, inside: Floats, came_from: Ints) -> None:
    """Takes a span of this type on to position t. `inside` and `came_from` are (positions, states)."""
    labels, _, _, starts, sources = automaton.joins
    for i in range(automaton.state_starts[kind], automaton.state_starts[kind + 1]):
        state, least = automaton.states[i], np.inf
        for edge in range(starts[state], starts[state + 1]):
            if inside[t - 1, sources[edge]] < least:
                least, came_from[t, state] = inside[t - 1, sources[edge]], sources[edge]
        inside[t, state] = least + table[t, labels[state]]


@kernel
def best_segments(
    table: Floats, openings: Floats, listed: Found, costs: Floats, automaton: SpanAutomaton
) -> tuple[Ints, Ints]:
    """Viterbi in which any span pays to open, with a short cut over each span that is listed.

    table: (rows, positions, tags), the costs of the tags themselves.
    openings: (tags,), what a span costs that opens with this tag, unless it is listed. It is the same for a type.
    costs: (spans,), of those that are listed. None is dearer than if it were not.
    Returns picks (rows, positions) and verdicts (rows,).
    """
    rows, positions, _ = table.shape
    labels, initial, final, break_starts, break_sources = automaton.breaks
    _, _, _, join_starts, join_sources = automaton.joins
    members, member_starts = automaton.states, automaton.state_starts
    picks = np.zeros((rows, positions), np.int32)
    verdicts = np.full(rows, IMPOSSIBLE, np.int8)

    # The least cost of a prefix that ends in each state, and the state before.
    shape = (positions, len(labels))
    opened, opened_from = np.empty(shape), np.zeros(shape, np.int32)  # with no span running on into it
    plain, plain_from = np.empty(shape), np.zeros(shape, np.int32)  # in no listed span; from _NONE if it opened
    inside, inside_from = np.empty(shape), np.zeros(shape, np.int32)  # in the listed span at hand
    closed, closed_by = np.empty(shape), np.zeros(shape, np.int64)  # with no span running on from it; by which span

    span = 0
    for row in range(rows):
        own = table[row]
        closed[:] = np.inf
        for t in range(positions):
            is_a_start = span < len(costs) and listed.rows[span] == row and listed.starts[span] == t
            for state in range(len(labels)):
                if openings[labels[state]] == np.inf and not is_a_start:
                    plain[t, state] = np.inf
                    continue
                least, source = 0.0 if t == 0 and initial[state] else np.inf, 0
                for edge in range(break_starts[state], break_starts[state + 1] if t else 0):
                    before = closed[t - 1, break_sources[edge]]
                    source = edge if before < least else source
                    least = min(before, least)
                opened[t, state], opened_from[t, state] = least + own[t, labels[state]], source
                least, source = least + openings[labels[state]], _NONE
                for edge in range(join_starts[state], join_starts[state + 1] if t else 0):
                    if plain[t - 1, join_sources[edge]] < least:
                        least, source = plain[t - 1, join_sources[edge]], join_sources[edge]
                plain[t, state], plain_from[t, state] = least + own[t, labels[state]], source
                if plain[t, state] <= closed[t, state]:
                    closed[t, state], closed_by[t, state] = plain[t, state], _NONE

            kind, reached = _NONE, t
            while span < len(costs) and listed.rows[span] == row and listed.starts[span] == t:
                if listed.types[span] != kind:
                    kind, reached = listed.types[span], t
                    for i in range(member_starts[kind], member_starts[kind + 1]):
                        inside[t, members[i]] = opened[t, members[i]]
                while reached < listed.ends[span] - 1:
                    reached += 1
                    _stay(automaton, kind, own, reached, inside, inside_from)
                for i in range(member_starts[kind], member_starts[kind + 1]):
                    total = inside[reached, members[i]] + costs[span]
                    if total < closed[reached, members[i]]:
                        closed[reached, members[i]], closed_by[reached, members[i]] = total, span
                span += 1

        least, current = np.inf, _NONE
        for last in range(len(labels)):
            if final[last] and closed[-1, last] < least:
                least, current, verdicts[row] = closed[-1, last], last, FOUND
        at = positions - 1 if current != _NONE else _NONE
        while at >= 0:
            taken = closed_by[at, current]
            if taken == _NONE:
                while plain_from[at, current] != _NONE:
                    picks[row, at] = labels[current]
                    current = plain_from[at, current]
                    at -= 1
            else:
                start, own_kind = listed.starts[taken], listed.types[taken]
                for i in range(member_starts[own_kind], member_starts[own_kind + 1]):
                    inside[start, members[i]] = opened[start, members[i]]
                for later in range(start + 1, at + 1):
                    _stay(automaton, own_kind, own, later, inside, inside_from)
                while at > start:
                    picks[row, at] = labels[current]
                    current = inside_from[at, current]
                    at -= 1
            picks[row, at] = labels[current]
            if at:
                current = break_sources[opened_from[at, current]]
            at -= 1
    return picks, verdicts
