"""What to expect of a policy under batch limits, in words: its prices, its use of each limit, and what it costs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decispec.fitting.limits import Limits
from decispec.fitting.policy import Fit
from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.ceilings import Ceiling, CountCeiling, ShareCeiling, SpendCeiling, Tally
from decispec.solver.batch.groups import worded
from decispec.solver.batch.limits import Scope
from decispec.solver.batch.schedule import Schedule
from decispec.solver.head import Head
from decispec.spec.kinds import UnknownKindError
from decispec.spec.model import Spec

_ENOUGH_PARTS = 8  # to take the spread from the groups themselves


class Usage(NamedTuple):
    """What a policy does under the limits, on the rows that it was fitted on. Arrays are in the order of the batch."""

    spec: Spec
    limits: Limits
    picks: Ints
    prices: dict[Tally, float]


def usage_of(fit: Fit) -> Usage | None:
    if not (limits := fit.sample.limits):
        return None
    picks = np.empty(len(fit.sample.rows), np.int32)
    picks[fit.sample.rows] = np.concatenate([answer.picks[:, 0] for answer in fit.answers])
    prices = fit.prices[len(fit.prices) - len(limits.system.bounds) :]
    return Usage(fit.spec, limits, picks[limits.batch.rows], limits.by_tally(prices))


class Outlook(NamedTuple):
    """One price. The limit, the use and its standard deviation are for one of the limit's own groups."""

    title: str
    price: float
    priced: str  # what the price is for
    limit: str
    use: float
    spread: float
    is_share: bool = False


def outlooks(usage: Usage) -> Iterator[Outlook]:
    for scope, ceiling in usage.limits.ceilings:
        for tally in ceiling.tallies:
            yield _outlook(usage, scope, ceiling, tally)


def averaged_over(usage: Usage, scope: Scope) -> list[str]:
    return [name for name in usage.spec.batch[scope.limit].per if name not in scope.group]


def _outlook(usage: Usage, scope: Scope, ceiling: Ceiling, tally: Tally) -> Outlook:
    title = f"{scope.name}, {worded(tally.group)}" if tally.group else scope.name
    price, terms = usage.prices.get(tally, 0.0), tally.terms(usage.picks) * tally.unit
    (action, *_), parts = usage.spec.batch[scope.limit].use, len(scope.parts)
    averaged = averaged_over(usage, scope)
    each = f" for each {' and '.join(averaged)}" if averaged else ""
    match ceiling:
        case ShareCeiling():
            spread = float(terms.std() / math.sqrt(len(terms) / parts))
            return Outlook(title, price, f"each {action}", ceiling.text + each, terms.mean(), spread, is_share=True)
        case CountCeiling(sign=sign, count=count):
            limit = f"at {'most' if sign > 0 else 'least'} {count / parts:,.6g}{each}"
            own_price = max(sign * price, 0) * sign + 0.0  # a least and a greatest count share one price
            return Outlook(title, own_price, f"each {action}", limit, terms.sum() / parts, _spread(terms, scope))
        case SpendCeiling(most=most):
            limit = f"at most {float(most / parts):,.6g}{each}"
            return Outlook(title, price, "each unit spent", limit, terms.sum() / parts, _spread(terms, scope))
    raise UnknownKindError(f"nothing describes a {type(ceiling).__name__}")


def _spread(terms: Floats, scope: Scope) -> float:
    """Between the groups that were seen or, where those are few, of a sum of so many independent rows."""
    if len(scope.parts) >= _ENOUGH_PARTS:
        return float(np.std([terms[part].sum() for part in scope.parts], ddof=1))
    return float(terms.std() * math.sqrt(len(terms) / len(scope.parts)))


def against_the_exact_plan(usage: Usage, control: Control) -> str:
    rows = np.arange(len(usage.picks))
    priced, free = usage.limits.risks[rows, usage.picks].mean(), usage.limits.risks.min(1).mean()
    answer = Schedule(usage.limits.batch, usage.limits.risks, Head(usage.spec).action_loss.ties, control).answer()
    said = f"Mean expected loss: {priced:.6g} under the policy, {free:.6g} with no limits"
    if not answer.decided.all():
        why = "in some groups the limits cannot be met" if Status.INFEASIBLE in answer.status else "time ran out"
        return f"{said}. There is no exact plan to compare with: {why}."
    exact = answer.total.mean()
    plan = "the exact plan" if (answer.status == Status.OPTIMAL).all() else "the best plan found in time"
    change = f" The policy costs {abs(priced / exact - 1):.2%} {'less' if priced < exact else 'more'}." if exact else ""
    why = " It keeps to the limits only on average." if priced < exact else ""
    return f"{said}, and {exact:.6g} under {plan}.{change}{why}"
