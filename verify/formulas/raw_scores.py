"""For two labels: the one number in a row of raw scores that the decision turns on."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from decispec.solver.head import Head
from decispec.solver.scores.belief import Distribution, Marginals, sigmoid
from decispec.spec.constraints import exact
from decispec.spec.supply import Supply
from decispec.verify.formulas.records import RawScale

_FAR = 1e12  # log-odds or a margin
_HALVINGS = 100


class RawScore:
    """It is the positive label's probability, log-odds or margin, or the difference of two logits."""

    def __init__(self, head: Head) -> None:
        self._spec, self._transforms = head.spec, head.transforms
        self._is_probability = not head.transforms.reading.is_logarithmic
        calibration = head.transforms.calibration
        self._line = calibration.log_odds_line() if calibration else (1.0, 0.0)

    @property
    def name(self) -> str:
        spec = self._spec
        positive, other = spec.output.labels[spec.positive_side], spec.output.labels[1 - spec.positive_side]
        if self._is_probability or spec.scores.positive is not None:
            return f"the raw score of {positive!r}"
        return f"the raw score of {positive!r} less that of {other!r}"

    @property
    def obstacle(self) -> str | None:
        """Why no one raw score stands for a probability."""
        scores, prior = self._spec.scores, self._transforms.prior
        if (prior and not prior.deployed.all()) or (self._line and not self._line[0]):
            return "every score gets the same probability"
        if self._line is None and scores.positive is None and scores.declared.supply is Supply.ORDER:
            return "the calibration reads each of the two margins apart"
        if self._line is None and scores.calibration and not scores.calibration.is_monotone:
            return "the calibration does not keep the order of the scores"
        return None

    def scale(self) -> RawScale | None:
        """None where the raw score is the probability itself, or there is an obstacle."""
        spec, factor = self._spec, Fraction(1)
        if self.obstacle or (self._is_probability and not (spec.scores.calibration or spec.scores.prior)):
            return None
        if prior := self._transforms.prior:
            shares = zip(prior.deployed.tolist(), prior.trained.tolist(), strict=True)
            weights = [exact(deployed) / exact(trained) for deployed, trained in shares]
            factor = weights[spec.positive_side] / weights[1 - spec.positive_side]
        line = None if self._line is None else list(self._line)
        return {"line": line, "prior": str(factor), "is_probability": self._is_probability}

    def at(self, probability: float) -> float | None:
        """The least score that reaches it, by bisection of a rising map. None if all scores do, or none."""
        low, high = -_FAR, _FAR
        if not self._probability(low) < probability <= self._probability(high):
            return None
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._probability(middle) < probability else (low, middle)
        return float(sigmoid(np.array(high))) if self._is_probability else high

    def _probability(self, log_odds: float) -> float:
        side = self._spec.positive_side
        pair = Distribution(log_odds * np.eye(2)[[side]], is_log=True)
        belief = pair if self._spec.scores.positive is None else Marginals(np.array([log_odds]), is_log=True)
        return float(self._transforms.belief(self._transforms.reading.scores_for(belief)).probabilities()[0, side])
