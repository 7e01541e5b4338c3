"""Budgets, through CP-SAT. Prices on the limits settle most rows, so that it sees only the doubtful ones."""

from __future__ import annotations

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

FIRST_CORE = 64  # rows


def solve_budgets(risks: Floats, ceilings: Sequence[Ceiling], seconds: float, control: Control) -> Plan:
    """Any prices give a bound: a plan costs at least that, plus its rows' excess over their cheapest priced action.

    So an action whose excess is above the gap of a known plan is in no better one.
    """
    deadline, rows = time.monotonic() + seconds, np.arange(len(risks))
    regrets = risks - risks.min(1, keepdims=True)
    prices = _prices(regrets, ceilings, control) if len(rows) > FIRST_CORE else np.zeros(len(ceilings))
    priced = regrets + sum(price * ceiling.weights for price, ceiling in zip(prices, ceilings, strict=True))
    charged = sum(price * ceiling.bound for price, ceiling in zip(prices, ceilings, strict=True))
    rounding = 1e-13 * (np.abs(priced.min(1)).sum() + abs(charged))
    bound = priced.min(1).sum() - charged - rounding
    excess = priced - priced.min(1, keepdims=True)
    doubts = np.sort(excess, 1)[:, min(1, risks.shape[1] - 1)]

    best, best_regret, floor = None, np.inf, max(bound, 0.0)
    order, core, workers = np.argsort(doubts, kind="stable"), FIRST_CORE, Workers(control)
    while True:
        allowed = np.isfinite(excess) & (excess <= best_regret - bound)
        fixed = order[core:]
        is_whole = not len(fixed) or doubts[fixed[0]] > best_regret - bound
        allowed[fixed] = np.arange(risks.shape[1]) == priced[fixed].argmin(1)[:, None]
        # A part of the rows gets a part of the time, so that a hard one cannot keep a better plan from being seen.
        left = (deadline - time.monotonic()) * (1 if is_whole else 0.25)
        found, picks = _solve(regrets, ceilings, allowed, left, workers)
        if picks is not None and regrets[rows, picks].sum() <= best_regret:
            best, best_regret = picks, regrets[rows, picks].sum()
        is_whole = is_whole or doubts[fixed[0]] > best_regret - bound
        if is_whole and found.status in (Status.OPTIMAL, Status.INFEASIBLE):
            return Plan(Status.INFEASIBLE if best is None else Status.OPTIMAL, Method.CPSAT, best)
        if is_whole:
            floor = max(floor, found.bound)
        if time.monotonic() >= deadline or (is_whole and core >= len(rows)):
            status = Status.UNKNOWN if best is None else Status.FEASIBLE
            return Plan(status, Method.CPSAT, best, max(best_regret - floor, 0.0))
        core = len(rows) if is_whole else core * 4


def _prices(regrets: Floats, ceilings: Sequence[Ceiling], control: Control) -> Floats:
    """Raise each limit's price, in turn, until it is just met."""
    prices, priced = np.zeros(len(ceilings)), regrets
    largest = regrets[np.isfinite(regrets)].max() or 1.0
    for _ in range(1 if len(ceilings) == 1 else 12):
        before = prices.copy()
        for i, ceiling in enumerate(ceilings):
            control.check()
            others = priced - prices[i] * ceiling.weights
            prices[i] = 0.0
            if ceiling.used(others.argmin(1)) > ceiling.bound:
                low, high = -70.0, 4.0  # powers of two
                for _ in range(32):
                    middle = (low + high) / 2
                    is_met = ceiling.used((others + largest * 2**middle * ceiling.weights).argmin(1)) <= ceiling.bound
                    low, high = (low, middle) if is_met else (middle, high)
                prices[i] = largest * 2**high
            priced = others + prices[i] * ceiling.weights
        if np.allclose(before, prices, rtol=1e-6, atol=0):
            break
    return prices


def _solve(
    regrets: Floats, ceilings: Sequence[Ceiling], allowed: Mask, seconds: float, workers: Workers
) -> tuple[Minimum, Ints | None]:
    started, picks = time.monotonic(), allowed.argmax(1)
    is_open = allowed.sum(1) > 1
    rows, actions = np.nonzero(allowed & is_open[:, None])
    settled = np.flatnonzero(~is_open)
    model, literals = cp_model.CpModel(), np.arange(len(rows))
    variables = [model.new_bool_var("") for _ in literals]
    for group in np.split(literals, np.flatnonzero(np.diff(rows)) + 1) if len(rows) else ():
        model.add_exactly_one([variables[i] for i in group])
    for ceiling in ceilings:
        spent = int(ceiling.weights[settled, picks[settled]].sum())
        weights = ceiling.weights[rows, actions].tolist()
        model.add(cp_model.LinearExpr.weighted_sum(variables, weights) <= ceiling.bound - spent)
    costs = regrets[rows, actions]
    typical = float(np.median(costs[costs > 0])) if costs.any() else 1.0
    seconds -= time.monotonic() - started
    (found,) = workers.map(lambda model: minimise(workers, model, literals, costs, typical * 64, seconds), [model])
    if found.solution is None:
        return found, None
    taken = holds(literals, found.solution) > 0
    picks[rows[taken]] = actions[taken]
    return Minimum(found.status, bound=found.bound + regrets[settled, picks[settled]].sum()), picks
