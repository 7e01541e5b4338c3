"""The formula of each kind of score and of calibration, and of the prior."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from decispec.exporting import beliefs
from decispec.exporting.beliefs import CALIBRATED, Belief, Calibrable, Distribution, OneColumn
from decispec.exporting.expression import (
    Expr,
    Stage,
    Steps,
    all_of,
    between,
    call,
    clip,
    greatest,
    least,
    lift,
    total,
    where,
)
from decispec.solver.scores.readings import BELOW, Reading
from decispec.solver.scores.transforms import Transforms
from decispec.spec import scores
from decispec.spec.fields import PerLabel
from decispec.spec.kinds import Registry
from decispec.spec.model import Spec

CHECKED = Stage("checked", "A number that is missing, NaN or out of range becomes NULL")
READ = Stage("clipped", "Rounding may leave a probability just outside its range")


@dataclass(frozen=True)
class Scored:
    """A row's scores, each in its range or else unknown, and the tests that the row must pass."""

    spec: Spec
    given: Belief
    checks: list[Expr]

    @property
    def is_one_column(self) -> bool:
        return self.spec.scores.positive is not None

    def read_as(self, kind: type[Belief], values: Sequence[Expr] | None = None) -> Belief:
        return kind(self.given.steps, self.given.names, self.given.values if values is None else values)

    def require_sum(self, probabilities: Iterable[Expr]) -> None:
        self.checks.append(call("abs", total(probabilities) - 1) <= self.spec.scores.tolerance + BELOW)


READINGS: Registry[Callable[[Scored], Belief]] = Registry("formula")
CALIBRATIONS: Registry[Callable[[Any, Calibrable], Belief]] = Registry("formula")


@READINGS.register("probabilities", "marginals")
def _probabilities(row: Scored) -> Belief:
    given = row.given
    if row.is_one_column:
        return row.read_as(beliefs.OneProbability, given.named(READ, "chance", [clip(given.values[0], 0, 1)]))
    row.require_sum(given.values)
    return given.weights_of(READ, [greatest(each, 0) for each in given.values])


@READINGS.register("log_probabilities")
def _log_probabilities(row: Scored) -> Belief:
    row.require_sum(call("exp", each) for each in row.given.values)
    return row.read_as(beliefs.Logits)


@READINGS.register("logits")
def _logits(row: Scored) -> Belief:
    logits = beliefs.Logits(row.given.steps, row.given.names, row.given.values)
    row.checks.append(logits.has_mass)
    return logits


@READINGS.register("log_odds")
def _log_odds(row: Scored) -> Belief:
    return row.read_as(beliefs.OneLogOdds)


@READINGS.register("margins", "ranking_scores")
def _margins(row: Scored) -> Belief:
    return row.read_as(beliefs.OneMargin if row.is_one_column else beliefs.Order)


@READINGS.register("utilities")
def _utilities(row: Scored) -> Belief:
    return row.read_as(beliefs.Values, [-each for each in row.given.values])


@READINGS.register("costs")
def _costs(row: Scored) -> Belief:
    return row.read_as(beliefs.Values)


def _of_label(setting: PerLabel[float], label: str) -> float:
    return float(setting[label] if isinstance(setting, Mapping) else np.asarray(setting).item())


@CALIBRATIONS.register("temperature")
def _temperature(fitted: scores.Temperature, belief: Calibrable) -> Belief:
    return belief.tempered(fitted.temperature)


@CALIBRATIONS.register("platt")
def _platt(fitted: scores.Platt, belief: Calibrable) -> Belief:
    lines = [
        lift(_of_label(fitted.slope, label)) * evidence + _of_label(fitted.intercept, label)
        for label, evidence in zip(belief.names, belief.evidence(), strict=True)
    ]
    log_odds = [
        belief.steps.add(CALIBRATED, f"log_odds_{label}", line, True)
        for label, line in zip(belief.names, lines, strict=True)
    ]
    if isinstance(belief, OneColumn):
        return beliefs.OneLogOdds(belief.steps, belief.names, log_odds)
    log_sigmoids = [least(x, 0) - call("ln", lift(1) + call("exp", -call("abs", x))) for x in log_odds]
    return belief.logits_of(CALIBRATED, log_sigmoids)


def _along(knots: scores.Knots, evidence: Expr) -> Expr:
    """It never falls below a knot, so only the top needs a clip."""
    return least(Expr("interpolate", (evidence,), knots), 1) if len(knots) > 1 else lift(knots[0][1])


@CALIBRATIONS.register("isotonic")
def _isotonic(fitted: scores.Isotonic, belief: Calibrable) -> Belief:
    maps = [fitted.knots[label] if isinstance(fitted.knots, Mapping) else fitted.knots for label in belief.names]
    mapped = [
        belief.steps.add(CALIBRATED, f"mapped_{label}", _along(knots, evidence), True)
        for label, knots, evidence in zip(belief.names, maps, belief.evidence(), strict=True)
    ]
    if isinstance(belief, OneColumn):
        return beliefs.OneProbability(belief.steps, belief.names, mapped)
    if any(knots[0][1] > 0 for knots in maps):
        return belief.weights_of(CALIBRATED, mapped)
    mass = belief.steps.add(CALIBRATED, "mapped_sum", total(mapped))
    return belief.weights_of(CALIBRATED, [where(mass > 0, each, 1) for each in mapped])  # no mass: all are as likely


def _in_range(score: Expr, reading: Reading) -> Expr:
    if reading.allowed:
        return between(score, reading.allowed.least, reading.allowed.most)
    above = [] if -math.inf in reading.infinities else [score > -math.inf]
    return all_of([*above, score <= math.inf if math.inf in reading.infinities else score < math.inf])


def belief_of(spec: Spec, transforms: Transforms, steps: Steps, given: Sequence[Expr]) -> tuple[Belief, list[Expr]]:
    """What decisions rest on, and the tests that the scores must pass."""
    checked = steps.each(CHECKED, "score", spec.columns, [where(_in_range(x, transforms.reading), x) for x in given])
    row = Scored(spec, Belief(steps, spec.columns, checked), [call("is_known", each) for each in checked])
    belief = READINGS.find(spec.scores.kind)(row)
    if fitted := spec.scores.calibration:
        assert isinstance(belief, Calibrable)
        belief = CALIBRATIONS.find(fitted.kind)(fitted, belief)
    if spec.scores.positive is not None:
        assert isinstance(belief, OneColumn)
        belief = belief.both(spec.output.labels)
    if prior := transforms.prior:
        assert isinstance(belief, Distribution)
        belief = belief.reweighted(prior.deployed / prior.trained)
        if not prior.deployed.all():
            row.checks.append(belief.has_mass)
    return belief, row.checks
