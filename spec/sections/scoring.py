"""`scoring`: the validation metric."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator

from decispec.spec.fields import Also, Label, Many, Model, NonNegative, Number, Positive, one_or_many, to_number


def _to_penalty(value: object) -> float | str:
    if value == "published":
        return "published"
    if to_number(value) < 0:
        raise ValueError("a penalty cannot be negative")
    return to_number(value)


class Scoring(Model):
    """The validation metric: `scale * rule + penalty * [the argmax is wrong]`."""

    rule: Label | None = None
    """A built-in scoring rule."""
    alpha: Number | None = None
    """The parameter of `tsallis` and `pseudospherical`."""
    entropy: Label | None = None
    """A rule of one's own, by its entropy, in place of `rule`."""
    penalty: Annotated[NonNegative | Literal["published"], BeforeValidator(_to_penalty)] = 0.0
    penalise: Literal["argmax", "loss"] = "argmax"
    """With `loss`, the penalty is multiplied by what the Bayes action costs, and not by whether the argmax is wrong."""
    scale: Positive = 1.0
    ties: Literal["first", "last", "split", "correct", "incorrect"] = "first"
    require: Annotated[
        Many[Literal["superior", "strictly_proper"]],
        BeforeValidator(one_or_many),
        Also({"enum": ["superior", "strictly_proper"]}),
    ] = ()
