"""The forms in which solvers take side constraints: limits on how often labels occur, and on their order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from decispec.solver.arrays import Mask
from decispec.spec.pattern import LabelPattern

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


class AllowedSteps(NamedTuple):
    """Which labels may open a sequence, follow one another, and close it."""

    start: Mask  # (labels,)
    follow: Mask  # (labels before, labels after)
    end: Mask  # (labels,)

    def __and__(self, other: AllowedSteps) -> AllowedSteps:
        return AllowedSteps(self.start & other.start, self.follow & other.follow, self.end & other.end)


Restriction = Limit | AllowedSteps | LabelPattern
