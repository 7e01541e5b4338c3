"""The chain from scores to a belief, and back: the reading, the calibration, one column made two, the prior."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.exact import Whole, in_proportion
from decispec.solver.scores.bad_rows import OUT_OF_RANGE, BadRows, bad_slots
from decispec.solver.scores.belief import Belief, Calibrable, Distribution, Marginals, Order, belief_of, log
from decispec.solver.scores.branches import UnderEachParent
from decispec.solver.scores.calibrations import CALIBRATIONS, Calibration
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.readings import Probabilities, Reading, reading_of
from decispec.spec.arithmetic import chance_of
from decispec.spec.errors import DecispecError
from decispec.spec.fields import in_order
from decispec.spec.model import Spec
from decispec.spec.outputs import Hierarchy
from decispec.spec.scores import Prior
from decispec.spec.supply import Supply


def _first_step(spec: Spec) -> Reading:
    each = reading_of(spec)
    if spec.scores.over and isinstance(spec.output, Hierarchy) and spec.scores.declared.supply is Supply.DISTRIBUTION:
        return UnderEachParent(each, spec.output.taxonomy)
    return each


class BothLabels:
    """Makes the one column of a two-label choice into a column for each label."""

    def __init__(self, side: int) -> None:
        self._side = side  # the place of the scored label

    def _pair(self, other: Floats, scored: Floats) -> Floats:
        return np.stack([other, scored] if self._side else [scored, other], -1)

    def apply(self, belief: Belief) -> Belief:
        if isinstance(belief, Marginals) and not belief.is_log:
            scored = belief.probabilities()
            return Distribution(self._pair(1 - scored, scored))
        logits = self._pair(np.minimum(-belief.values, 0), np.minimum(belief.values, 0))  # never +inf
        return Order(logits) if isinstance(belief, Order) else Distribution(logits, is_log=True)

    def invert(self, belief: Probabilities) -> Probabilities:
        return Marginals(np.asarray(belief.values[..., self._side]))


class PriorShift:
    """Reweights each label from its share in training to that in deployment (Saerens et al., 2002)."""

    def __init__(self, prior: Prior, spec: Spec) -> None:
        self.trained: Floats = np.array(in_order(prior.trained, spec.output.labels))
        self.deployed: Floats = np.array(in_order(prior.deployed, spec.output.labels))

    def apply(self, belief: Belief) -> Belief:
        trained, deployed = self.trained, self.deployed
        if isinstance(belief, Marginals):
            shift = np.log(deployed / (1 - deployed)) - np.log(trained / (1 - trained))
            return Marginals(belief.logits() + shift, is_log=True)
        return Distribution(belief.logs() + log(deployed) - np.log(trained), is_log=True)

    @property
    def weights(self) -> Whole:
        """In exact proportion to the factor on each label's probability. A deployed share of 0 gives 0."""
        return in_proportion(
            [Fraction(new) / Fraction(old) for new, old in zip(self.deployed, self.trained, strict=True)]
        )


class Transforms:
    """What a spec makes of its scores."""

    def __init__(self, layout: Layout) -> None:
        spec = layout.spec
        scores, fitted = spec.scores, spec.scores.calibration
        self._spec, self._layout = spec, layout
        self.reading = _first_step(spec)
        self.calibration = CALIBRATIONS.find(fitted.kind)(layout, fitted) if fitted else None
        self.both_labels = BothLabels(spec.positive_side) if scores.positive else None
        self.prior = PriorShift(scores.prior, spec) if scores.prior else None

    @property
    def prior_weights(self) -> Whole:
        return self.prior.weights if self.prior else np.ones(len(self._spec.output.labels), object)

    def uncalibrated(self, values: Floats) -> Calibrable:
        """What a calibration is given."""
        belief = self.reading.belief(values)
        if not isinstance(belief, Calibrable):
            raise DecispecError(f"{self._spec.scores.kind} cannot be calibrated")
        return belief

    def _calibrated(self, calibration: Calibration, values: Floats) -> Probabilities:
        belief = calibration.apply(self.uncalibrated(values))
        return replace(belief, values=self._layout.confined(belief.values, -np.inf if belief.is_log else 0.0))

    def before_prior(self, values: Floats) -> Belief:
        """The model's own belief."""
        belief = self._calibrated(self.calibration, values) if self.calibration else self.reading.belief(values)
        return self.both_labels.apply(belief) if self.both_labels else belief

    def belief(self, values: Floats) -> Belief:
        """What decisions rest on."""
        belief = self.before_prior(values)
        return self.prior.apply(belief) if self.prior else belief

    def chances(self, values: Floats) -> dict[str, Floats]:
        """Each label's probability, under the name by which arithmetic reads it."""
        columns = self.belief(values).probabilities().T
        return {chance_of(label): column for label, column in zip(self._spec.output.labels, columns, strict=True)}

    def scores_for(self, probabilities: Floats) -> Floats:
        """The inverse of `before_prior`, for one row. A calibration may have none, so callers replay what they get."""
        belief = belief_of(self._spec.traits.supplies[0], probabilities)
        for step in (self.both_labels, self.calibration):
            if step:
                belief = step.invert(belief)
        return self.reading.scores_for(belief)

    def bad_rows(self, values: Floats) -> Iterator[BadRows]:
        layout = self._layout
        yield from self.reading.bad_rows(values, layout)
        if self.prior and not self.prior.deployed.all():
            left = self.before_prior(values).logs()[..., self.prior.deployed > 0]
            is_void = left.max(-1) == -np.inf
            yield bad_slots(layout, OUT_OF_RANGE, is_void, lambda _: "are all on labels whose deployed share is 0")
