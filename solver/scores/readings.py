"""One class for each kind of score: which numbers it may hold, what they say, and the way back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.scores.bad_rows import NOT_FINITE, NOT_NORMALISED, OUT_OF_RANGE, BadRows, bad_cells, bad_slots
from decispec.solver.scores.belief import Belief, Distribution, Draws, Emissions, Marginals, Order, Values, log
from decispec.solver.scores.chain import Chain
from decispec.solver.scores.layouts import Layout
from decispec.spec.kinds import Registry
from decispec.spec.model import Spec
from decispec.spec.supply import SCORE_KINDS

# Rounding may leave a probability this far below 0 or above 1.
BELOW, ABOVE = 1e-9, 1e-6
FLOOR = -50.0  # stands for the logarithm of 0 in scores that are made up, since JSON cannot hold that
_DRAWS = 20

Probabilities = Distribution | Marginals


class Range(NamedTuple):
    """Where scores may lie, and words for one that does not."""

    least: float
    most: float
    outside: str


def highest_probability(spec: Spec) -> float:
    """Where a row's sum may pass 1 by the tolerance, so may the one label that has all of it."""
    tolerance = spec.scores.tolerance if spec.scores.declared.sums_to_one else 0.0
    return 1 + max(ABOVE, tolerance + BELOW)


def finite_logits(belief: Probabilities) -> Floats:
    """Logits or log-odds that stand for the belief."""
    if belief.is_log:
        return belief.values
    p = belief.values
    logits = log(p) - log(1 - p) if isinstance(belief, Marginals) else log(p)
    # A tiny probability keeps its size, and 0 stays far below it.
    farthest = max(-FLOOR, 2 * np.abs(logits).max(where=np.isfinite(logits), initial=0))
    return np.clip(logits, -farthest, farthest)


def _normalised(logits: Floats) -> Floats:
    totals: Floats = np.logaddexp.reduce(logits, -1, keepdims=True)
    return logits - totals


