"""`training`: how the model was fitted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator

from decispec.spec.fields import ByName, Flag, Many, Model, to_label, to_number
from decispec.spec.references import Faults, one_each, unknown


def _to_weights(value: object) -> object:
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
    class_weights: Annotated[ByName[float] | Many[float] | Literal["balanced"] | bool, BeforeValidator(_to_weights)] = (
        False
    )
    resampled: Flag = False

    def faults(self, labels: Sequence[str]) -> Faults:
        at = ("training", "class_weights")
        if isinstance(self.class_weights, Mapping):
            for label in self.class_weights:
                yield from unknown((*at, label), label, labels)
        else:
            yield from one_each(at, self.class_weights, labels)
