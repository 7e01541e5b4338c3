"""The spec as a whole."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PrivateAttr

from decispec.spec.errors import Fault, Finding, Severity
from decispec.spec.fields import Also, Label, Mentions, Model
from decispec.spec.losses import Loss, Matrix
from decispec.spec.outputs import Choice, Hierarchy, Matching, Output
from decispec.spec.scores import Scores, Version
from decispec.spec.sections import BatchLimit, Deployed, Expectation, Scoring, Table, Training
from decispec.spec.source import Source


def _as_list(value: Any) -> Any:
    return (value,) if isinstance(value, dict) else value


class Spec(Model):
    """What the scores mean, which outputs are allowed, and what each mistake costs."""

    decispec: Version
    """The format version."""
    name: Label | None = None
    scores: Scores
    output: Output
    loss: Loss | None = None
    inputs: Mentions = ()
    """Per-row numbers that costs may depend on."""
    ties: Literal["first", "last"] = "first"
    """Which declared action wins among equal risks."""
    batch: Annotated[tuple[BatchLimit, ...], BeforeValidator(_as_list), Also({"type": "object"})] = ()
    table: Table = Table()
    deployed: Deployed | None = None
    """The rule in production."""
    training: Training | None = None
    scoring: Scoring | None = None
    expect: tuple[Expectation, ...] = ()
    """The spec's own tests."""
    ignore: Mentions = ()
    """Codes of warnings to silence."""

    _source: Source = PrivateAttr(default_factory=Source)

    @property
    def form(self) -> str:
        """The output's kind; for a hierarchy, what it predicts."""
        return self.output.predict if isinstance(self.output, Hierarchy) else self.output.kind

    @property
    def is_single(self) -> bool:
        """Whether a decision is one action, not a structure."""
        return self.form in ("choice", "leaf", "node")

    @property
    def actions(self) -> tuple[str, ...]:
        """What a single decision, or a part of one, may be."""
        return self.output.labels if self.form == "leaf" else self.output.names

    @property
    def columns(self) -> tuple[str, ...]:
        """What the last axis of the scores stands for. Empty where it has no names."""
        if self.scores.positive is not None:
            return (self.scores.positive,)
        if self.scores.kind in ("utilities", "costs") and isinstance(self.output, Choice | Hierarchy):
            return self.actions
        return self.output.names if isinstance(self.output, Matching) else self.output.labels

    @property
    def countable(self) -> tuple[str, ...]:
        """The labels that constraints may mention."""
        return self.output.names if isinstance(self.output, Hierarchy) else self.output.labels

    @cached_property
    def cells(self) -> list[list[float | str]]:
        """The loss matrix, with a row for each action. Empty for other losses."""
        return self.loss.cells(self.actions, self.output.labels) if isinstance(self.loss, Matrix) else []

    @property
    def files(self) -> list[Path]:
        """The files that `{file: PATH}` brought in."""
        return self._source.included

    def finding(self, code: str, severity: Severity, fault: Fault) -> Finding:
        """The fault, placed in the file that this spec came from."""
        return self._source.finding(code, severity, fault)

    def replace(self, **changes: Any) -> Spec:
        return self.model_copy(update=changes)
