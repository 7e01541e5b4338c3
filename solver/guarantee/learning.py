"""An order in which to test the priced rules, learnt on rows that will not test them.

For each margin of safety, the prices are raised in turn until every rate has that margin. The path through those
prices, from the safest to none, is the order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.guarantee.curves import Curve
from decispec.solver.guarantee.evidence import Standard
from decispec.solver.guarantee.family import Family

# A margin is in standard errors of the rows that the order is learnt on.
_MARGINS = np.arange(-2.0, 5.5, 0.7)  # the path has a knot for each
_SAFE_START = 3.5  # with this margin, the first rule will almost surely pass its test
_NEAR = 0.15  # a margin that falls short by less counts as reached
_PLATEAU = 0.5  # margins that are this near the best may be better on other rows

_FEW_ROWS = 3  # by which a limit may be broken beyond what ties force
_REBATES = (1.0, 0.5, 0.0)  # as shares of the one that is right for calibrated scores, which comes first
_MOST_ROUNDS = 30


# Fits the prices of the batch limits again, and tells by how many rows they are still broken.
WithLimits = Callable[[Floats], tuple[Floats, float]]


def no_limits(prices: Floats) -> tuple[Floats, float]:
    return prices, 0.0


class Knot(NamedTuple):
    """Prices, and the margin of each rate under them."""

    prices: Floats
    margins: Floats

    @property
    def safety(self) -> float:
        return float(self.margins.min())

    def rivals(self, other: Knot) -> bool:
        """It is clearly safer, or about as safe for every rate."""
        is_level = (self.margins > np.minimum(other.margins, _SAFE_START) - _PLATEAU).all()
        return bool(is_level) or self.safety > other.safety + _PLATEAU


@dataclass(frozen=True)
class Learner:
    """Finds the path of prices, safest first, on the rows of its family."""

    family: Family
    standards: Sequence[Standard]
    with_limits: WithLimits
    _last_line: dict[bytes, tuple[Curve, Floats]] = field(default_factory=dict)

    def path(self) -> list[Floats]:
        """Overconfident scores may never reach a precision under the full rebate, so smaller ones are tried too."""
        has_rebate = any(gauge.rate.among.action for gauge in self.family.gauges)
        best: list[Knot] = []
        for rebate in _REBATES if has_rebate else _REBATES[:1]:
            knots = list(self._knots(rebate))
            if not best or knots[-1].rivals(best[-1]):
                best = knots
            if best[-1].safety >= _SAFE_START:
                break
        return [knot.prices for knot in reversed(best)]

    @cached_property
    def _unpriced(self) -> tuple[Floats, float]:
        return self.with_limits(np.zeros(self.family.price_count))

    def _knots(self, rebate: float) -> Iterator[Knot]:
        last = self._knot(self._unpriced[0])
        highest = last.safety
        yield last
        for margin in _MARGINS.tolist():
            if last.safety >= margin:
                continue
            knot = self._meeting(margin, last.prices, rebate)
            # The rates have begun to pull against each other, or against the limits.
            if knot.safety < highest - _PLATEAU or knot.safety == -math.inf:
                return
            if knot.safety < min(last.safety + _NEAR, _MARGINS[0] - _PLATEAU):  # it has stalled, far from any pass
                return
            if (knot.prices != last.prices).any():
                highest = max(highest, knot.safety)
                yield (last := knot)

    def _knot(self, prices: Floats) -> Knot:
        counts = self.family.counts(prices)
        return Knot(prices, np.array([each.safety(*own) for each, own in zip(self.standards, counts, strict=True)]))

    def _meeting(self, margin: float, prices: Floats, rebate: float) -> Knot:
        """The safest prices that were seen on the way to this margin."""
        best = Knot(prices, np.full(len(self.standards), -math.inf))
        for _ in range(_MOST_ROUNDS):
            before = prices
            for rate in range(len(self.standards)):
                prices = self._repriced(prices, rate, margin, rebate)
            prices, breach = self.with_limits(prices)
            if breach > self._unpriced[1] + _FEW_ROWS:
                break
            knot = self._knot(prices)
            best = knot if knot.safety >= best.safety else best
            if knot.safety >= margin - _NEAR or np.allclose(prices, before, rtol=1e-4, atol=0):
                break
        return best

    @cached_property
    def _own_rows(self) -> list[Family]:
        return [self.family if rows.all() else self.family.take(rows) for rows in self.family.may_count()]

    def _along(self, rate: int, origin: Floats, direction: Floats) -> tuple[Curve, Floats]:
        """The counts along a line, and the rate's margin at each step. A lone rate asks for one line many times."""
        line = origin.tobytes() + direction.tobytes()
        if line not in self._last_line:
            curve = self._own_rows[rate].switches(origin, direction, math.inf).curve()
            self._last_line.clear()
            self._last_line[line] = curve, self.standards[rate].safety(*curve.counts[rate])
        return self._last_line[line]

    def _repriced(self, prices: Floats, rate: int, margin: float, rebate: float) -> Floats:
        """The least price that gives this rate the margin, with the others as they are, or else its safest."""
        standard, own = self.standards[rate], slice(2 * rate, 2 * rate + 2)
        origin, direction = prices.copy(), np.zeros(len(prices))
        has_rebate = self.family.gauges[rate].rate.among.action
        origin[own] = 0.0
        direction[own] = 1.0, rebate * float(standard.allowance) if has_rebate else 0.0
        curve, safety = self._along(rate, origin, direction)
        is_reached = safety.max() >= margin
        if is_reached:
            step = int(np.flatnonzero(safety >= margin)[0])
        else:
            step = int(np.flatnonzero(safety >= safety.max() - _PLATEAU)[-1])
        price, _ = curve.inside(step, math.inf, self.family.telling_price)
        if not is_reached and step == len(curve.at):  # these rows show no more, and others will need more
            price *= 2 ** min(margin - safety[step], 4)
        return origin + price * direction
