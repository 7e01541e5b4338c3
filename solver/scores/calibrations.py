"""One class for each kind of calibration, with its inverse."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.scores.belief import SURE, Calibrable, Distribution, Marginals, Order, belief_of, log, log_sigmoid
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.readings import Probabilities, finite_logits
from decispec.spec import scores
from decispec.spec.fields import LARGEST, PerLabel, in_order
from decispec.spec.kinds import Registry
from decispec.spec.supply import Supply


def cases_of(belief: Calibrable, layout: Layout) -> Mask:
    """The cells that a map is fitted on and applied to. The others stay impossible."""
    return layout.scored_cells(belief.values.shape[1:]) & ~belief.is_ruled_out()


class Calibration(ABC):
    """A fitted map from what the scores declare to probabilities."""

    def __init__(self, layout: Layout, fitted: scores.Calibration) -> None:
        spec = layout.spec
        self.spec, self.layout, self.fitted = spec, layout, fitted
        self.target = Supply.MARGINALS if spec.scores.positive is not None else spec.supply

    @abstractmethod
    def apply(self, belief: Calibrable) -> Probabilities: ...

    @abstractmethod
    def invert(self, belief: Probabilities) -> Probabilities:
        """As far as it can be done: a map may be flat, or never give these probabilities."""

    def log_odds_line(self) -> tuple[float, float] | None:
        """For two labels: its slope and intercept, if it is a line from the raw log-odds or margin to log-odds."""
        return None

    def _of_sides(self, numbers: PerLabel[float]) -> tuple[float, float]:
        """The positive label's, and the other's. With one column, the other has 0."""
        each = np.broadcast_to(self._by_column(numbers), len(self.spec.columns)).tolist()
        side = self.spec.positive_side
        return (each[0], 0.0) if len(each) == 1 else (each[side], each[1 - side])

    def _by_column(self, numbers: PerLabel[float]) -> Floats:
        if not isinstance(numbers, Mapping):
            return np.array(numbers)
        return np.array(in_order(numbers, self.spec.classes)).squeeze()


CALIBRATIONS: Registry[type[Calibration]] = Registry("calibration")


@CALIBRATIONS.register("temperature")
class TemperatureScaling(Calibration):
    """Guo, Pleiss, Sun and Weinberger (2017)."""

    fitted: scores.Temperature | scores.Bias

    def apply(self, belief: Calibrable) -> Probabilities:
        logits = belief.logits()
        if isinstance(belief, Order) and self.target is Supply.DISTRIBUTION:  # so that dividing cannot overflow to +inf
            logits = Distribution(logits, is_log=True).logs()
        with np.errstate(over="ignore"):
            return belief_of(self.target, logits / self.fitted.temperature, is_log=True)

    def invert(self, belief: Probabilities) -> Probabilities:
        return belief_of(self.target, finite_logits(belief) * self.fitted.temperature, is_log=True)

    def log_odds_line(self) -> tuple[float, float]:
        return 1 / self.fitted.temperature, 0.0


@CALIBRATIONS.register("bias")
class BiasCorrectedScaling(TemperatureScaling):
    """Alexandari, Kundaje and Shrikumar (2020)."""

    fitted: scores.Bias

    def apply(self, belief: Calibrable) -> Probabilities:
        return belief_of(self.target, super().apply(belief).values + self._by_column(self.fitted.offset), is_log=True)

    def invert(self, belief: Probabilities) -> Probabilities:
        logits = finite_logits(belief) - self._by_column(self.fitted.offset)
        return super().invert(belief_of(self.target, logits, is_log=True))

    def log_odds_line(self) -> tuple[float, float]:
        own, other = self._of_sides(self.fitted.offset)
        return 1 / self.fitted.temperature, own - other


class OneAgainstRest(Calibration):
    """A map for each label's evidence. A distribution is then renormalised (Zadrozny and Elkan, 2002)."""

    @abstractmethod
    def _map(self, evidence: Floats) -> Marginals: ...

    @abstractmethod
    def _unmap(self, probabilities: Floats) -> Floats: ...

    def apply(self, belief: Calibrable) -> Probabilities:
        each = self._map(np.clip(belief.evidence(), -LARGEST, LARGEST))
        if self.target is Supply.MARGINALS:
            return each
        possible = cases_of(belief, self.layout)
        logs = np.where(possible, each.logs(), -np.inf)
        is_void = logs.max(-1, keepdims=True) == -np.inf
        return Distribution(np.where(is_void, log(possible * 1.0), logs), is_log=True)

    def invert(self, belief: Probabilities) -> Probabilities:
        evidence = self._unmap(belief.values)
        if self.target is Supply.DISTRIBUTION and self.spec.scores.declared.supply is not Supply.ORDER:
            evidence = log_sigmoid(evidence)
        return belief_of(self.target, evidence, is_log=True)


@CALIBRATIONS.register("platt")
class PlattScaling(OneAgainstRest):
    """Platt (1999)."""

    fitted: scores.Platt

    def _map(self, evidence: Floats) -> Marginals:
        slope, intercept = self._by_column(self.fitted.slope), self._by_column(self.fitted.intercept)
        return Marginals(slope * evidence + intercept, is_log=True)

    def _unmap(self, probabilities: Floats) -> Floats:
        slope, intercept = self._by_column(self.fitted.slope), self._by_column(self.fitted.intercept)
        log_odds = finite_logits(Marginals(probabilities))
        return np.clip((log_odds - intercept) / np.where(slope == 0, 1, slope), -SURE, SURE)

    def log_odds_line(self) -> tuple[float, float] | None:
        """The two maps of a distribution make a line only if they mirror each other, as fitted ones do."""
        slope, other_slope = self._of_sides(self.fitted.slope)
        intercept, other_intercept = self._of_sides(self.fitted.intercept)
        are_mirrored = np.allclose([slope, intercept], [other_slope, -other_intercept], rtol=1e-12, atol=1e-12)
        is_distribution = self.spec.scores.declared.supply is not Supply.ORDER
        return (slope, intercept) if len(self.spec.columns) == 1 or (are_mirrored and is_distribution) else None


@CALIBRATIONS.register("isotonic")
class IsotonicMap(OneAgainstRest):
    """Straight lines between the knots of an isotonic regression."""

    fitted: scores.Isotonic

    def _interpolate(self, values: Floats, is_inverse: bool) -> Floats:
        def along(knots: scores.Knots, at: Floats) -> Floats:
            evidence, probability = np.transpose(knots)
            return np.interp(at, probability, evidence) if is_inverse else np.interp(at, evidence, probability)

        knots, columns = self.fitted.knots, self.spec.classes
        if not isinstance(knots, Mapping):
            return along(knots, values)
        if len(columns) == 1:
            return along(knots[columns[0]], values)
        return np.stack([along(knots[label], values[..., i]) for i, label in enumerate(columns)], -1)

    def _map(self, evidence: Floats) -> Marginals:
        return Marginals(self._interpolate(evidence, is_inverse=False))

    def _unmap(self, probabilities: Floats) -> Floats:
        return self._interpolate(probabilities, is_inverse=True)


CALIBRATIONS.require(scores.CALIBRATIONS.kinds)
