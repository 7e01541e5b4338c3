"""`expect`: the spec's own tests."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from decispec.spec.arithmetic import is_formula
from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import NAME, ByName, Label, Model, to_float, to_label, to_number
from decispec.spec.references import Faults, one_each
from decispec.spec.schema import ANY_FLOAT, nested
from decispec.spec.sections.inputs import Input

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


def _number_or_text(value: object) -> float | str:
    """Text stays as it was written, since only the spec knows whether `007` is a number."""
    return to_label(value) if isinstance(value, str | bool) else to_number(value)


InputValue = Annotated[float | str, BeforeValidator(_number_or_text), WithJsonSchema(NAME)]
RowOfScores = Annotated[Any, BeforeValidator(_nested_numbers), WithJsonSchema(_SCORES)]
ExpectedDecision = Annotated[Any, BeforeValidator(_nested_names), WithJsonSchema(_DECISION)]


class Expectation(Model):
    """One row of scores, and the decision that it must get."""

    scores: RowOfScores
    decision: ExpectedDecision
    inputs: ByName[InputValue] = Field(default_factory=dict)
    name: Label | None = None

    def with_numbers(self, texts: Collection[str]) -> Expectation:
        """With each input that is not among the texts as a number, where it is one."""
        if not self.inputs:
            return self
        inputs = {name: x if name in texts or is_formula(x) else to_number(x) for name, x in self.inputs.items()}
        return self.model_copy(update={"inputs": inputs})

    def faults(self, at: KeyPath, inputs: Mapping[str, Input], columns: Sequence[str], unread: Sequence[str]) -> Faults:
        yield from one_each((*at, "inputs"), self.inputs, list(inputs), "input")
        for name, value in self.inputs.items():
            if isinstance(value, str) and name in inputs and not inputs[name].is_text:
                hint = "write a number, or declare the input as text"
                yield Fault((*at, "inputs", name), f"expected a number, found {value!r}", hint)
        if isinstance(self.scores, Mapping):
            yield from one_each((*at, "scores"), {**dict.fromkeys(unread), **self.scores}, columns)