def _without_any_option(logits: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
    if not low > -np.inf:
        yield bad_slots(layout, NOT_FINITE, logits.max(-1) == -np.inf, lambda _: "are all -inf")


class Reading(ABC):
    """The first transform: from numbers to a belief."""

    infinities: tuple[float, ...] = ()  # those that have a meaning
    impossible = -np.inf  # the score of a part that cannot be
    is_logarithmic = True  # so that a short decimal of it does not stand for a short probability

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @cached_property
    def allowed(self) -> Range | None:
        return None

    @abstractmethod
    def belief(self, values: Floats) -> Belief: ...

    @abstractmethod
    def scores_for(self, belief: Probabilities) -> Floats:
        """The inverse, for one row: scores that stand for these probabilities, or at least favour the same parts."""

    def by_column(self, probabilities: Floats) -> Floats:
        """A belief's probabilities, with one for each column of the scores."""
        return probabilities

    def bad_rows(self, values: Floats, layout: Layout) -> Iterator[BadRows]:
        kind = self.spec.scores.kind
        low, high = values.min(), values.max()  # clean blocks pay for two passes only
        infinities = self.infinities or layout.infinities
        if not all(np.isfinite(end) or end in infinities for end in (low, high)):
            wrong = ~np.isfinite(values) & ~np.isin(values, infinities)
            yield bad_cells(layout, NOT_FINITE, values, wrong, f"which has no meaning for {kind}")
        if self.allowed and not self.allowed.least <= low <= high <= self.allowed.most:
            wrong = (values < self.allowed.least) | (values > self.allowed.most)
            yield bad_cells(layout, OUT_OF_RANGE, values, wrong, f"{self.allowed.outside}; {kind} cannot be")
        yield from self._bad_together(values, low, layout)

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        """The tests that look at more than one number's range. `low` is the least number."""
        yield from ()

    def _bad_sums(self, probabilities: Floats, layout: Layout, if_short: str = "") -> Iterator[BadRows]:
        """`if_short` is advice for a sum below 1."""
        tolerance = self.spec.scores.tolerance
        sums = np.einsum("...k->...", probabilities)
        if not (wrong := np.abs(sums - 1) > tolerance + BELOW).any():
            return
        transposed = probabilities.shape[-2] > 1 and np.allclose(probabilities.sum(-2), 1, atol=tolerance)

        def why(at: tuple[int, ...]) -> str:
            cause = f"have probabilities that sum to {sums[at]:.6g}, not to 1 within {tolerance:g}"
            if transposed:
                return f"{cause}; the columns sum to 1, so the array may be transposed"
            return cause + (if_short if sums[at] < 1 else "")

        yield bad_slots(layout, NOT_NORMALISED, wrong, why)


READINGS: Registry[type[Reading]] = Registry("reading")


@READINGS.register("marginals")
class MarginalScores(Reading):
    """A probability for each part."""

    impossible = 0.0
    is_logarithmic = False

    @cached_property
    def allowed(self) -> Range:
        return Range(-BELOW, highest_probability(self.spec), "outside [0, 1]")

    def belief(self, values: Floats) -> Belief:
        return Marginals(values)

    def scores_for(self, belief: Probabilities) -> Floats:
        return np.exp(belief.logs()) if belief.is_log else belief.values


@READINGS.register("probabilities")
class ProbabilityScores(MarginalScores):
    """A distribution. The one column of a two-label choice is that label's marginal."""

    def belief(self, values: Floats) -> Belief:
        return Distribution(values) if self.spec.scores.positive is None else Marginals(values)

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        if self.spec.scores.positive is None:
            yield from self._bad_sums(values, layout)


@READINGS.register("log_probabilities")
class LogProbabilities(Reading):
    """The logarithms of a distribution."""

    infinities = (-np.inf,)

    @cached_property
    def allowed(self) -> Range:
        return Range(-np.inf, max(ABOVE, np.log(highest_probability(self.spec))), "above 0")

    def belief(self, values: Floats) -> Belief:
        return Distribution(values, is_log=True)

    def scores_for(self, belief: Probabilities) -> Floats:
        return _normalised(finite_logits(belief))

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        advice = "; if they score a few candidates out of many, declare `logits`, which renormalises over those"
        return self._bad_sums(np.exp(values), layout, advice)


@READINGS.register("logits")
class Logits(Reading):
    """A distribution before its softmax."""

    infinities = (-np.inf,)

    def belief(self, values: Floats) -> Belief:
        return Distribution(values, is_log=True)

    def scores_for(self, belief: Probabilities) -> Floats:
        return finite_logits(belief)

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        return _without_any_option(values, low, layout)


@READINGS.register("potentials")
class Potentials(Logits):
    """The emissions of a chain CRF."""

    @cached_property
    def _chain(self) -> Chain:
        return Chain.of(self.spec)

    def belief(self, values: Floats) -> Belief:
        return Emissions(values, self._chain)

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        yield from super()._bad_together(values, low, layout)
        yield BadRows(NOT_FINITE, self._chain.is_void(values), lambda _: "every sequence has potential -inf")


@READINGS.register("log_odds")
class LogOdds(Reading):
    """Marginals before their sigmoid."""

    infinities = (-np.inf, np.inf)

    def belief(self, values: Floats) -> Belief:
        return Marginals(values, is_log=True)

    def scores_for(self, belief: Probabilities) -> Floats:
        return finite_logits(belief)


@READINGS.register("margins", "ranking_scores")
class Margins(Reading):
    """Scores of which only the order counts."""

    def belief(self, values: Floats) -> Belief:
        return Order(values)

    def scores_for(self, belief: Probabilities) -> Floats:
        return finite_logits(belief)

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        if layout.infinities:
            yield from _without_any_option(values, low, layout)


@READINGS.register("utilities")
class Utilities(Reading):
    """What each action or part is worth."""

    infinities = (-np.inf,)
    is_logarithmic = False

    def belief(self, values: Floats) -> Belief:
        return Values(-values)

    def scores_for(self, belief: Probabilities) -> Floats:
        """A part that stands alone is worth taking where it is likelier than not."""
        return np.round(belief.values - (0.5 if isinstance(belief, Marginals) else 0.0), 12)


@READINGS.register("costs")
class CostScores(Utilities):
    """What each action or part costs."""

    infinities = (np.inf,)
    impossible = np.inf

    def belief(self, values: Floats) -> Belief:
        return Values(values)

    def scores_for(self, belief: Probabilities) -> Floats:
        return -super().scores_for(belief)


@READINGS.register("samples")
class Samples(Reading):
    """Draws of the true set, each a row of 0 and 1."""

    is_logarithmic = False

    def belief(self, values: Floats) -> Belief:
        return Draws(values)

    def scores_for(self, belief: Probabilities) -> Floats:
        return (np.arange(_DRAWS)[:, None] < np.round(belief.values * _DRAWS)).astype(int)

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        wrong = (values != 0) & (values != 1)
        yield bad_cells(layout, OUT_OF_RANGE, values, wrong, "and a draw holds only 0 and 1")


READINGS.require(SCORE_KINDS)


def reading_of(spec: Spec) -> Reading:
    return READINGS.find(spec.scores.kind)(spec)
