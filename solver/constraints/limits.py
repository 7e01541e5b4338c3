"""Side constraints in one form for every space: whole-number limits on how often labels occur."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Ints, Mask
from decispec.spec import constraints as c

SMALL = 1 << 40  # coefficients that sum to less are safe in int64, and in CP-SAT


@dataclass(frozen=True)
class Limit:
    """low <= the sum of coefficient * occurrences <= high. With `presence`, a label counts at most once."""

    terms: Mapping[int, int]
    low: int | None
    high: int | None
    presence: bool = False
    per_head: bool = False

    @property
    def is_small(self) -> bool:
        return sum(map(abs, [*self.terms.values(), self.low or 0, self.high or 0])) < SMALL

    def admits(self, value: int) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    def ceilings(self) -> Iterator[tuple[Mapping[int, int], int]]:
        """The same limit as inequalities `sum <= bound`."""
        if self.high is not None:
            yield self.terms, self.high
        if self.low is not None:
            yield {label: -weight for label, weight in self.terms.items()}, -self.low


def limits_of(constraint: c.Constraint, index: Mapping[str, int]) -> Iterator[Limit]:
    """With no names in `index`, every part is an occurrence of the one label 0."""
    if isinstance(constraint, c.Count):
        labels = [index[name] for name in constraint.of] if constraint.of else list(range(len(index) or 1))
        for group in [[label] for label in labels] if constraint.per == "label" else [labels]:
            yield Limit(dict.fromkeys(group, 1), constraint.min, constraint.max, per_head=constraint.per == "head")
    elif isinstance(constraint, c.Implies):
        for name in dict.fromkeys(constraint.then):
            if name != constraint.if_:
                yield Limit({index[constraint.if_]: 1, index[name]: -1}, None, 0, presence=True)
    elif isinstance(constraint, c.Excludes):
        yield Limit({index[name]: 1 for name in constraint.of}, None, 1, presence=True)
    elif isinstance(constraint, c.AnyOf):
        present, absent = ({index[name] for name in names} for names in (constraint.present, constraint.absent))
        if not present & absent:
            terms = dict.fromkeys(sorted(present), 1) | dict.fromkeys(sorted(absent), -1)
            yield Limit(terms, 1 - len(absent), None, presence=True)
    elif isinstance(constraint, c.Linear):
        weights = {index[name]: c.exact(weight) for name, weight in constraint.terms.items()}
        scale = math.lcm(*(weight.denominator for weight in weights.values()))
        common = math.gcd(*(int(weight * scale) for weight in weights.values())) or 1
        yield Limit(
            {label: int(weight * scale) // common for label, weight in weights.items()},
            None if constraint.min is None else math.ceil(c.exact(constraint.min) * scale / common),
            None if constraint.max is None else math.floor(c.exact(constraint.max) * scale / common),
        )


class LimitCheck:
    """Tests many rows of counts against many limits at once, in exact arithmetic."""

    def __init__(self, limits: Sequence[Limit], labels: int) -> None:
        exact = np.int64 if all(limit.is_small for limit in limits) else object
        far = 1 << 62 if exact is np.int64 else math.inf
        self._any_presence = any(limit.presence for limit in limits)
        self._columns = np.array([label + labels * limit.presence for limit in limits for label in limit.terms], int)
        self._weights = np.array([weight for limit in limits for weight in limit.terms.values()], exact)
        self._starts = np.cumsum([0, *(len(limit.terms) for limit in limits)])[:-1]
        self._low = np.array([-far if limit.low is None else limit.low for limit in limits], exact)
        self._high = np.array([far if limit.high is None else limit.high for limit in limits], exact)

    def holds(self, counts: Ints) -> Mask:
        """`counts` has the labels on its last axis."""
        if self._any_presence:
            counts = np.concatenate([counts, counts > 0], -1)
        sums = np.add.reduceat(counts.take(self._columns, -1) * self._weights, self._starts, -1)
        return np.asarray(((sums >= self._low) & (sums <= self._high)).all(-1), bool)
