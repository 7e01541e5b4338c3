"""The spec as a whole."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PrivateAttr

from decispec.spec.arithmetic import inputs_of
from decispec.spec.errors import Fault, Finding, KeyPath, Severity, suggest
from decispec.spec.fields import Label, Many, Mentions, Model, OrOne, Version
from decispec.spec.losses import LOSSES, Cells, Loss
from decispec.spec.outputs import OUTPUTS, Output
from decispec.spec.outputs.base import Traits
from decispec.spec.references import Faults, idle, repeats
from decispec.spec.schema import AsLoaded
from decispec.spec.scores import Scores
from decispec.spec.sections import Expectation, Scoring, Table, Training
from decispec.spec.sections.batch import BATCH_LIMITS, BatchLimit
from decispec.spec.sections.deployed import DEPLOYED, Deployed
from decispec.spec.sections.inputs import Input, Inputs
from decispec.spec.source import Source
from decispec.spec.supply import Supply


def _as_list(value: object) -> object:
    return (value,) if isinstance(value, dict) else value


class Spec(Model):
    """What the scores mean, which outputs are allowed, and what each mistake costs."""

    decispec: Version
    """The format version."""
    name: Label | None = None
    scores: Scores
    output: Annotated[Output, OUTPUTS]
    loss: Annotated[Loss, LOSSES] | None = None
    inputs: Inputs = ()
    """Per-row numbers that costs may depend on: their names, or a range for each name."""
    ties: Literal["first", "last"] = "first"
    """Which declared action wins among equal risks."""
    batch: Annotated[Many[Annotated[BatchLimit, BATCH_LIMITS]], BeforeValidator(_as_list), OrOne()] = ()
    table: Table = Table()
    deployed: Annotated[Deployed, DEPLOYED] | None = None
    """The rule in production."""
    training: Training | None = None
    scoring: Scoring | None = None
    expect: Many[Expectation] = ()
    """The spec's own tests."""
    ignore: Mentions = ()
    """Codes of warnings to silence."""

    _source: Source = PrivateAttr(default_factory=Source)

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
        """What the loader takes, key by key."""
        return super().model_json_schema(*args, **{"schema_generator": AsLoaded, **options})

    @property
    def form(self) -> str:
        """The output's kind; for a hierarchy, what it predicts."""
        return self.output.form

    @property
    def traits(self) -> Traits:
        return self.output.traits

    @property
    def is_single(self) -> bool:
        """Whether a decision is one action, not a structure."""
        return self.traits.is_single

    @property
    def actions(self) -> Sequence[str]:
        """What a single decision, or a part of one, may be."""
        return self.output.decidable

    @property
    def columns(self) -> Sequence[str]:
        """What the last axis of the scores stands for. Empty where it has no names."""
        return self.scores.columns(self.output)

    @property
    def countable(self) -> Sequence[str]:
        """The labels that constraints may mention."""
        return self.output.countable

    @property
    def is_binary(self) -> bool:
        """Whether it is a choice between two labels."""
        return self.traits.has_actions and len(self.output.labels) == 2

    @property
    def positive_side(self) -> int:
        """The place of the positive one of two labels: the one that is scored, or else the second."""
        return 1 if self.scores.positive is None else self.output.labels.index(self.scores.positive)

    @property
    def supply(self) -> Supply:
        return self.scores.supply(self.output)

    @property
    def needs_joint(self) -> bool:
        """Whether the loss asks more than the per-part probabilities that the scores give."""
        are_per_part = self.supply in (Supply.DISTRIBUTION, Supply.MARGINALS) and not self.traits.has_one_true_label
        return are_per_part and self.loss is not None and not self.loss.is_sum_over_parts

    @cached_property
    def cells(self) -> Cells:
        """The loss matrix, with a row for each action. Empty for other losses."""
        return self.loss.cells(self.output) if self.loss else []

    @property
    def files(self) -> list[Path]:
        """The files that `{file: PATH}` brought in."""
        return self._source.included

    @cached_property
    def input_ranges(self) -> dict[str, Input]:
        return dict(self.inputs) if isinstance(self.inputs, Mapping) else dict.fromkeys(self.inputs, Input())

    def inputs_near(self, value: float = 1.0) -> dict[str, float]:
        """Inputs within their ranges, for rows that are made up or that come without any."""
        return {name: each.nearest(value) for name, each in self.input_ranges.items()}

    def formulas(self) -> Iterator[tuple[KeyPath, str]]:
        """All of its arithmetic, with the key path of each piece."""
        if self.loss:
            yield from self.loss.formulas()
        for i, limit in enumerate(self.batch):
            yield from limit.formulas(("batch", i))

    def faults(self) -> Faults:
        """The faults of form that lie between keys."""
        output = self.output
        own = list(output.faults())
        yield from own
        if own and not output.has_known_names:
            return
        yield from self.scores.faults(output)
        yield from output.constraint_faults()
        if self.loss:
            yield from self.loss.faults(output)
        yield from self._input_faults()
        for i, example in enumerate(self.expect):
            yield from example.faults(("expect", i), list(self.inputs), self.columns)
        yield from self._batch_faults()
        yield from self.table.faults(output, self.columns)
        yield from self.table.naming_faults(output, self.scores)
        if self.deployed:
            yield from self.deployed.faults(output, self.scores)
        if self.training:
            yield from self.training.faults(output.labels)

    def _input_faults(self) -> Faults:
        yield from repeats(("inputs",), self.inputs)
        if self.inputs and not self.traits.has_actions:
            yield idle(("inputs",), "are for choices")
        for i, name in enumerate(self.inputs):
            at: KeyPath = ("inputs", name if isinstance(self.inputs, Mapping) else i)
            if not name.isidentifier():
                yield Fault(at, f"{name!r} cannot stand in arithmetic", "use letters, digits and _")
            yield from self.input_ranges[name].faults(at)
        for at, formula in self.formulas():
            for name in sorted(inputs_of(formula) - set(self.inputs)):
                hint = suggest(name, self.inputs) if self.inputs else f"write a number, or add `inputs: [{name}]`"
                yield Fault(at, f"{name!r} is neither a number nor a declared input", hint)

    def _batch_faults(self) -> Faults:
        if self.batch and not self.traits.has_actions:
            yield idle(("batch",), "limits are for choices")
            return
        for i, limit in enumerate(self.batch):
            yield from limit.faults(("batch", i), self.actions)

    def finding(self, code: str, severity: Severity, fault: Fault) -> Finding:
        """The fault, placed in the file that this spec came from."""
        return self._source.finding(code, severity, fault)

    def replace(self, **changes: object) -> Spec:
        return self.model_copy(update=changes)

    def __getstate__(self) -> dict[str, Any]:
        source = self._source
        return super().__getstate__() | {"source": (source.file, source.text, [str(path) for path in source.included])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "source" in state:
            file, text, included = state["source"]
        else:  # release 0.1.0 pickled the object
            old = state["__pydantic_private__"]["_source"]
            file, text, included = old.file, old.text, old.included
        self._source = Source(file, text, [Path(path) for path in included])
