"""The spans of one row's tags, as literals that can have costs."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.arrays import Floats, Ints
from decispec.solver.objectives import BySpan

_Sum = cp_model.LinearExpr | int


def add_spans(model: cp_model.CpModel, picks: Ints, row: BySpan) -> tuple[Ints, Floats]:
    """`picks` is the literal of each tag at each position. Returns new literals, and their costs.

    Each span of the tags is paid for once: as the listed span that it is, or else as a wrong one.
    """
    roles, (listed, net_costs) = row.chances.roles, row.net_costs()
    priced = [(model.new_bool_var(""), cost) for cost in net_costs.tolist()]
    starting, ending = defaultdict(list), defaultdict(list)
    for (literal, _), start, kind, end in zip(priced, *(each.tolist() for each in listed[1:]), strict=True):
        starting[kind, start].append(literal)
        ending[kind, end - 1].append(literal)

    def any_of(t: int, tags: Ints) -> _Sum:
        variables = {at: model.get_bool_var_from_proto_index(max(at, ~at)) for at in picks[t, tags].tolist()}
        return sum(variable if at >= 0 else 1 - variable for at, variable in variables.items())

    for kind, wrong in enumerate(row.wrong.tolist()):
        tags, joins = np.flatnonzero(roles.types == kind), slice(*roles.join_starts[kind : kind + 2])
        joined: _Sum = 0  # whether a span of this type runs on into the position
        running: _Sum = 0  # whether a listed one does
        for t in range(len(picks)):
            joins_next, runs_on, unlisted = (model.new_bool_var("") for _ in range(3))
            is_open = any_of(t, roles.befores[joins])
            goes_on = any_of(t + 1, roles.afters[joins]) if t + 1 < len(picks) else 0
            model.add(joins_next <= is_open)
            model.add(joins_next <= goes_on)
            model.add(joins_next >= is_open + goes_on - 1)

            model.add(unlisted + sum(starting[kind, t]) == any_of(t, tags) - joined)
            model.add(runs_on + sum(ending[kind, t]) == running + sum(starting[kind, t]))
            model.add(runs_on <= joins_next)
            model.add(sum(ending[kind, t]) + joins_next <= any_of(t, tags))
            priced.append((unlisted, wrong))
            joined, running = joins_next, runs_on
    priced = [(literal, cost) for literal, cost in priced if cost]
    return np.array([literal.index for literal, _ in priced], int), np.array([cost for _, cost in priced], float)
