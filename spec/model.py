"""The spec as a whole."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator

from decispec.spec.arithmetic import with_params
from decispec.spec.errors import Fault, Finding, KeyPath, Severity
from decispec.spec.fields import OR_FILE, ByName, Label, Many, Mentions, Model, Number, OrOne, Version
from decispec.spec.forbid import Ban
from decispec.spec.losses import LOSSES, Cells, Loss
from decispec.spec.outputs import OUTPUTS, Output
from decispec.spec.outputs.base import Traits
from decispec.spec.references import Faults, idle, repeats
from decispec.spec.saving import save
from decispec.spec.schema import AsLoaded
from decispec.spec.scores import Calibration, Scores
from decispec.spec.sections import Expectation, Scoring, Table, Training
from decispec.spec.sections.batch import BATCH_LIMITS, BatchLimit
from decispec.spec.sections.deployed import DEPLOYED, Deployed
from decispec.spec.sections.guarantee import Guarantee
from decispec.spec.sections.inputs import Input, Inputs
from decispec.spec.sections.policy import Policy
from decispec.spec.source import Source
from decispec.spec.supply import Supply
from decispec.spec.variables import Variables, name_faults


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
    params: ByName[Number] = Field(default_factory=dict)
    """Named constants, for any arithmetic."""
    inputs: Inputs = ()
    """What comes with each row: the names of numbers, or for each name what it may be."""
    ties: Literal["first", "last"] = "first"
    """Which declared action wins among equal risks."""
    batch: Annotated[Many[Annotated[BatchLimit, BATCH_LIMITS]], BeforeValidator(_as_list), OrOne()] = ()
    guarantee: Guarantee | None = None
    policy: Annotated[Policy, OR_FILE] | None = None
    """Prices in the place of the batch limits and the guarantee's rates, from `decispec fit`."""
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

    @field_validator("output", check_fields=False)  # a spec with heads has no such field
    @classmethod
    def _as_scored(cls, output: Output, info: ValidationInfo) -> Output:
        scores: Scores | None = info.data.get("scores")
        return scores.applied_to(output) if scores else output

    @field_validator("expect")
    @classmethod
    def _typed_examples(cls, examples: Sequence[Expectation], info: ValidationInfo) -> Sequence[Expectation]:
        inputs = info.data.get("inputs")
        texts = [name for name, each in inputs.items() if each.is_text] if isinstance(inputs, Mapping) else []
        return tuple(example.with_numbers(texts) for example in examples)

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
    def has_sequences(self) -> bool:
        """If so, a table may have several rows for one decision."""
        return self.traits.is_ordered

    @property
    def actions(self) -> Sequence[str]:
        """What a single decision, or a part of one, may be."""
        return self.output.decidable

    @property
    def columns(self) -> Sequence[str]:
        """What the last axis of the scores stands for. Empty where it has no names."""
        return self.scores.columns(self.output)

    @property
    def classes(self) -> Sequence[str]:
        """What a calibration has a probability for."""
        return self.scores.classes(self.output)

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
        """The loss matrix, with a row for each action and the params' values in it. Empty for other losses."""
        cells = self.loss.cells(self.output) if self.loss else []
        return [[with_params(cell, self.params) for cell in row] for row in cells] if self.params else cells

    @cached_property
    def bans(self) -> list[Ban]:
        return [
            Ban(
                forbid.name or f"constraints[{i}]",
                [self.actions.index(action) for action in forbid.action],
                self._variables.condition(forbid.when),
            )
            for i, forbid in enumerate(self.output.forbids)
        ]

    @property
    def decides_together(self) -> bool:
        """Whether a row's decision depends on the other rows of its batch."""
        return bool(self.batch) and self.policy is None

    @property
    def files(self) -> list[Path]:
        """The files that `{file: PATH}` brought in."""
        return self._source.included

    @cached_property
    def declared_inputs(self) -> dict[str, Input]:
        return dict(self.inputs) if isinstance(self.inputs, Mapping) else dict.fromkeys(self.inputs, Input())

    @cached_property
    def input_ranges(self) -> dict[str, Input]:
        """The inputs that are numbers."""
        return {name: Input(min=i.min, max=i.max) for name, i in self.declared_inputs.items() if not i.is_text}

    @cached_property
    def text_inputs(self) -> dict[str, Sequence[str] | None]:
        """The others, each with the values that it lists."""
        return {name: each.values for name, each in self.declared_inputs.items() if each.is_text}

    def numbers_near(self, value: float = 1.0) -> dict[str, float]:
        return {name: each.nearest(value) for name, each in self.input_ranges.items()}

    def usual_inputs(self) -> dict[str, float | str]:
        """Valid inputs, for rows that are made up or that come without any."""
        texts = {name: values[0] if values else "any" for name, values in self.text_inputs.items()}
        return {**self.numbers_near(), **texts}

    @property
    def _variables(self) -> Variables:
        return Variables(self.params, self.declared_inputs)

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
        yield from self._formula_faults()
        for i, example in enumerate(self.expect):
            yield from example.faults(("expect", i), self.declared_inputs, self.columns, self.scores.unread(output))
        yield from self._batch_faults()
        yield from self._guarantee_faults()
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
            yield from name_faults(at, name)
            yield from self.declared_inputs[name].faults(at)

    def _formula_faults(self) -> Faults:
        variables = self._variables
        yield from variables.param_faults()
        for at, formula in self.formulas():
            reads_chances = at[0] == "batch" and at[2] == "spend" and self.supply is not Supply.VALUES
            yield from variables.formula_faults(at, formula, self.output.labels if reads_chances else None)
        for i, forbid in enumerate(self.output.forbids):
            yield from variables.condition_faults(("output", "constraints", i, "when"), forbid.when)

    def policy_faults(self) -> Faults:
        """Asked only of a policy that was fitted for this spec: any other is stale, whatever it names."""
        if self.policy:
            if len(self.policy.charges) != len(self.batch):
                message = f"expected a charge for each of {len(self.batch)} batch limits"
                yield Fault(("policy", "charges"), message, "fit it again")
            yield from self.policy.faults(self.actions, self.declared_inputs, self.guarantee)
            labels = self.output.labels if self.supply.has_probabilities else None
            for at, formula in self.policy.formulas():
                yield from self._variables.formula_faults(at, formula, labels)

    def _batch_faults(self) -> Faults:
        if self.batch and not self.traits.has_actions:
            yield idle(("batch",), "limits are for choices")
            return
        for i, limit in enumerate(self.batch):
            yield from limit.faults(("batch", i), self.actions, self.declared_inputs)

    def _guarantee_faults(self) -> Faults:
        if not self.guarantee:
            return
        yield from self.guarantee.faults(self.output, bool(self.batch))
        if self.supply is Supply.VALUES:
            yield idle(("guarantee",), "puts prices on probabilities, and needs scores that give them")
        if self.loss and self.loss.kind == "zero_one" and not self.is_single:
            message = f"a price on each part cannot be added to `zero_one` on a {self.output.noun}"
            yield Fault(("guarantee",), message, "use `hamming`")

    def finding(self, code: str, severity: Severity, fault: Fault) -> Finding:
        """The fault, placed in the file that this spec came from."""
        return self._source.finding(code, severity, fault)

    def scores_alone(self) -> Spec:
        """Without all that reads a row's inputs, for work that needs only the probabilities. It has no loss."""
        output = self.output.model_copy(update={"constraints": ()}) if self.output.forbids else self.output
        return self.replace(output=output, loss=None, inputs=(), batch=(), guarantee=None, policy=None, expect=())

    def with_calibration(self, calibration: Calibration, heads: Collection[str] | None = None) -> Spec:
        """In the place of its own. Of several heads, those named get it, or else all."""
        return self.replace(scores=self.scores.model_copy(update={"calibration": calibration}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as YAML or JSON, by the extension, with the content of every file that it names."""
        save(self.stated(), Path(path))

    def replace(self, **changes: object) -> Spec:
        changed = self.model_copy(update=changes)
        return changed.model_copy(update={"output": changed.scores.applied_to(changed.output)})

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
