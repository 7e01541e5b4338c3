"""What a row's scores say, as formulas. These mirror `solver.scores.belief`, and keep their digits where it does."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from decispec.exporting.expression import Expr, Stage, Steps, call, clip, greatest, least, lift, total, where
from decispec.solver.arrays import Floats
from decispec.solver.scores.belief import SURE, log
from decispec.spec.fields import LARGEST

SOFTMAX = Stage("softmax", "The greatest logit is taken off first, so that EXP cannot overflow")
PROBABILITIES = Stage("probabilities", "What the decision rests on")
EVIDENCE = Stage("evidence", "The log-odds that the calibration reads")
CALIBRATED = Stage("calibrated", "The calibration")
PRIOR = Stage("reweighted", "From the shares of the labels in training to those in deployment")


@dataclass(frozen=True)
class Belief:
    """A value for each of `names`."""

    steps: Steps
    names: Sequence[str]
    values: Sequence[Expr]

    def named(self, stage: Stage, prefix: str, values: Sequence[Expr]) -> list[Expr]:
        return self.steps.each(stage, prefix, self.names, values)

    def logits_of(self, stage: Stage, values: Sequence[Expr]) -> Logits:
        return Logits(self.steps, self.names, self.named(stage, "logit", values))

    def weights_of(self, stage: Stage, values: Sequence[Expr]) -> Weights:
        return Weights(self.steps, self.names, self.named(stage, "weight", values))


class Calibrable(Belief, ABC):
    """A belief that a calibration can take."""

    @abstractmethod
    def tempered(self, temperature: float) -> Belief: ...

    @abstractmethod
    def evidence(self) -> Sequence[Expr]:
        """Each label's margin, or its log-odds against the rest."""


class Distribution(Calibrable):
    """One of the labels is true."""

    @property
    @abstractmethod
    def probabilities(self) -> Sequence[Expr]: ...

    @property
    @abstractmethod
    def has_mass(self) -> Expr:
        """Whether any label is possible."""

    @abstractmethod
    def reweighted(self, factors: Floats) -> Distribution: ...


class OneColumn(Belief, ABC):
    """The score of one label out of two."""

    @abstractmethod
    def both(self, labels: Sequence[str]) -> Belief: ...

    def _pair(self, labels: Sequence[str], other: Expr) -> list[Expr]:
        return [self.values[0] if label == self.names[0] else other for label in labels]


def _divided(logit: Expr, temperature: float) -> Expr:
    """A mask such as -1e308 would overflow, which some engines refuse."""
    if temperature >= 1:
        return logit / temperature
    return where(logit > -sys.float_info.max * temperature * 0.99, logit / temperature, -math.inf)


def _log_odds(mass: Expr, rest: Expr) -> Expr:
    return clip(call("log", mass) - call("log", rest), -SURE, SURE)


class Weights(Distribution):
    """Probabilities up to a factor."""

    @cached_property
    def _sum(self) -> Expr:
        return self.steps.add(PROBABILITIES, "weights_sum", total(self.values))

    @cached_property
    def probabilities(self) -> Sequence[Expr]:
        return self.named(PROBABILITIES, "p", [call("flush", weight) / self._sum for weight in self.values])

    @property
    def has_mass(self) -> Expr:
        return self._sum > 0

    def reweighted(self, factors: Floats) -> Distribution:
        pairs = zip(factors, self.values, strict=True)
        return self.weights_of(PRIOR, [lift(factor) * call("flush", weight) for factor, weight in pairs])

    def tempered(self, temperature: float) -> Belief:
        return self.logits_of(CALIBRATED, [call("log", weight) / temperature for weight in self.values])

    def evidence(self) -> Sequence[Expr]:
        """Where one label has most of the mass, its rest is summed from the others, and not left by subtraction."""
        whole = self.steps.add(EVIDENCE, "weights_sum", total(self.values))
        minor = self.steps.add(EVIDENCE, "minor_sum", total(where(each > whole / 2, 0, each) for each in self.values))
        rests = self.named(EVIDENCE, "rest", [where(each > whole / 2, minor, whole - each) for each in self.values])
        return self.named(EVIDENCE, "odds", [_log_odds(*pair) for pair in zip(self.values, rests, strict=True)])


