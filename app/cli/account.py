"""What `fit` says of a policy, in words."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from decispec.evaluation.summary import aligned
from decispec.fitting.cautions import cautions
from decispec.fitting.outlook import Outlook, against_the_exact_plan, outlooks, usage_of
from decispec.fitting.policy import Fit
from decispec.solver.answer import Control

_MOST_LINES = 40


def account(fit: Fit, control: Control) -> Iterator[str]:
    yield f"Fitted on {len(fit.sample.rows):,} rows. A price is added to the expected loss, in its units."
    if usage := usage_of(fit):
        rows = [_cells(outlook) for outlook in outlooks(usage)]
        yield from aligned([["", "price", "limit", "use to expect"], *rows[:_MOST_LINES]])
        yield from [f"... and {len(rows) - _MOST_LINES:,} more"] * (len(rows) > _MOST_LINES)
        yield "± is one standard deviation. The limits hold on average, not in every batch."
    yield from _promise(fit)
    yield from (f"warning: {caution}" for caution in islice(cautions(fit), _MOST_LINES))
    if usage and not fit.certificate:
        yield against_the_exact_plan(usage, control)


def _cells(outlook: Outlook) -> list[str]:
    price = f"{outlook.price:,.4g} for {outlook.priced}" if outlook.price else "none"
    if outlook.is_share:
        use = f"{outlook.use:.1%} ± {outlook.spread:.1%}"
    else:
        use = f"{outlook.use:,.6g} ± {float(f'{outlook.spread:.2g}'):,.6g}"
    return [outlook.title, price, outlook.limit, use]


def _promise(fit: Fit) -> Iterator[str]:
    guarantee, policy, certificate, sample = fit.spec.guarantee, fit.spec.policy, fit.certificate, fit.sample
    if not (guarantee and policy and certificate):
        return
    rows = [["", "price", "limit", "as tested", "on rows"]]
    for rate, each, (against, among) in zip(guarantee.rates, policy.rates, certificate.counts.tolist(), strict=True):
        price = f"{each.price:,.4g} for each failure" if each.price else "none"
        share = against / among if rate.min is None else 1 - against / among
        rows.append([each.name, price, rate.limit, f"{share:.4f}", f"{among:,.0f}"])
    yield from aligned(rows)
    yield from guarantee.promises()
    yield "Assumed: new rows come from the same source as these, and each row is independent of the others."
    if not certificate.tested.all():
        yield f"{np.count_nonzero(~certificate.tested):,} rows set the order of the tests, and the rest took them."
    priced, free = (sample.realised(each) for each in (fit.answers, sample.answers(sample.spec)))
    change = (
        f", {abs(priced / free - 1):.1%} {'more' if priced > free else 'less'}" if free > 0 and priced != free else ""
    )
    yield f"Mean realised loss: {free:.4g} with no prices, and {priced:.4g} under the policy{change}."
