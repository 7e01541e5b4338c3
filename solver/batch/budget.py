"""Budgets, through CP-SAT. Prices on the limits settle most rows, so that it sees only the doubtful ones."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.batch.limits import Ceiling, Plan
from decispec.solver.cpsat.encoding import holds
from decispec.solver.cpsat.minimise import Minimum, minimise
from decispec.solver.cpsat.workers import Workers
from decispec.solver.kernels.records import DEAREST
from decispec.solver.scaling import exact_sum, nearest_float, quarter_gaps, typical_size

FIRST_CORE = 64  # rows
_COARSER = 64  # a batch has more costs than a row, and a second round of CP-SAT is dear
_ROUNDING = 1e-13  # of a sum of floats, as a share of its terms' sizes


def solve_budgets(risks: Floats, ceilings: Sequence[Ceiling], seconds: float, control: Control) -> Plan:
    """Any prices give a bound: a plan costs at least that, plus its rows' excess over their cheapest priced action.

    So an action whose excess is above the gap of a known plan is in no better one.
    """
    deadline, rows = time.monotonic() + seconds, np.arange(len(risks))
    priced, bound = _relaxation(risks, ceilings, control)
    excess = priced - priced.min(1, keepdims=True)
    doubts = np.sort(excess, 1)[:, min(1, risks.shape[1] - 1)]

    best: Ints | None = None
    best_regret, gap, floor = np.inf, np.inf, max(bound, 0.0)
    order, core, workers = np.argsort(doubts, kind="stable"), FIRST_CORE, Workers(control)
    while True:
        allowed = np.isfinite(excess) & (excess <= gap)
        fixed = order[core:]
        is_whole = not len(fixed) or doubts[fixed[0]] > gap
        allowed[fixed] = np.arange(risks.shape[1]) == priced[fixed].argmin(1)[:, None]
        # A part of the rows gets a part of the time, so that a hard one cannot keep a better plan from being seen.
        left = (deadline - time.monotonic()) * (1 if is_whole else 0.25)
        found, picks = _solve(risks, ceilings, allowed, left, workers)
        if picks is not None and (best is None or _extra(risks, picks, best) <= 0):
            best, best_regret = picks, nearest_float(_extra(risks, picks, risks.argmin(1)))
            gap = (best_regret - bound) * (1 + _ROUNDING) + best_regret * _ROUNDING
        is_whole = is_whole or doubts[fixed[0]] > gap
        if is_whole and found.status in (Status.OPTIMAL, Status.INFEASIBLE):
            return Plan(Status.INFEASIBLE if best is None else Status.OPTIMAL, Method.CPSAT, best)
        if is_whole:
            floor = max(floor, found.bound)
        if time.monotonic() >= deadline or (is_whole and core >= len(rows)):
            status = Status.UNKNOWN if best is None else Status.FEASIBLE
            return Plan(status, Method.CPSAT, best, max(best_regret - min(floor, DEAREST) * (1 - _ROUNDING), 0.0))
        core = len(rows) if is_whole else core * 4


def _extra(risks: Floats, picks: Ints, other: Ints) -> int:
    """Exactly what one plan costs beyond another."""
    rows = np.flatnonzero(picks != other)
    return exact_sum(risks[rows, picks[rows]].tolist()) - exact_sum(risks[rows, other[rows]].tolist())


def _relaxation(risks: Floats, ceilings: Sequence[Ceiling], control: Control) -> tuple[Floats, float]:
    """Each action's regret with the prices of what it uses, and the bound that they give. Both are rounded down."""
    with np.errstate(over="ignore"):
        regrets = np.where(risks < np.inf, np.minimum(risks - risks.min(1, keepdims=True), DEAREST), np.inf)
    prices = _prices(regrets, ceilings, control) if len(risks) > FIRST_CORE else np.zeros(len(ceilings))
    priced, charges = regrets * (1 - _ROUNDING), []
    for price, ceiling in zip(prices, ceilings, strict=True):
        priced += price * (ceiling.weights - _ROUNDING * np.abs(ceiling.weights))
        charges.append(-price * ceiling.bound)
    terms = np.append(priced.min(1), charges)
    return priced, terms.sum() - _ROUNDING * np.abs(terms).sum()


def _prices(regrets: Floats, ceilings: Sequence[Ceiling], control: Control) -> Floats:
    """Raise each limit's price, in turn, until it is just met."""
    prices = np.zeros(len(ceilings))
    sizes = regrets[np.isfinite(regrets) & (regrets > 0)]
    span = math.log2(sizes.min(initial=1)) - 70, math.log2(sizes.max(initial=1)) + 4  # powers of two
    for _ in range(1 if len(ceilings) == 1 else 12):
        before = prices.copy()
        for i, ceiling in enumerate(ceilings):
            control.check()
            prices[i] = 0.0
            others = regrets + sum(price * each.weights for price, each in zip(prices, ceilings, strict=True) if price)
            if ceiling.used(others.argmin(1)) > ceiling.bound:
                low, high = span
                while high - low > 2e-8:
                    middle = (low + high) / 2
                    is_met = ceiling.used((others + 2**middle * ceiling.weights).argmin(1)) <= ceiling.bound
                    low, high = (low, middle) if is_met else (middle, high)
                prices[i] = 2**high
        if np.allclose(before, prices, rtol=1e-6, atol=0):
            break
    return prices


def _alike(rows: Ints, risks: Floats, ceilings: Sequence[Ceiling]) -> list[list[int]]:
    """Rows that no cost or limit tells apart. CP-SAT is asked only how many of them get each action."""
    groups: dict[bytes | int, list[int]] = {}
    keys = np.hstack([risks[rows].view(np.int64), *(ceiling.weights[rows] for ceiling in ceilings)])
    may_overflow = (np.isfinite(risks[rows]) & (np.abs(risks[rows]) > DEAREST)).any(1)
    for row, key, is_alone in zip(rows.tolist(), keys, may_overflow, strict=True):
        groups.setdefault(row if is_alone else key.tobytes(), []).append(row)
    return list(groups.values())


def _solve(
    risks: Floats, ceilings: Sequence[Ceiling], allowed: Mask, seconds: float, workers: Workers
) -> tuple[Minimum, Ints | None]:
    """The best plan among the allowed actions, with a bound on its regret."""
    started, picks = time.monotonic(), allowed.argmax(1)
    is_open = allowed.sum(1) > 1
    settled = np.flatnonzero(~is_open)
    model, variables = cp_model.CpModel(), list[cp_model.IntVar]()
    groups = _alike(np.flatnonzero(is_open), np.where(allowed, risks, np.inf), ceilings)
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
    for ceiling in ceilings:
        spent = int(ceiling.weights[settled, picks[settled]].sum())
        weights = (ceiling.weights[rows, actions] * times).tolist()
        model.add(cp_model.LinearExpr.weighted_sum(variables, weights) <= ceiling.bound - spent)
    least = risks.min(1)
    regrets = quarter_gaps(risks[rows, actions], least[rows])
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
    paid = nearest_float(_extra(risks[settled], picks[settled], risks[settled].argmin(1)))
    return Minimum(found.status, bound=4 * found.bound + paid), picks
