"""From scores to what they say: the declared transform, then the calibration, then the prior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats
from decispec.spec.fields import for_each, in_order
from decispec.spec.fit import SUPPLIES, Supply, supply
from decispec.spec.model import Spec
from decispec.spec.scores import Platt, Temperature

SURE = 745.0  # log-odds beyond this are a probability of 0 or 1 in float64


def log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sigmoid(values: Floats) -> Floats:
    return -np.logaddexp(0, -values)


def sigmoid(values: Floats) -> Floats:
    small = np.exp(-np.abs(values))
    return np.where(values >= 0, 1, small) / (1 + small)


def total(values: Floats) -> Floats:
    """The sum over the last axis, kept as an axis."""
    return values.sum(-1, keepdims=True)


@dataclass(frozen=True)
class Belief:
    """Probabilities, held as logits or log-odds where that keeps their digits. Other supplies are held as given."""

    supply: Supply
    values: Floats
    is_log: bool = False

    def _shifted(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.values - self.values.max(-1, keepdims=True)

    def probabilities(self) -> Floats:
        if self.supply is Supply.DRAWS:
            return self.values.mean(1)
        if self.supply is Supply.MARGINALS:
            return sigmoid(self.values) if self.is_log else np.clip(self.values, 0, 1)
        weights = self.weights()
        return weights / total(weights)

    def weights(self) -> Floats:
        """A distribution up to a factor near 1, with no copy where the scores are one already."""
        if self.is_log:
            return np.exp(self._shifted())
        return self.values if self.values.min(initial=0) >= 0 else np.maximum(self.values, 0)

    def logs(self) -> Floats:
        if not self.is_log:
            return log(self.probabilities())
        if self.supply is Supply.MARGINALS:
            return log_sigmoid(self.values)
        shifted = self._shifted()
        return shifted - np.log(total(np.exp(shifted)))

    def negated(self) -> Belief:
        """For marginals: the belief that each part is absent."""
        if self.is_log:
            return Belief(self.supply, -self.values, True)
        return Belief(Supply.MARGINALS, 1 - self.probabilities())

    def evidence(self) -> Floats:
        """What a Platt or isotonic map reads: each label's margin, or its log-odds against the rest."""
        if self.supply is Supply.ORDER:
            return self.values
        logs = self.logs()
        rest = self.negated().logs() if self.supply is Supply.MARGINALS else log(-np.expm1(logs))
        return np.clip(logs - rest, -SURE, SURE)


def declared(spec: Spec, values: Floats) -> Belief:
    """One column of a two-label choice counts as that label's marginal."""
    kind, supplied = spec.scores.kind, SUPPLIES[spec.scores.kind]
    if spec.scores.positive is not None and kind == "probabilities":
        supplied = Supply.MARGINALS
    return Belief(supplied, values, kind in ("logits", "log_probabilities", "log_odds"))


def calibrated(spec: Spec, values: Floats) -> Belief:
    """The model's own belief, before any prior."""
    belief, positive = declared(spec, values), spec.scores.positive
    if spec.scores.calibration:
        belief = _calibrate(spec, belief)
    if positive is None:
        return belief
    if belief.is_log or belief.supply is Supply.ORDER:
        pair = [np.minimum(-belief.values, 0), np.minimum(belief.values, 0)]  # finite or -inf, never +inf
    else:
        pair = [belief.negated().values, belief.probabilities()]
    return Belief(supply(spec), np.stack(pair[:: 1 if positive == spec.output.labels[1] else -1], -1), belief.is_log)


def believe(spec: Spec, values: Floats) -> Belief:
    belief, prior = calibrated(spec, values), spec.scores.prior
    if prior is None:
        return belief
    trained, deployed = (np.array(in_order(shares, spec.output.labels)) for _, shares in prior)
    if belief.supply is Supply.MARGINALS:
        shift = np.log(deployed / (1 - deployed)) - np.log(trained / (1 - trained))
        return Belief(belief.supply, belief.logs() - belief.negated().logs() + shift, True)
    return Belief(belief.supply, belief.logs() + log(deployed) - np.log(trained), True)


def _calibrate(spec: Spec, belief: Belief) -> Belief:
    fitted, columns = spec.scores.calibration, spec.columns
    assert fitted is not None
    target = Supply.MARGINALS if spec.scores.positive is not None else supply(spec)
    if isinstance(fitted, Temperature):
        if target is Supply.DISTRIBUTION:
            logits = Belief(target, belief.values, True).logs() if belief.supply is Supply.ORDER else belief.logs()
        else:
            logits = belief.values if belief.supply is Supply.ORDER else belief.logs() - belief.negated().logs()
        with np.errstate(over="ignore"):
            return Belief(target, logits / fitted.temperature, True)

    x = np.clip(belief.evidence(), -1e150, 1e150)
    if isinstance(fitted, Platt):
        slope, intercept = (
            np.array(in_order(number, columns)) if isinstance(number, dict) else number
            for number in (fitted.slope, fitted.intercept)
        )
        each = Belief(Supply.MARGINALS, slope * x + intercept, True)
    elif isinstance(fitted.knots, dict) and len(columns) > 1:
        maps = [np.interp(x[..., i], *np.transpose(fitted.knots[label])) for i, label in enumerate(columns)]
        each = Belief(Supply.MARGINALS, np.stack(maps, -1))
    else:
        knots = for_each(fitted.knots, columns or ("",))[0]
        each = Belief(Supply.MARGINALS, np.interp(x, *np.transpose(knots)))
    if target is Supply.MARGINALS:
        return each
    # One against the rest, then renormalised. What the scores rule out stays ruled out.
    possible = (belief.values if belief.supply is Supply.ORDER else belief.logs()) > -np.inf
    logs = np.where(possible, each.logs(), -np.inf)
    return Belief(target, np.where(logs.max(-1, keepdims=True) == -np.inf, log(possible * 1.0), logs), True)
