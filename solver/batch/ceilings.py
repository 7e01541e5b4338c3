"""One limit in one group of rows. Each says by its definition whether a plan keeps to it, and apart from that what
inequalities it is.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import ClassVar, NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.groups import Group, worded
from decispec.spec.constraints import exact

SPEND_DIGITS = 12
_SUM_DIGITS = 17  # so that any sum of spends fits in 64 bits
_LEAST_POWER = -300  # of ten, whose inverse a float still holds
_ONE_POINT = Fraction(1, 100)


@dataclass(frozen=True, eq=False)
class Tally:
    """A sum over some rows, of a weight for the action that each gets. One limit's tallies share no row."""

    limit: int  # its place under `batch`
    group: Group
    rows: Ints  # (rows,): places in the batch
    weights: Ints  # (rows, actions)
    unit: float = 1.0  # what a weight of 1 stands for

    def terms(self, picks: Ints) -> Ints:
        return self.weights[np.arange(len(self.rows)), picks[self.rows]]

    def of(self, picks: Ints) -> int:
        return int(self.terms(picks).sum())


class Inequality(NamedTuple):
    """The tallies, each times its factor, sum to at most the bound."""

    factors: dict[Tally, int]
    bound: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Ceiling(ABC):
    """Something that a plan must keep to."""

    name: str
    group: Group
    is_a_sum: ClassVar[bool] = True  # or else a comparison of shares, which does not grow with the rows

    @property
    def tallies(self) -> Sequence[Tally]:
        return list(dict.fromkeys(tally for each in self.inequalities() for tally in each.factors))

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    @abstractmethod
    def bound(self) -> float:
        """In the units of `text`."""

    @property
    def is_a_least(self) -> bool:
        return False

    @property
    def title(self) -> str:
        return f"{self.name}, where {worded(self.group)}" if self.group else self.name

    @abstractmethod
    def holds(self, picks: Ints) -> bool: ...

    @abstractmethod
    def used(self, picks: Ints) -> float:
        """In the units of `text`."""

    @abstractmethod
    def miss(self, picks: Ints) -> float:
        """By how much the plan breaks it, as a share of the limit or of a whole group. Negative where there is room."""

    @abstractmethod
    def inequalities(self) -> Iterator[Inequality]: ...

    @abstractmethod
    def eased(self) -> Ceiling:
        """With room for one more row, one more unit of spend, or one more point of a share."""

    def why_out_of_reach(self, risks: Floats) -> str:
        """More words for when no plan keeps even to this one alone."""
        return ""


@dataclass(frozen=True, kw_only=True, eq=False)
class CountCeiling(Ceiling):
    """At most, or at least, so many rows get an action."""

    tally: Tally
    action: int
    action_name: str
    sign: int  # 1 for a greatest count, and -1 for a least
    count: int

    @property
    def text(self) -> str:
        return f"at {'most' if self.sign > 0 else 'least'} {self.count} x {self.action_name}"

    @property
    def bound(self) -> float:
        return self.count

    @property
    def is_a_least(self) -> bool:
        return self.sign < 0

    def used(self, picks: Ints) -> float:
        return int(np.count_nonzero(picks[self.tally.rows] == self.action))

    def holds(self, picks: Ints) -> bool:
        return self.sign * self.used(picks) <= self.sign * self.count

    def miss(self, picks: Ints) -> float:
        return self.sign * (self.used(picks) - self.count) / max(self.count, 1)

    def inequalities(self) -> Iterator[Inequality]:
        count = max(-1, min(self.count, len(self.tally.rows) + 1))  # beyond these it is no easier or harder to meet
        yield Inequality({self.tally: self.sign}, self.sign * count)

    def eased(self) -> Ceiling:
        return replace(self, count=self.count + self.sign)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpendCeiling(Ceiling):
    """A budget. Spends count as whole numbers of a decimal unit, so that three times 0.1 fits in 0.3."""

    limit: int
    rows: Ints
    spend: Floats  # (rows, actions)
    most: Fraction

    @cached_property
    def _whole(self) -> tuple[Tally, int]:
        weights, bound, unit = _in_units(self.spend, self.most)
        return Tally(self.limit, self.group, self.rows, weights, unit), bound

    @property
    def text(self) -> str:
        return f"a spend of at most {float(self.most):.12g}"

    @property
    def bound(self) -> float:
        return float(self.most)

    def used(self, picks: Ints) -> float:
        tally, _ = self._whole
        return tally.of(picks) * tally.unit

    def holds(self, picks: Ints) -> bool:
        tally, bound = self._whole
        return tally.of(picks) <= bound

    def miss(self, picks: Ints) -> float:
        return (self.used(picks) - float(self.most)) / (abs(float(self.most)) or float(np.abs(self.spend).max()) or 1)

    def inequalities(self) -> Iterator[Inequality]:
        tally, bound = self._whole
        yield Inequality({tally: 1}, bound)

    def eased(self) -> Ceiling:
        return replace(self, most=self.most + 1)

    def why_out_of_reach(self, risks: Floats) -> str:
        least = np.where(np.isfinite(risks[self.rows]), self.spend, np.inf).min(1).sum()
        return f"; the cheapest plan spends at least {least:.12g}"


