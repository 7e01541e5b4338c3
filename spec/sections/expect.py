"""`expect`: the spec's own tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from decispec.spec.errors import KeyPath
from decispec.spec.fields import NAME, ByName, Label, Model, Number, to_float, to_label
from decispec.spec.references import Faults, one_each
from decispec.spec.schema import ANY_FLOAT, nested

_BY_NAME = {"type": "object", "propertyNames": {"minLength": 1}, "additionalProperties": ANY_FLOAT}
_SCORES = nested({"anyOf": [ANY_FLOAT, _BY_NAME]})
_DECISION = nested({"anyOf": [NAME, {"type": "null"}]})


def _nested_numbers(value: object) -> object:
    if isinstance(value, Mapping):
        return {to_label(name): to_float(score) for name, score in value.items()}
    return tuple(map(_nested_numbers, value)) if isinstance(value, list | tuple) else to_float(value)


def _nested_names(value: object) -> object:
    if isinstance(value, list | tuple):
        return tuple(map(_nested_names, value))
    return None if value is None else to_label(value)


class Expectation(Model):
    """One row of scores, and the decision that it must get."""

    scores: Annotated[Any, BeforeValidator(_nested_numbers), WithJsonSchema(_SCORES)]
    decision: Annotated[Any, BeforeValidator(_nested_names), WithJsonSchema(_DECISION)]
    inputs: ByName[Number] = Field(default_factory=dict)
    name: Label | None = None

    def faults(self, at: KeyPath, inputs: Sequence[str], columns: Sequence[str]) -> Faults:
        yield from one_each((*at, "inputs"), self.inputs, inputs, "input")
        if isinstance(self.scores, Mapping):
            yield from one_each((*at, "scores"), self.scores, columns)
