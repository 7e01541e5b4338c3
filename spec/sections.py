"""The optional sections of a spec."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, Tag

from decispec.spec.arithmetic import Cell
from decispec.spec.fields import (
    Also,
    ByName,
    Flag,
    Label,
    Model,
    Names,
    NonNegative,
    Number,
    Positive,
    Share,
    Whole,
    either,
    one_or_many,
    to_float,
    to_label,
    to_number,
)


def _nested_numbers(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {to_label(name): to_float(score) for name, score in value.items()}
    return tuple(map(_nested_numbers, value)) if isinstance(value, list | tuple) else to_float(value)


def _nested_names(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_nested_names, value))
    return None if value is None else to_label(value)


def _to_penalty(value: Any) -> Any:
    if value != "published" and to_number(value) < 0:
        raise ValueError("a penalty cannot be negative")
    return "published" if value == "published" else to_number(value)


class Expectation(Model):
    """One row of scores, and the decision that it must get."""

    scores: Annotated[Any, BeforeValidator(_nested_numbers)]
    decision: Annotated[Any, BeforeValidator(_nested_names)]
    inputs: ByName[Number] = Field(default_factory=dict)
    name: Label | None = None


class Capacity(Model):
    """How many rows of a batch may get an action."""

    kind: Literal["capacity"]
    name: Label | None = None
    action: Label
    min: Whole | None = None
    max: Whole | None = None
    max_share: Share | None = None


class Budget(Model):
    """How much the actions of a batch may spend."""

    kind: Literal["budget"]
    name: Label | None = None
    spend: Annotated[ByName[Cell], Field(min_length=1)]
    max: Number


BatchLimit = Annotated[Capacity | Budget, Field(discriminator="kind")]
Columns = Annotated[
    Annotated[Label, Tag("<scalar>")] | Annotated[Names, Tag("<list>")],
    either('a column, a template such as "p_{label}", or a list of columns'),
]


class Table(Model):
    """Where things are in a score file."""

    scores: Columns | None = None
    truth: Columns | None = None
    id: Label | None = None
    position: Label | None = None
    lengths: Label | None = None
    """The key of the lengths in an .npz file."""


class _Deployed(Model):
    actions: ByName[Label] = Field(default_factory=dict)
    """The action for each label, where their names differ."""
    max_regret: NonNegative = 0.0
    """The excess expected loss that is tolerated."""


class PlainRule(_Deployed):
    """A rule with no settings."""

    kind: Literal["argmax", "componentwise", "top_down", "plurality", "hie", "crm"]


class Threshold(_Deployed):
    """Picks a label, or the most informative node, whose probability is at least `at`."""

    kind: Literal["threshold"]
    at: Share
    label: Label | None = None


class NearestCode(_Deployed):
    """Picks the label whose code is nearest to the mean code."""

    kind: Literal["nearest_code"]
    codes: ByName[Number]


class ExpectedInformation(_Deployed):
    """Picks the node that maximises probability times (information + lambda)."""

    kind: Literal["expected_information"]
    lambda_: NonNegative = Field(0.0, alias="lambda")


class InformationThreshold(_Deployed):
    """Picks the likeliest node whose information is at least `at`."""

    kind: Literal["information_threshold"]
    at: NonNegative


Deployed = Annotated[
    PlainRule | Threshold | NearestCode | ExpectedInformation | InformationThreshold,
    Field(discriminator="kind"),
]


def _to_weights(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {to_label(label): to_number(weight) for label, weight in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(to_number, value))
    words = {"balanced": "balanced", "true": True, "false": False}
    if str(value).lower() not in words:
        raise ValueError("expected a weight for each label, `balanced`, true or false")
    return words[str(value).lower()]


class Training(Model):
    """How the model was fitted."""

    loss: Literal["cross_entropy", "brier", "hinge", "focal", "squared_error_on_codes", "ranking"] | None = None
    class_weights: Annotated[
        dict[str, float] | tuple[float, ...] | Literal["balanced"] | bool, BeforeValidator(_to_weights)
    ] = False
    resampled: Flag = False


class Scoring(Model):
    """The validation metric: `scale * rule + penalty * [the argmax is wrong]`."""

    rule: Label | None = None
    """A built-in scoring rule."""
    alpha: Number | None = None
    """The parameter of `tsallis` and `pseudospherical`."""
    entropy: Label | None = None
    """A rule of one's own, by its entropy, in place of `rule`."""
    penalty: Annotated[float | Literal["published"], BeforeValidator(_to_penalty)] = 0.0
    scale: Positive = 1.0
    ties: Literal["first", "last", "split", "correct", "incorrect"] = "first"
    require: Annotated[
        tuple[Literal["superior", "strictly_proper"], ...],
        BeforeValidator(one_or_many),
        Also({"enum": ["superior", "strictly_proper"]}),
    ] = ()
