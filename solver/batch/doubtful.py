"""Any mix of limits, exactly. Prices settle most rows, so that CP-SAT sees only the doubtful ones."""

from __future__ import annotations

import time

import numpy as np

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.encoding import best_among, extra_cost
from decispec.solver.batch.plan import Plan
from decispec.solver.batch.relaxation import prices_of, regrets_of
from decispec.solver.batch.system import System
from decispec.solver.cpsat.workers import Workers
from decispec.solver.kernels.records import DEAREST
from decispec.solver.scaling import nearest_float, quarter_gaps

FIRST_CORE = 64  # rows
_ROUNDING = 1e-13  # of a sum of floats, as a share of its terms' sizes
_GAP_UNITS = 1 << 32


def solve_by_prices(risks: Floats, system: System, seconds: float, control: Control) -> Plan:
    """Any prices give a bound: a plan costs at least that, plus its rows' excess over their cheapest priced action.

    So an action whose excess is above the gap of a known plan is in no better one.
    """
    deadline, regrets = time.monotonic() + seconds, regrets_of(risks)
    has_time = seconds > 0 and len(risks) > FIRST_CORE
    prices = prices_of(regrets, system, control, deadline) if has_time else np.zeros(len(system.bounds))
    if are_out_of_reach(regrets, system, prices):
        return Plan(Status.INFEASIBLE, Method.CPSAT)
    priced, bound = priced_regrets(regrets, system, prices)
    base, excess = priced.argmin(1), priced - priced.min(1, keepdims=True)
    is_base = np.arange(risks.shape[1]) == base[:, None]

    best: Ints | None = None
    best_regret, gap, floor = np.inf, np.inf, max(bound, 0.0)
    queued, core, workers = excess, FIRST_CORE * (1 + len(system.tallies) // 8), Workers(control)
    while True:
        allowed = np.isfinite(queued) & (queued <= gap)
        doubts = np.where(allowed & ~is_base, queued, np.inf).min(1)
        is_whole = bool(np.count_nonzero(doubts < np.inf) <= core)
        if not is_whole:
            fixed = np.argpartition(doubts, core)[core:]
            allowed[fixed] = is_base[fixed]
        # A part of the rows gets a part of the time, so that a hard one cannot keep a better plan from being seen.
        left = (deadline - time.monotonic()) * (1 if is_whole else 0.25)
        found, picks = best_among(risks, system, allowed, left, workers)
        if picks is not None and (best is None or extra_cost(risks, picks, best) <= 0):
            best, best_regret = picks, regret_of(risks, regrets, picks)
            gap = (best_regret - bound) * (1 + _ROUNDING) + best_regret * _ROUNDING
            queued = _with_queues(risks, system, base, excess, gap)
        is_whole = is_whole or not (np.isfinite(queued) & (queued <= gap) & ~allowed).any()
        if is_whole and found.status in (Status.OPTIMAL, Status.INFEASIBLE):
            return Plan(Status.INFEASIBLE if best is None else Status.OPTIMAL, Method.CPSAT, best)
        if is_whole:
            floor = max(floor, found.bound)
        if time.monotonic() >= deadline or (is_whole and core >= len(risks)):
            status = Status.UNKNOWN if best is None else Status.FEASIBLE
            return Plan(status, Method.CPSAT, best, max(best_regret - min(floor, DEAREST) * (1 - _ROUNDING), 0.0))
        core = len(risks) if is_whole else core * 4


def regret_of(risks: Floats, regrets: Floats, picks: Ints) -> float:
    paid = regrets[np.arange(len(picks)), picks]
    if paid.max(initial=0) < DEAREST / len(picks):
        return float(paid.sum())
    return nearest_float(extra_cost(risks, picks, risks.argmin(1)))  # such regrets were cut


def priced_regrets(regrets: Floats, system: System, prices: Floats) -> tuple[Floats, float]:
    """Each action's regret with the prices of what it uses, and the bound that they give. Both are rounded down."""
    priced = regrets * (1 - _ROUNDING) + system.charges(prices) - _ROUNDING * system.gross_charges(prices)
    terms = np.append(priced.min(1), -prices * system.bounds)
    return priced, terms.sum() - _ROUNDING * np.abs(terms).sum()


def are_out_of_reach(regrets: Floats, system: System, prices: Floats) -> bool:
    """True is proved: at these prices, even the least that the rows can use is more than the limits allow."""
    return priced_regrets(np.where(regrets < np.inf, 0.0, np.inf), system, prices)[1] > 0


def _with_queues(risks: Floats, system: System, base: Ints, excess: Floats, gap: float) -> Floats:
    """(rows, actions): the least excess of a whole plan that gives the row this action, for some best plan.

    Moves from one action to another that do the same to every sum form a queue, cheapest first. If a row moves and
    one ahead of it stays, swapping the two is no worse. So every row ahead moves too, at no less than its own doubt.
    """
    if not 0 < gap < np.inf or gap / _GAP_UNITS < np.finfo(float).tiny:
        return excess
    is_base = np.arange(risks.shape[1]) == base[:, None]
    rows, actions = np.nonzero((excess <= gap) & ~is_base)
    changes = system.weights[:, rows, actions] - system.weights[:, rows, base[rows]]
    kinds = np.vstack([base[rows], actions, changes, np.where(changes != 0, system.targets[:, rows], -1)])
    costs = quarter_gaps(risks[rows, actions], risks[rows, base[rows]])
    order = np.lexsort((costs.imag, costs.real, *kinds))
    rows, actions, kinds = rows[order], actions[order], kinds[:, order]

    unit = gap / _GAP_UNITS  # whole numbers add up with no rounding
    doubts = (np.where(is_base[rows], np.inf, excess[rows]).min(1, initial=gap) / unit).astype(np.int64)
    before = np.cumsum(doubts) - doubts
    is_first = np.diff(kinds, prepend=-1).any(0)
    ahead = before - np.maximum.accumulate(np.where(is_first, before, 0))
    queued = excess.copy()
    queued[rows, actions] += ahead * unit * (1 - 1e-6)
    return queued
