"""An order in which to test the priced rules, learnt on rows that will not test them.

For each margin of safety, the prices are raised in turn until every rate has that margin. The path through those
prices, from the safest to none, is the order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.guarantee.evidence import Standard
from decispec.solver.guarantee.family import Family

_MARGINS = np.arange(-2.0, 5.5, 0.7)  # in standard errors of the rows that it learns on
_SAFE_START = 3.5  # likewise
_NEAR = 0.15  # likewise
_REBATES = (1.0, 0.5, 0.0)  # as shares of the one that is right for calibrated scores, which comes first
_MOST_ROUNDS = 30


class Knot(NamedTuple):
    """Prices, and the least margin that any rate has under them."""

    prices: Floats
    safety: float


@dataclass(frozen=True)
class Learner:
    """`with_limits` returns the prices with those of the batch limits fitted again."""

    family: Family
    standards: Sequence[Standard]
    with_limits: Callable[[Floats], Floats]

    def path(self) -> list[Floats]:
        """Overconfident scores may never reach a precision under the full rebate, so smaller ones are tried too."""
        has_rebate = any(gauge.rate.among.action for gauge in self.family.gauges)
        best: list[Knot] = []
        for rebate in _REBATES if has_rebate else _REBATES[:1]:
            knots = list(self._knots(rebate))
            best = knots if not best or knots[-1].safety > best[-1].safety + _NEAR else best
            if best[-1].safety >= _SAFE_START:
                break
        return [knot.prices for knot in reversed(best)]

    def _knots(self, rebate: float) -> Iterator[Knot]:
        last = self._knot(self.with_limits(np.zeros(self.family.price_count)))
        yield last
        for margin in _MARGINS.tolist():
            if last.safety >= margin:
                continue
            knot = self._meeting(margin, last.prices, rebate)
            if knot.safety < last.safety - _NEAR:  # the rates have begun to pull against each other
                return
            if (knot.prices != last.prices).any():
                yield (last := knot)

    def _knot(self, prices: Floats) -> Knot:
        counts = self.family.counts(prices)
        return Knot(prices, min(float(each.safety(*own)) for each, own in zip(self.standards, counts, strict=True)))

    def _meeting(self, margin: float, prices: Floats, rebate: float) -> Knot:
        """The safest prices that were seen on the way to this margin."""
        best: Knot | None = None
        for _ in range(_MOST_ROUNDS):
            before = prices
            for rate in range(len(self.standards)):
                prices = self._repriced(prices, rate, margin, rebate)
            knot = self._knot(prices := self.with_limits(prices))
            best = knot if best is None or knot.safety >= best.safety else best
            if knot.safety >= margin - _NEAR or np.allclose(prices, before, rtol=1e-4, atol=0):
                break
        assert best
        return best

    @cached_property
    def _own_rows(self) -> list[Family]:
        return [self.family if rows.all() else self.family.take(rows) for rows in self.family.may_count()]

    def _repriced(self, prices: Floats, rate: int, margin: float, rebate: float) -> Floats:
        """The least price that gives this rate the margin, with the others as they are, or else its safest."""
        standard, own = self.standards[rate], slice(2 * rate, 2 * rate + 2)
        origin, direction = prices.copy(), np.zeros(len(prices))
        earns = rebate * float(standard.allowance) if self.family.gauges[rate].rate.among.action else 0.0
        origin[own], direction[own] = 0.0, (1.0, earns)
        curve = self._own_rows[rate].switches(origin, direction, math.inf).curve()
        safety = standard.safety(*curve.counts[rate])
        step = int(np.minimum(safety, margin).argmax())
        price = curve.inside(step, math.inf)[0]
        if safety[-1] == safety[step] < margin:  # these rows show no more, and others will need more
            price *= 2 ** min(margin - safety[step], 4)
        return origin + price * direction
