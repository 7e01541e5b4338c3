"""The warnings of `fit`: where a policy will not do what it seems to say."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from decispec.fitting.outlook import Usage, averaged_over, usage_of
from decispec.fitting.policy import Fit, Sample
from decispec.solver.batch.ceilings import Ceiling, CountCeiling, ShareCeiling
from decispec.solver.batch.limits import Scope
from decispec.spec.errors import listing
from decispec.verify.label_shares import most_surely_off, nats_against, odds_apart, shares_in
from decispec.verify.reuse import reuses

_NOTICEABLE = 0.05  # of a limit
_SIGMAS = 3


def cautions(fit: Fit) -> Iterator[str]:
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
    at = most_surely_off(spec, nats_against(deployed, found, rows), odds_apart(deployed, found))
    if exposed and at is not None:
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
            averaged = " and ".join(averaged_over(usage, scope))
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
