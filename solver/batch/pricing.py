"""Prices under which rows that are decided alone keep to a batch's limits on average."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats
from decispec.solver.batch.ceilings import Ceiling
from decispec.solver.batch.doubtful import are_out_of_reach
from decispec.solver.batch.relaxation import prices_of, regrets_of
from decispec.solver.batch.system import System
from decispec.solver.deletion import minimal_conflict
from decispec.solver.objectives import Ties
from decispec.spec.errors import InfeasibleError

_FIRST_RISE = 1e-7  # as a share of the price: far above the tolerance for ties, and far below any other effect
_GREAT_RISE = 0.25  # a price goes on from here only to part rows that tie at a huge cost, and then in long strides
_STRIDE = 16
_ROUNDS = 200


def fitted_prices(risks: Floats, ties: Ties, ceilings: Sequence[Ceiling], control: Control) -> Floats:
    """For each inequality of their system. Raises InfeasibleError."""
    system, regrets = System.of(ceilings, *risks.shape), regrets_of(risks)
    prices = prices_of(regrets, system, control)
    if are_out_of_reach(regrets, system, prices):
        raise InfeasibleError(_why_not(regrets, ceilings, control), code="infeasible-output")
    return on_the_safe_side(risks, ties, system, prices, control)[0]


def _cannot_be_met(regrets: Floats, ceilings: Sequence[Ceiling], control: Control) -> bool:
    system = System.of(ceilings, *regrets.shape)
    return are_out_of_reach(regrets, system, prices_of(regrets, system, control))


def _why_not(regrets: Floats, ceilings: Sequence[Ceiling], control: Control) -> str:
    def clash(kept: Sequence[int]) -> bool:
        return _cannot_be_met(regrets, [ceilings[i] for i in kept], control)

    kept = [ceilings[i] for i in minimal_conflict(len(ceilings), clash)]
    limits = " together with ".join(f"{ceiling.text} ({ceiling.title})" for ceiling in kept)
    all_allowed = np.where(np.isinf(regrets), 0.0, regrets)
    why = "" if _cannot_be_met(all_allowed, kept, control) else ", as some actions are forbidden"
    return f"no prices can help: over all {len(regrets):,} rows there is no plan with {limits}{why}"


def on_the_safe_side(
    risks: Floats, ties: Ties, system: System, prices: Floats, control: Control
) -> tuple[Floats, float]:
    """The relaxation splits the rows that its prices leave tied, and rows decided alone all go one way.

    So each limit that is then broken has its price raised, by more each time. The first prices that break least win,
    and come with about how many rows they break the limits by.
    """
    gaps = regrets_of(risks)
    gaps = gaps[(gaps > 0) & (gaps < np.inf)]
    least_risks = np.abs(risks.min(1))
    widest_tie = ties.tolerance * float(least_risks.max(where=least_risks < np.inf, initial=0))
    usual_gap = float(np.quantile(gaps, 0.1, method="lower")) if len(gaps) else 1.0
    row_effects = system.row_effects()
    steps = np.maximum(prices, usual_gap / row_effects)
    with np.errstate(over="ignore"):  # the last stride then passes the widest tie
        last_rises = np.maximum(_GREAT_RISE, 2 * _STRIDE * widest_tie / row_effects / steps)
    prices = prices * (1 + _FIRST_RISE)
    rises, best, least = np.full(len(prices), _FIRST_RISE), prices, np.inf
    for _ in range(_ROUNDS):
        control.check()
        picks = ties.winners(risks + system.charges(prices))
        breaches = np.maximum(-system.room(system.sums(picks)), 0) / row_effects
        if breaches.sum() < least:
            best, least = prices, breaches.sum()
        if not (may_rise := (breaches > 0) & (rises < last_rises)).any():
            break
        prices = prices + may_rise * rises * steps
        rises[may_rise] *= np.where(rises[may_rise] < _GREAT_RISE, 2, _STRIDE)
    return best, float(least)
