"""`inputs`: the numbers and texts that come with each row."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, Discriminator, Tag

from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import ByName, Distinct, Mentions, Model, Names, Number, is_null
from decispec.spec.references import Faults, idle, repeats


class Input(Model):
    """What one input may be. A row outside that is bad, and `check` proves within it."""

    kind: Literal["number", "text"] | None = None
    """The default is a number, or text where `values` are listed."""
    min: Number | None = None
    max: Number | None = None
    values: Annotated[Names, Distinct()] | None = None
    """All the texts that it may hold."""

    @property
    def is_text(self) -> bool:
        return self.kind == "text" or self.values is not None

    @property
    def ends(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    def nearest(self, value: float) -> float:
        """The value, or else the end of the range that is nearest to it."""
        least, most = self.ends
        return min(max(value, least), most)

    def faults(self, at: KeyPath) -> Faults:
        least, most = self.ends
        if least > most:
            yield Fault((*at, "min"), f"min {least:g} is above max {most:g}", "lower it, or raise max")
        yield from repeats((*at, "values"), self.values or ())
        if self.kind == "number" and self.values:
            yield idle((*at, "values"), "are for text")
        for key in ("min", "max"):
            if self.is_text and getattr(self, key) is not None:
                yield idle((*at, key), "is for numbers")


def _with_empty_ranges(value: object) -> object:
    """A name with nothing after it has no range."""
    if not isinstance(value, Mapping):
        return value
    return {name: {} if is_null(given) else given for name, given in value.items()}


def _form(value: object) -> str:
    return "<mapping>" if isinstance(value, Mapping) else "<list>"


Inputs = Annotated[
    Annotated[Mentions, Tag("<list>")]
    | Annotated[
        ByName[Input],
        BeforeValidator(_with_empty_ranges, json_schema_input_type=ByName[Input | None]),
        Tag("<mapping>"),
    ],
    Discriminator(_form),
]