def _in_units(spend: Floats, most: Fraction) -> tuple[Ints, int, float]:
    """The spends and the budget as whole numbers, and what 1 stands for."""
    refunds = -np.minimum(spend, 0).min(1, initial=0).sum()
    spend = np.minimum(spend, 2 * (abs(float(most)) + refunds) or np.inf)  # what can never fit must not set the unit
    if not spend.any():
        return spend.astype(np.int64), -1 if most < 0 else 0, 1.0
    sizes = np.abs(spend)
    power = math.ceil(max(math.log10(sizes.max()) - SPEND_DIGITS, math.log10(sizes.sum()) - _SUM_DIGITS, _LEAST_POWER))
    scaled = spend * 10.0**-power
    weights = np.rint(scaled).astype(np.int64)
    weights[(weights == 0) & (spend > 0)] = 1  # nothing that costs becomes free
    common = int(np.gcd.reduce(weights.ravel())) or 1
    unit = exact(float(f"1e{power}")) * common
    reach = int(np.abs(weights).sum()) // common + 1
    return weights // common, max(-reach, min(reach, math.floor(most / unit))), float(unit)


@dataclass(frozen=True, kw_only=True, eq=False)
class ShareCeiling(Ceiling):
    """A limit on how the shares of some groups that get an action compare."""

    counts: Sequence[Tally]
    subject: str  # such as "shares of approve by region"
    limit: Fraction
    is_a_sum = False

    @property
    def bound(self) -> float:
        return float(self.limit)

    @property
    def tallies(self) -> Sequence[Tally]:
        return self.counts

    @abstractmethod
    def least_beside(self, shares: Floats) -> Floats:
        """The least share that another group may have, beside each of these."""

    def _least_and_most(self, picks: Ints) -> tuple[Fraction, Fraction]:
        shares = [Fraction(tally.of(picks), len(tally.rows)) for tally in self.tallies]
        return min(shares, default=Fraction()), max(shares, default=Fraction())


class ShareDifference(ShareCeiling):
    """They differ by at most the limit."""

    @property
    def text(self) -> str:
        return f"{self.subject} within {float(self.limit):.12g} of each other"

    def least_beside(self, shares: Floats) -> Floats:
        return shares - self.bound

    def used(self, picks: Ints) -> float:
        least, most = self._least_and_most(picks)
        return float(most - least)

    def holds(self, picks: Ints) -> bool:
        least, most = self._least_and_most(picks)
        return most - least <= self.limit

    def miss(self, picks: Ints) -> float:
        return self.used(picks) - float(self.limit)

    def inequalities(self) -> Iterator[Inequality]:
        for high, low in permutations(self.tallies, 2):
            common = math.lcm(len(high.rows), len(low.rows))
            factors = {high: common // len(high.rows), low: -common // len(low.rows)}
            yield Inequality(factors, math.floor(self.limit * common))

    def eased(self) -> Ceiling:
        return replace(self, limit=self.limit + _ONE_POINT)


class ShareRatio(ShareCeiling):
    """The least is at least this part of the greatest."""

    @property
    def text(self) -> str:
        return f"{self.subject} in a ratio of at least {float(self.limit):.12g}"

    @property
    def is_a_least(self) -> bool:
        return True

    def least_beside(self, shares: Floats) -> Floats:
        return shares * self.bound

    def used(self, picks: Ints) -> float:
        least, most = self._least_and_most(picks)
        return float(least / most) if most else 1.0

    def holds(self, picks: Ints) -> bool:
        least, most = self._least_and_most(picks)
        return least >= self.limit * most

    def miss(self, picks: Ints) -> float:
        return float(self.limit) - self.used(picks)

    def inequalities(self) -> Iterator[Inequality]:
        for high, low in permutations(self.tallies, 2):
            slope = rounded_up(self.limit * len(low.rows) / len(high.rows), len(high.rows))
            yield Inequality({high: slope.numerator, low: -slope.denominator}, 0)

    def eased(self) -> Ceiling:
        return replace(self, limit=max(self.limit - _ONE_POINT, Fraction()))


def rounded_up(value: Fraction, most: int) -> Fraction:
    """The least fraction from `value` up whose denominator is at most `most`. No ratio of two counts lies between."""
    near = value.limit_denominator(most)
    if near >= value:
        return near
    # The next fraction c/d in the Farey sequence after a/b has b c - a d = 1, and the greatest such d.
    a, b = near.numerator, near.denominator
    d = most - (most + pow(a, -1, b)) % b
    return Fraction((1 + a * d) // b, d)
