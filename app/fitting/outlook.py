"""What to expect of a policy under batch limits, in words: its prices, its use of each limit, and what it costs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decispec.fitting.limits import Limits
from decispec.fitting.policy import Fit, Sample
from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.ceilings import Ceiling, CountCeiling, ShareCeiling, SpendCeiling, Tally
from decispec.solver.batch.groups import worded
from decispec.solver.batch.limits import Scope
from decispec.solver.batch.schedule import Schedule
from decispec.solver.head import Head
from decispec.spec.errors import listing
from decispec.spec.kinds import UnknownKindError
from decispec.spec.model import Spec
from decispec.verify.label_shares import decisive, nats_against, odds_apart, shares_in
from decispec.verify.reliability import ODDS_MATTER
from decispec.verify.reuse import reuses

_ENOUGH_PARTS = 8  # to take the spread from the groups themselves
_NOTICEABLE = 0.05  # of a limit
_SIGMAS = 3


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


def _averaged_over(usage: Usage, scope: Scope) -> list[str]:
    return [name for name in usage.spec.batch[scope.limit].per if name not in scope.group]


def _outlook(usage: Usage, scope: Scope, ceiling: Ceiling, tally: Tally) -> Outlook:
    title = f"{scope.name}, {worded(tally.group)}" if tally.group else scope.name
    price, terms = usage.prices.get(tally, 0.0), tally.terms(usage.picks) * tally.unit
    (action, *_), parts = usage.spec.batch[scope.limit].use, len(scope.parts)
    averaged = _averaged_over(usage, scope)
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


def cautions(fit: Fit) -> Iterator[str]:
    """Where the policy will not do what it seems to say."""
    if usage := usage_of(fit):
        yield from _limit_cautions(usage)
        yield from _pooled_parity_cautions(usage)
        if weight := fit.spec.table.weight:
            yield f"limits count each row once, so the weights in {weight!r} play no part in the prices."
    if fit.certificate and reuses(fit.sample.spec, fit.sample.digest):
        yield "rows-reused: these rows also fitted the calibration, so the promise is not certified; use other rows"
    yield from _prior_cautions(fit.sample)


def _prior_cautions(sample: Sample) -> Iterator[str]:
    """A rate is certified under the class shares of these rows. Only one among a single label holds under any."""
    spec = sample.spec
    if not (spec.guarantee and spec.scores.prior and spec.traits.has_one_true_label):
        return
    rates = zip(spec.guarantee.titles, spec.guarantee.rates, strict=True)
    exposed = [title for title, rate in rates if len(set(rate.among.label or ())) != 1]
    labels, rows = spec.output.labels, len(sample.rows)
    found = np.bincount(np.concatenate(sample.truths)[:, 0], minlength=len(labels)) / rows
    deployed = shares_in(spec, spec.scores.prior.deployed)
    nats = np.where(odds_apart(deployed, found) >= ODDS_MATTER, nats_against(deployed, found, rows), 0)
    at = spec.positive_side if len(labels) == 2 else int(nats.argmax())
    if exposed and nats[at] > decisive(len(labels)):
        yield (
            f"`prior.deployed` gives {labels[at]!r} a share of {deployed[at]:.3g}, and in these rows it is "
            f"{found[at]:.3g}, so the promise of {listing(exposed)} is not certified for deployment; "
            "fit on a random sample of the rows to come"
        )


def _limit_cautions(usage: Usage) -> Iterator[str]:
    for _, ceiling in usage.limits.ceilings:
        miss = ceiling.miss(usage.picks)
        is_priced = any(usage.prices.get(tally, 0) for tally in ceiling.tallies)
        found = (
            f"{ceiling.title}: on these rows the policy gives {ceiling.used(usage.picks):,.6g} against {ceiling.text}"
        )
        if miss > _NOTICEABLE:
            yield f"{found}. No price meets it: rows that tie all go one way. Finer scores or more rows would help."
        elif is_priced and miss < -_NOTICEABLE and _is_the_priced_side(usage, ceiling):
            yield f"{found}. A lower price would break it: rows that tie all go one way, or the rows are too few."
    for charge in usage.spec.policy.charges if usage.spec.policy else ():
        groups = math.prod(len(usage.spec.text_inputs[name] or ()) for name in charge.per)
        if unseen := groups - len(usage.limits.batch.groups(charge.per)):
            named = " and ".join(charge.per)
            yield f"{charge.name}: {unseen:,} of the {groups:,} groups by {named} have no rows here, and so no price."


def _pooled_parity_cautions(usage: Usage) -> Iterator[str]:
    """Shares may be level over all the days, and far apart on each of them: Simpson's paradox."""
    for scope, ceiling in usage.limits.ceilings:
        if isinstance(ceiling, ShareCeiling) and len(scope.parts) > 1 and _is_broken_in_parts(usage, scope, ceiling):
            averaged = " and ".join(_averaged_over(usage, scope))
            yield (
                f"{ceiling.title}: within each {averaged} the policy does not keep {ceiling.text}, even on average. "
                f"One price cannot do that; list the `values` of {averaged}, so that each gets its own."
            )


def _is_broken_in_parts(usage: Usage, scope: Scope, ceiling: ShareCeiling) -> bool:
    """Each two groups are compared part by part, with the weights of Mantel and Haenszel (1959)."""
    part_of = np.zeros(len(usage.picks), np.int64)
    for i, part in enumerate(scope.parts):
        part_of[scope.places[part]] = i
    sizes, shares = np.zeros((2, len(ceiling.counts), len(scope.parts)))
    for i, tally in enumerate(ceiling.counts):
        sizes[i] = np.bincount(part_of[tally.rows], minlength=len(scope.parts))
        taken = np.bincount(part_of[tally.rows], tally.terms(usage.picks), len(scope.parts))
        shares[i] = taken / np.maximum(sizes[i], 1)
    for own_sizes, own_shares in zip(sizes, shares, strict=True):
        weights = own_sizes * sizes / np.maximum(own_sizes + sizes, 1)
        shortfalls = (weights * (ceiling.least_beside(own_shares) - shares)).sum(1)
        totals = weights.sum(1)
        by_chance = _SIGMAS * np.sqrt(totals / 4)  # a row's variance is at most a quarter
        if (shortfalls > np.maximum(_NOTICEABLE * totals, by_chance)).any():
            return True
    return False


def _is_the_priced_side(usage: Usage, ceiling: Ceiling) -> bool:
    """Of two ceilings on the same tallies, the one with more room is not why there is a price."""
    if isinstance(ceiling, CountCeiling):
        return usage.prices[ceiling.tally] * ceiling.sign > 0
    twins = [other for _, other in usage.limits.ceilings if other.tallies == ceiling.tallies]
    return ceiling is max(twins, key=lambda twin: twin.miss(usage.picks))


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
