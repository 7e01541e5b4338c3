"""The open rows of a batch, written to CP-SAT."""

from __future__ import annotations

import time

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.batch.groups import split_by
from decispec.solver.batch.system import System
from decispec.solver.cpsat.encoding import holds
from decispec.solver.cpsat.minimise import Minimum, minimise
from decispec.solver.cpsat.workers import Workers
from decispec.solver.kernels.records import DEAREST
from decispec.solver.scaling import exact_sum, nearest_float, quarter_gaps, typical_size

_COARSER = 64  # a batch has more costs than a row, and a second round of CP-SAT is dear


def extra_cost(risks: Floats, picks: Ints, other: Ints) -> int:
    """Exactly what one plan costs beyond another."""
    rows = np.flatnonzero(picks != other)
    return exact_sum(risks[rows, picks[rows]].tolist()) - exact_sum(risks[rows, other[rows]].tolist())


def _alike(rows: Ints, risks: Floats, system: System) -> list[list[int]]:
    """Rows that no cost or limit tells apart. CP-SAT is asked only how many of them get each action."""
    groups: dict[bytes | int, list[int]] = {}
    keys = np.hstack([risks.view(np.int64), system.targets[:, rows].T, *system.weights[:, rows]])
    may_overflow = (np.isfinite(risks) & (np.abs(risks) > DEAREST)).any(1)
    for row, key, is_alone in zip(rows.tolist(), keys, np.atleast_1d(may_overflow), strict=True):
        groups.setdefault(row if is_alone else key.tobytes(), []).append(row)
    return list(groups.values())


def _add_limits(model: cp_model.CpModel, system: System, room: Ints, terms: list[cp_model.LinearExprT]) -> None:
    matrix = system.matrix
    for start, end, left in zip(matrix.indptr[:-1], matrix.indptr[1:], room.tolist(), strict=True):
        sums = [terms[each] for each in matrix.indices[start:end]]
        model.add(cp_model.LinearExpr.weighted_sum(sums, matrix.data[start:end].tolist()) <= left)


def _sums(
    model: cp_model.CpModel, system: System, variables: list[cp_model.IntVar], targets: Ints, weights: Ints
) -> list[cp_model.LinearExprT]:
    """What the open rows add to each sum. A sum that is held against another gets a variable, to branch on."""
    matrix = system.matrix
    sums: list[cp_model.LinearExprT] = [0] * matrix.shape[1]
    compared = set(matrix[system.compares].indices.tolist())
    for own_targets, own_weights in zip(targets, weights, strict=True):
        used = np.flatnonzero(own_weights)
        for part in split_by(own_targets[used]) if len(used) else ():
            target, factors = int(own_targets[used[part[0]]]), own_weights[used[part]]
            sums[target] = cp_model.LinearExpr.weighted_sum([variables[i] for i in used[part]], factors.tolist())
            if target in compared:
                total = model.new_int_var(int(factors[factors < 0].sum()), int(factors[factors > 0].sum()), "")
                model.add(total == sums[target])
                sums[target] = total
    return sums


def best_among(
    risks: Floats, system: System, allowed: Mask, seconds: float, workers: Workers
) -> tuple[Minimum, Ints | None]:
    """The best plan among the allowed actions, with a bound on its regret."""
    started, picks = time.monotonic(), allowed.argmax(1)
    is_open = allowed.sum(1) > 1
    settled = np.flatnonzero(~is_open)
    model, variables = cp_model.CpModel(), list[cp_model.IntVar]()
    groups = _alike(np.flatnonzero(is_open), np.where(allowed[is_open], risks[is_open], np.inf), system)
    moves = []  # for each variable: it gives so many of the rows like this one that action
    for group in groups:
        counts = [1 << bit for bit in range(len(group).bit_length())]
        own = [(group[0], action, count) for action in np.flatnonzero(allowed[group[0]]) for count in counts]
        bits = [model.new_bool_var("") for _ in own]
        if len(group) == 1:
            model.add_exactly_one(bits)
        else:
            model.add(cp_model.LinearExpr.weighted_sum(bits, [count for _, _, count in own]) == len(group))
        moves += own
        variables += bits
    literals, (rows, actions, times) = np.arange(len(moves)), np.array(moves, int).reshape(-1, 3).T
    sums = _sums(model, system, variables, system.targets[:, rows], system.weights[:, rows, actions] * times)
    _add_limits(model, system, system.room(system.sums(picks, settled)), sums)

    regrets = quarter_gaps(risks[rows, actions], risks[rows].min(1))
    costs = np.append(regrets.real * times, regrets.imag * times)  # each regret, and its rounding error
    terms = np.flatnonzero(costs)
    typical = min(typical_size(regrets.real, 0.5), typical_size(risks[rows, actions] / 4, 0.5)) * _COARSER
    seconds -= time.monotonic() - started
    (found,) = workers.map(
        lambda model: minimise(workers, model, np.tile(literals, 2)[terms], costs[terms], typical, seconds), [model]
    )
    if found.solution is None:
        return found, None
    if groups:
        picks[np.concatenate(groups)] = np.repeat(actions, times * holds(literals, found.solution))
    if found.status is Status.OPTIMAL:  # no bound is needed, and an exact sum over many rows is slow
        return Minimum(found.status), picks
    paid = nearest_float(extra_cost(risks[settled], picks[settled], risks[settled].argmin(1)))
    return Minimum(found.status, bound=4 * found.bound + paid), picks
