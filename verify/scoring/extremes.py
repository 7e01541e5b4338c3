"""The worst correct forecast under a cost matrix, and the incorrect one that needs the greatest penalty."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import mpmath
import sympy

from decispec.verify.rationals import meant
from decispec.verify.scoring.costs import Matrix
from decispec.verify.scoring.regions import BayesRegion, Point
from decispec.verify.symbolic.precise import evaluate
from decispec.verify.symbolic.symbols import Expr

_DIGITS = 1000  # to which penalties with logarithms are compared; floats span about 600


class Extreme(NamedTuple):
    """A forecast at which `action` is a Bayes action, and its score with no penalty."""

    probabilities: Sequence[Fraction | float]
    truth: int
    action: int
    score: Expr


class Overlap(NamedTuple):
    """Where a penalty is numeric, it is the upper end of the enclosure, and the forecasts attain the lower."""

    correct: Extreme
    incorrect: Extreme
    penalty: Expr
    enclosure: tuple[float, float] | None = None


class ExactRule(ABC):
    """A rule that is convex in the forecast, so that it is worst at a corner of a region."""

    @abstractmethod
    def score(self, p: Point, truth: int) -> Expr: ...

    @abstractmethod
    def worst(self, region: BayesRegion, truth: int) -> Point: ...

    @abstractmethod
    def best(self, region: BayesRegion, truth: int) -> Point: ...

    def overlap(self, costs: Matrix, regions: Sequence[BayesRegion]) -> Overlap:
        context = mpmath.MPContext()
        context.dps = _DIGITS

        def extreme(p: Point, truth: int, action: int) -> Extreme:
            return Extreme(p, truth, action, self.score(p, truth))

        def size(number: Expr) -> mpmath.mpf:
            return evaluate(number, context, {})

        worst = (extreme(self.worst(region, truth), truth, truth) for truth, region in enumerate(regions))
        correct = max(worst, key=lambda each: size(each.score))
        overlaps = []
        for (action, truth), cost in costs.errors.items():
            incorrect = extreme(self.best(regions[action], truth), truth, action)
            overlaps.append(
                Overlap(correct, incorrect, (correct.score - incorrect.score) / sympy.Rational(meant(cost)))
            )
        found = max(overlaps, key=lambda each: size(each.penalty))
        return found._replace(penalty=found.penalty if size(found.penalty) > 0 else sympy.S.Zero)


class Brier(ExactRule):
    """The squared distance from certainty in the true class."""

    def score(self, p: Point, truth: int) -> Expr:
        return sympy.Rational(1 - 2 * p[truth] + sum(share**2 for share in p))

    def worst(self, region: BayesRegion, truth: int) -> Point:
        corners, totals = region.corners, region.corners.sum(1)
        scores = list(map(Fraction, (corners**2).sum(1) - 2 * corners[:, truth] * totals, totals**2))
        return region.corner(scores.index(max(scores)))

    def best(self, region: BayesRegion, truth: int) -> Point:
        return region.nearest(truth)


class Log(ExactRule):
    """It reads only the true class's probability, whose least and greatest are at corners."""

    def score(self, p: Point, truth: int) -> Expr:
        return sympy.log(sympy.Rational(1 / p[truth])) if p[truth] else sympy.oo

    def _shares(self, region: BayesRegion, truth: int) -> list[Fraction]:
        return list(map(Fraction, region.corners[:, truth], region.corners.sum(1)))

    def worst(self, region: BayesRegion, truth: int) -> Point:
        shares = self._shares(region, truth)
        worst = region.corner(shares.index(min(shares)))
        return (region.tie_without_own_class() or worst) if worst[truth] else worst

    def best(self, region: BayesRegion, truth: int) -> Point:
        shares = self._shares(region, truth)
        return region.corner(shares.index(max(shares)))


EXACT_RULES: dict[str | None, ExactRule] = {"brier": Brier(), "log": Log()}
