"""What a block of scores says: one class for each supply."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.scores.chain import Chain
from decispec.spec.errors import DecispecError
from decispec.spec.supply import Supply

SURE = 745.0  # log-odds beyond this are a probability of 0 or 1 in float64


def log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def _normalised(weights: Floats) -> Floats:
    """Over the last axis. numpy is slow along a short one, and adds its items in this same order."""
    if not 0 < weights.shape[-1] < 8:
        return np.asarray(weights / weights.sum(-1, keepdims=True))
    columns, shares = np.moveaxis(weights, -1, 0), np.empty_like(weights)
    np.divide(columns, reduce(np.add, columns), out=np.moveaxis(shares, -1, 0), order="C")
    return shares


def log_sigmoid(values: Floats) -> Floats:
    return -np.logaddexp(0, -values)


def sigmoid(values: Floats) -> Floats:
    small = np.exp(-np.abs(values))
    probabilities: Floats = np.where(values >= 0, 1, small) / (1 + small)
    return probabilities


@dataclass(frozen=True)
class Belief(ABC):
    """The first axis of `values` is the rows, and the last the labels or options."""

    values: Floats

    @abstractmethod
    def probabilities(self) -> Floats:
        """Of each label, or of each part."""

    def chances(self) -> tuple[Floats, Floats]:
        """The probability that each part is true, and that it is not."""
        true = self.probabilities()
        return true, 1 - true

    def forecasts(self, happened: Floats) -> Floats:
        """The probabilities to hold against what happened: if the belief is right, each comes true that often."""
        return self.probabilities()

    def as_chain(self) -> Emissions:
        """Of a sequence: its joint distribution. Where the scores give none, the positions are independent."""
        raise DecispecError("these scores give no distribution over sequences")

    def weights(self) -> Floats:
        """A distribution up to a factor near 1."""
        return self.probabilities()

    def weights_or_logits(self) -> tuple[Floats, bool]:
        """Whichever is at hand, and whether that is the logits. A kernel takes a softmax sooner than numpy does."""
        return np.ascontiguousarray(self.weights()), False

    def logs(self) -> Floats:
        return log(self.probabilities())

    def merits(self) -> Floats:
        """What a deployed rule compares. More is better."""
        return self.probabilities()


@dataclass(frozen=True)
class Calibrable(Belief):
    """A belief that a calibration can take."""

    @abstractmethod
    def logits(self) -> Floats:
        """What a temperature divides."""

    def is_ruled_out(self) -> Mask:
        """Where there is no evidence to map. A probability of 0 is evidence like any other."""
        return np.zeros(self.values.shape, bool)

    @abstractmethod
    def evidence(self) -> Floats:
        """What a Platt or isotonic map reads: each label's margin, or its log-odds against the rest."""


@dataclass(frozen=True)
class Distribution(Calibrable):
    """One option on the last axis is true. It is held as logits where that keeps its digits."""

    is_log: bool = False

    def _shifted(self) -> Floats:
        with np.errstate(over="ignore"):
            shifted: Floats = self.values - self.values.max(-1, keepdims=True)
        return shifted

    def as_chain(self) -> Emissions:
        return Emissions(self.values if self.is_log else log(self.weights()), Chain.independent(self.values.shape[-1]))

    def weights(self) -> Floats:
        """With no copy where the scores are a distribution already."""
        if self.is_log:
            return np.exp(self._shifted())
        return self.values if self.values.min(initial=0) >= 0 else np.maximum(self.values, 0)

    def weights_or_logits(self) -> tuple[Floats, bool]:
        return (np.ascontiguousarray(self.values), True) if self.is_log else super().weights_or_logits()

    def probabilities(self) -> Floats:
        return _normalised(self.weights())

    def logs(self) -> Floats:
        if not self.is_log:
            return log(self.probabilities())
        shifted = self._shifted()
        return shifted - log(np.exp(shifted).sum(-1, keepdims=True))

    def logits(self) -> Floats:
        return self.logs()

    def evidence(self) -> Floats:
        """The likeliest label's rest is summed from the others: as 1 - p it would round to 0 from log-odds of 37."""
        logs = self.logs()
        is_likeliest = np.arange(logs.shape[-1]) == logs.argmax(-1, keepdims=True)
        others = np.logaddexp.reduce(np.where(is_likeliest, -np.inf, logs), -1, keepdims=True)
        rest = np.where(is_likeliest, others, log(-np.expm1(logs)))
        return np.clip(logs - rest, -SURE, SURE)


@dataclass(frozen=True)
class Marginals(Calibrable):
    """Each part is true or not. They are held as log-odds where that keeps their digits."""

    is_log: bool = False

    def probabilities(self) -> Floats:
        return sigmoid(self.values) if self.is_log else np.clip(self.values, 0, 1)

    def negated(self) -> Marginals:
        """The belief that each part is absent."""
        return Marginals(-self.values, is_log=True) if self.is_log else Marginals(1 - self.probabilities())

    def chances(self) -> tuple[Floats, Floats]:
        return self.probabilities(), self.negated().probabilities()

    def logs(self) -> Floats:
        return log_sigmoid(self.values) if self.is_log else log(self.probabilities())

    def logits(self) -> Floats:
        return self.values if self.is_log else self.logs() - self.negated().logs()

    def evidence(self) -> Floats:
        return np.clip(self.logits(), -SURE, SURE)


@dataclass(frozen=True)
class Order(Calibrable):
    """Which label is likelier, and no more."""

    def probabilities(self) -> Floats:
        raise DecispecError("an order gives no probabilities")

    def merits(self) -> Floats:
        return self.values

    def logits(self) -> Floats:
        return self.values

    def evidence(self) -> Floats:
        return self.values

    def is_ruled_out(self) -> Mask:
        return np.isneginf(self.values)


@dataclass(frozen=True)
class Values(Belief):
    """What each action or part costs. A utility is held negated."""

    def probabilities(self) -> Floats:
        raise DecispecError("utilities and costs give no probabilities")

    def merits(self) -> Floats:
        return -self.values


@dataclass(frozen=True)
class Draws(Belief):
    """(rows, draws, labels): sets drawn from the joint distribution."""

    def probabilities(self) -> Floats:
        shares: Floats = self.values.mean(1)
        return shares

    def forecasts(self, happened: Floats) -> Floats:
        """A share of few draws is too extreme even if they are sound. With the truth as one more draw, it is exact."""
        shares: Floats = (self.values.sum(1) + happened) / (self.values.shape[1] + 1)
        return shares


@dataclass(frozen=True)
class Emissions(Belief):
    """(rows, positions, labels): the potentials that a chain CRF gives each label."""

    chain: Chain

    def probabilities(self) -> Floats:
        return self.chain.marginals(self.values)

    def as_chain(self) -> Emissions:
        return self

    def merits(self) -> Floats:
        return self.values


def belief_of(supply: Supply, values: Floats, is_log: bool = False) -> Distribution | Marginals:
    """Probabilities, in one of the two supplies that are no more than that."""
    if supply is Supply.DISTRIBUTION:
        return Distribution(values, is_log)
    if supply is Supply.MARGINALS:
        return Marginals(values, is_log)
    raise DecispecError(f"probabilities alone do not give {supply.value}")