class Shares(Weights):
    """Weights that sum to 1 as they are."""

    @cached_property
    def probabilities(self) -> Sequence[Expr]:
        return self.named(PROBABILITIES, "p", [call("flush", share) for share in self.values])


class Logits(Distribution):
    """A distribution before its softmax."""

    @cached_property
    def _top(self) -> Expr:
        return self.steps.add(SOFTMAX, "top_logit", greatest(*self.values))

    @cached_property
    def _shifted(self) -> Sequence[Expr]:
        return [logit - self._top for logit in self.values]

    @cached_property
    def _weights(self) -> Sequence[Expr]:
        return self.named(SOFTMAX, "exp", [call("exp", each) for each in self._shifted])

    @cached_property
    def _sum(self) -> Expr:
        return self.steps.add(SOFTMAX, "exp_sum", total(self._weights))

    @cached_property
    def probabilities(self) -> Sequence[Expr]:
        return self.named(PROBABILITIES, "p", [weight / self._sum for weight in self._weights])

    @property
    def has_mass(self) -> Expr:
        return self._top > -math.inf

    def reweighted(self, factors: Floats) -> Distribution:
        return self.logits_of(PRIOR, [each + factor for each, factor in zip(self._shifted, log(factors), strict=True)])

    def tempered(self, temperature: float) -> Belief:
        return self.logits_of(CALIBRATED, [_divided(each, temperature) for each in self._shifted])

    def evidence(self) -> Sequence[Expr]:
        """A label that leads by far has its rest summed around the second logit, where nothing underflows."""
        add, shifted, whole = self.steps.add, self._shifted, self._sum
        second = add(EVIDENCE, "second_logit", greatest(*(where(z < 0, z, -SURE) for z in shifted), -SURE))
        others = add(EVIDENCE, "others_sum", total(where(z < 0, call("exp", z - second), 0) for z in shifted))
        lead = add(EVIDENCE, "leader_odds", -second - call("log", others))
        odds = [
            where(weight > whole * 0.75, lead, z - call("ln", whole - weight))
            for z, weight in zip(shifted, self._weights, strict=True)
        ]
        return self.named(EVIDENCE, "odds", [clip(each, -SURE, SURE) for each in odds])


class OneProbability(OneColumn, Calibrable):
    """It lies in [0, 1]."""

    def both(self, labels: Sequence[str]) -> Belief:
        return Shares(self.steps, labels, self._pair(labels, lift(1) - self.values[0]))

    def tempered(self, temperature: float) -> Belief:
        (p,) = self.values
        log_odds = (call("log", p) - call("log", lift(1) - p)) / temperature
        return OneLogOdds(self.steps, self.names, self.named(CALIBRATED, "log_odds", [log_odds]))

    def evidence(self) -> Sequence[Expr]:
        return self.named(EVIDENCE, "odds", [_log_odds(p, lift(1) - p) for p in self.values])


class OneLogOdds(OneColumn, Calibrable):
    """It may be infinite."""

    def both(self, labels: Sequence[str]) -> Belief:
        logits = [least(each, 0) for each in self._pair(labels, -self.values[0])]  # never +inf
        return replace(self, names=labels).logits_of(SOFTMAX, logits)

    def tempered(self, temperature: float) -> Belief:
        bounded = clip(self.values[0], -LARGEST, LARGEST)
        return OneLogOdds(self.steps, self.names, self.named(CALIBRATED, "log_odds", [bounded / temperature]))

    def evidence(self) -> Sequence[Expr]:
        return self.named(EVIDENCE, "odds", [clip(self.values[0], -SURE, SURE)])


class Order(Calibrable):
    """Which label is likelier, and no more."""

    def tempered(self, temperature: float) -> Belief:
        return Logits(self.steps, self.names, self.values).tempered(temperature)

    def evidence(self) -> Sequence[Expr]:
        return self.named(EVIDENCE, "margin", [clip(each, -LARGEST, LARGEST) for each in self.values])


class OneMargin(OneColumn, Order):
    """Above 0, the scored label is the likelier."""

    def both(self, labels: Sequence[str]) -> Belief:
        return Order(self.steps, labels, [least(each, 0) for each in self._pair(labels, -self.values[0])])

    def tempered(self, temperature: float) -> Belief:
        return OneLogOdds(self.steps, self.names, self.values).tempered(temperature)


class Values(Belief):
    """What each action costs."""
