"""What the scores mean."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, Tag

from decispec.spec.fields import (
    OR_FILE,
    ByName,
    Label,
    Model,
    NonNegative,
    Number,
    PerLabel,
    Positive,
    Potential,
    Share,
    Vector,
    either,
    to_number,
)

ScoreKind = Literal[
    "probabilities",
    "log_probabilities",
    "logits",
    "marginals",
    "log_odds",
    "margins",
    "ranking_scores",
    "utilities",
    "costs",
    "potentials",
    "samples",
]


def _known_version(value: Any) -> int:
    if to_number(value) != 1:
        raise ValueError(f"this release reads format version 1, not {value}")
    return 1


def _rising(knots: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if not knots or any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(knots)):
        raise ValueError("expected [score, probability] pairs with rising scores and no fall in probability")
    return knots


Version = Annotated[Literal[1], BeforeValidator(_known_version)]
Knots = Annotated[tuple[tuple[Number, Share], ...], AfterValidator(_rising)]


class Temperature(Model):
    """Divides the logits, log-odds or margins by one number."""

    kind: Literal["temperature"]
    version: Version = 1
    temperature: Positive


class Platt(Model):
    """`sigmoid(slope * x + intercept)`, where x is a label's margin or log-odds."""

    kind: Literal["platt"]
    version: Version = 1
    slope: PerLabel[Number]
    intercept: PerLabel[Number]


class Isotonic(Model):
    """A rising, piecewise linear map from a label's margin or log-odds to its probability."""

    kind: Literal["isotonic"]
    version: Version = 1
    knots: Annotated[
        Annotated[Knots, Tag("<list>")] | Annotated[ByName[Knots], Tag("<mapping>")],
        either("a list of [score, probability] pairs, or one such list for each label"),
    ]


Calibration = Annotated[Temperature | Platt | Isotonic, Field(discriminator="kind")]


class Prior(Model):
    """Class shares by label, to correct label shift."""

    trained: ByName[Positive]
    deployed: ByName[NonNegative]


class Scores(Model):
    """What the model's scores mean. The declaration chooses the transform; the data never does."""

    kind: ScoreKind
    positive: Label | None = None
    """The label that the one column of a two-label choice scores."""
    assume: Literal["independent"] | None = None
    """The parts of the output are independent, given the input."""
    tolerance: Annotated[float, Field(ge=0, lt=1), BeforeValidator(to_number)] = 0.01
    """How far a row's sum may be from 1. Rows within it are renormalised."""
    prior: Prior | None = None
    calibration: Annotated[Calibration, OR_FILE] | None = None
    """A fitted map to probabilities, applied before the prior."""
    transitions: Annotated[Vector[Vector[Potential]], OR_FILE] | None = None
    """A CRF's transition potentials: the row is the label before, the column the label after."""
    start: Vector[Potential] | None = None
    end: Vector[Potential] | None = None
