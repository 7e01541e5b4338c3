"""The plain definitions of "feasible" and "loss", on one decision in the form of `Result.outputs`."""

from __future__ import annotations

from collections.abc import Mapping

from decispec.spec.losses import Outcome
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision


def violations(spec: Spec, decision: Decision, width: int = 0) -> list[str]:
    """The names of whatever the decision breaks. `width` is a matching's number of columns."""
    return spec.output.violations(decision, width)


def loss_of(
    spec: Spec, decision: Decision, truth: Decision, inputs: Mapping[str, float] | None = None, width: int = 0
) -> float:
    """What the decision costs when `truth` is true."""
    if spec.loss is None:
        raise ValueError("the spec has no loss")
    return spec.loss.of(Outcome(spec.output, decision, truth, {**spec.params, **(inputs or {})}, width))
