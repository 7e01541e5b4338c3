"""A spec with several heads: outputs that are decided together, under constraints between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NoReturn

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer

from decispec.spec.constraints import Constraint, Constraints, Count, Occurrences, OrderConstraint
from decispec.spec.errors import DecispecError, Fault, KeyPath, listing
from decispec.spec.fields import ByName, Label, Many, Model, Number, Positive
from decispec.spec.losses import LOSSES, Loss
from decispec.spec.model import Spec
from decispec.spec.outputs import OUTPUTS, Output
from decispec.spec.outputs.base import Decision, Traits
from decispec.spec.references import Faults, one_each, unknown
from decispec.spec.scores import Calibration, Scores
from decispec.spec.sections import Table, Training
from decispec.spec.sections.expect import Expectation, ExpectedDecision, InputValue, RowOfScores
from decispec.spec.sections.inputs import Inputs
from decispec.spec.supply import Supply

SHARED_KEYS = ("decispec", "name", "heads", "constraints", "deployed", "expect", "ignore")
_SHARED_COLUMNS = ("id", "position", "weight")  # of a table; they are of the rows, and not of one head
_MOST_UNEVEN = 1e100  # of two weights, so that neither rounds to 0 beside the other
_UNORDERED = Traits(supplies=(), losses=(), deployable=())  # what the labels of all the heads are, taken together


class SeveralHeadsError(DecispecError, AttributeError):
    """Something that works on one output was given several heads. `hasattr` expects an AttributeError."""

    def __init__(self, what: str = "this") -> None:
        super().__init__(what)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} works on one output, and the spec has several `heads`, whose decisions depend on each "
            "other; for one head alone, use its own spec: `decispec.load(SPEC).alone[HEAD]`, which `.save(PATH)` writes"
        )


def _has_none(spec: Spec) -> NoReturn:
    raise SeveralHeadsError


class HeadSpec(Model):
    """One of several outputs. Its keys mean what they do in a spec with one."""

    scores: Scores
    output: Annotated[Output, OUTPUTS]
    loss: Annotated[Loss, LOSSES] | None = None
    weight: Positive = 1.0
    """How many times its loss counts in the sum."""
    params: ByName[Number] = Field(default_factory=dict)
    inputs: Inputs = ()
    ties: Literal["first", "last"] = "first"
    table: Table = Table()
    training: Training | None = None


class JointExpectation(Model):
    """One row of scores for each head, and the decisions that they must get."""

    scores: ByName[RowOfScores]
    decision: ByName[ExpectedDecision] | None = None
    """Left out, or null, where the row has no feasible output."""
    inputs: ByName[ByName[InputValue]] = Field(default_factory=dict)
    name: Label | None = None

    def of_head(self, name: str, alone: Spec) -> Expectation:
        decision = None if self.decision is None else self.decision[name]
        own = Expectation(scores=self.scores[name], decision=decision, inputs=self.inputs.get(name, {}))
        return own.with_numbers(alone.text_inputs)

    def faults(self, at: KeyPath, heads: Mapping[str, Spec]) -> Faults:
        faults = [
            *one_each((*at, "scores"), self.scores, list(heads), "head"),
            *one_each((*at, "decision"), self.decision, list(heads), "head"),
            *(fault for name in self.inputs for fault in unknown((*at, "inputs", name), name, heads, "head")),
        ]
        yield from faults
        for name, alone in () if faults else heads.items():
            unread = alone.scores.unread(alone.output)
            for fault in self.of_head(name, alone).faults((), alone.declared_inputs, alone.columns, unread):
                yield replace(fault, keys=(*at, fault.keys[0], name, *fault.keys[1:]))


def labels_of_head(alone: Spec) -> Sequence[str]:
    """What a constraint between heads may mention of this one."""
    return alone.actions if alone.is_single else alone.countable


def misplaced(key: str, at: KeyPath = ()) -> Fault:
    """A key of a spec with one output, where it would do nothing: under the head `at`, or beside `heads`."""
    if at and key in SHARED_KEYS:
        hint = (
            "move it beside `heads`, or into the head's `output`" if key == "constraints" else "move it beside `heads`"
        )
        return Fault((*at, key), f"`{key}` is for all the heads together", hint)
    if key in HeadSpec.model_fields:
        return Fault((key,), f"with `heads`, each head has its own `{key}`", "move it under a head")
    message = f"`{key}` works on one output, and these heads' decisions depend on each other"
    return Fault((*at, key), message, "remove it, or give that head a spec of its own")


class JointSpec(Spec):
    """Several outputs, decided together for the least weighted sum of their expected losses."""

    # Whatever knows only of one output asks for these, and so refuses instead of guessing.
    scores: ClassVar[Any] = property(_has_none)  # type: ignore[misc]
    output: ClassVar[Any] = property(_has_none)  # type: ignore[misc]

    heads: Annotated[ByName[HeadSpec], Field(min_length=1)]
    """Outputs that are decided together, by name. They take the place of `scores`, `output` and `loss`."""
    constraints: Constraints = ()
    """Between the heads. Each label is written `head.label`."""
    expect: Many[JointExpectation] = ()  # type: ignore[assignment]
    """The spec's own tests."""

    @field_validator("expect")
    @classmethod
    def _typed_examples(cls, examples: Any, info: Any) -> Any:
        """Each head types its own inputs, when it is asked for them."""
        return examples

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        """Without the defaults of the keys that belong under a head, which the loader would refuse here."""
        kept = {*SHARED_KEYS, *self.model_fields_set}
        return {key: value for key, value in dump(self).items() if key in kept and value is not None}

    @cached_property
    def alone(self) -> dict[str, Spec]:
        """Each head as a spec of its own, which knows nothing of the others."""
        specs = {}
        for name, head in self.heads.items():
            stated = {key: getattr(head, key) for key in head.model_fields_set - {"weight"}}
            # `replace` fits the output to its scores.
            specs[name] = Spec.model_construct(decispec=self.decispec, **stated).replace()
            specs[name]._source = self._source.under("heads", name)
        return specs

    @cached_property
    def countable(self) -> Sequence[str]:
        return [f"{name}.{label}" for name, alone in self.alone.items() for label in labels_of_head(alone)]

    @property
    def has_values_only(self) -> bool:
        """Whether every head is scored by utilities or costs, so that no loss is expected."""
        return all(alone.supply is Supply.VALUES for alone in self.alone.values())

    @property
    def has_sequences(self) -> bool:
        return any(alone.has_sequences for alone in self.alone.values())

    @property
    def shared_columns(self) -> dict[str, str]:
        """What one head's `table` says of the rows themselves holds for every head."""
        tables = [head.table for head in reversed([*self.heads.values()])]
        return {key: getattr(table, key) for table in tables for key in _SHARED_COLUMNS if getattr(table, key)}

    @cached_property
    def linked_heads(self) -> set[str]:
        """Those that some constraint between the heads is about."""
        return {name for constraint in self.constraints for name in self.heads_in(constraint)}

    def heads_in(self, constraint: Constraint) -> list[str]:
        """A `count` with no `of` counts every label of every head."""
        mentioned = {label.partition(".")[0] for _, label in constraint.mentions()}
        return [name for name, alone in self.alone.items() if name in (mentioned or {name}) and labels_of_head(alone)]

    def violations(self, decisions: Mapping[str, Decision]) -> list[str]:
        """The plain definition: the names of the constraints between heads that these decisions break."""
        occurring: Counter[str] = Counter()
        for name in self.linked_heads:
            occurring.update(f"{name}.{label}" for label in self.alone[name].output.occurrences(decisions[name]).labels)
        seen = Occurrences(self.countable, list(occurring.elements()))
        return [constraint.title(i) for i, constraint in enumerate(self.constraints) if not constraint.holds(seen)]

    def replace(self, **changes: object) -> Spec:
        return self.model_copy(update=changes)

    def with_calibration(self, calibration: Calibration, heads: Collection[str] | None = None) -> Spec:
        changed = {
            name: head.model_copy(update={"scores": self.alone[name].with_calibration(calibration).scores})
            for name, head in self.heads.items()
            if heads is None or name in heads
        }
        return self.replace(heads={**self.heads, **changed})

    def faults(self) -> Faults:
        given = self.model_fields_set.difference(SHARED_KEYS)
        yield from (misplaced(key) for key in sorted(given) if getattr(self, key) != Spec.model_fields[key].default)
        own = [fault for name in self.heads for fault in self._head_faults(name)]
        yield from own
        if self.deployed:
            yield from self._deployed_faults()
        if own and not all(alone.output.has_known_names for alone in self.alone.values()):
            return
        yield from self._constraint_faults()
        for i, example in enumerate(self.expect):
            yield from example.faults(("expect", i), self.alone)

    def _head_faults(self, name: str) -> Faults:
        at, alone = ("heads", name), self.alone[name]
        if "." in name:
            yield Fault(at, "a head's name has no dot, since the first dot in `head.label` ends it", "rename the head")
        yield from (replace(fault, keys=(*at, *fault.keys)) for fault in alone.faults())
        if alone.loss and not alone.is_single and not alone.loss.adds_to_other_heads:
            yield Fault(
                (*at, "loss", "kind"),
                f"`{alone.loss.kind}` on a {alone.output.noun} is not a sum over its parts, "
                "so it cannot be traded against the other heads' losses part by part",
                "use a loss that is, such as `hamming`",
            )
        if self.heads[name].weight * _MOST_UNEVEN < max(head.weight for head in self.heads.values()):
            yield Fault(
                (*at, "weight"), f"another head weighs over {_MOST_UNEVEN:g} times as much", "raise this weight"
            )
        for key, column in self.shared_columns.items():
            if getattr(alone.table, key) not in (None, column):
                message = f"the heads have the same rows, and another head's `{key}` is {column!r}"
                yield Fault((*at, "table", key), message, "name it under one head only")
        if alone.table.header is False:
            yield Fault((*at, "table", "header"), "only a header tells the heads' columns apart", "remove it")
        if alone.supply is Supply.ORDER:
            message = f"{alone.scores.kind} give only an order, so this head has no expected loss to add to the others'"
            hint = f"add a `calibration`, which `decispec calibrate --head {name}` fits"
            yield Fault((*at, "scores", "kind"), message, hint)

    def _deployed_faults(self) -> Faults:
        assert self.deployed
        if self.deployed.kind != "componentwise":
            hint = "use `componentwise`, which here stands for the best decision of each head alone"
            yield Fault(("deployed", "kind"), f"`{self.deployed.kind}` does not decide several heads", hint)
            return
        for key in sorted(self.deployed.model_fields_set - {"kind"}):
            yield Fault(("deployed", key), f"`{key}` has no use in deciding each head alone", "remove it")

    def _constraint_faults(self) -> Faults:
        known = dict.fromkeys(self.countable)
        for i, constraint in enumerate(self.constraints):
            at = ("constraints", i)
            is_per_head = isinstance(constraint, Count) and constraint.per == "head"
            if is_per_head or isinstance(constraint, OrderConstraint):
                what = (
                    "`per: head` is about the words of a tree" if is_per_head else f"`{constraint.kind}` is about order"
                )
                yield Fault(at, f"{what}, and so about one head", "move it into that head's `output.constraints`")
                continue
            if not known:
                yield Fault(at, "no head has labels to constrain", "declare their labels")
                continue
            for keys, label in dict.fromkeys(constraint.mentions()):
                if label not in known:
                    yield from self._unknown((*at, *keys), label)
            yield from constraint.faults(at, _UNORDERED)

    def _unknown(self, at: KeyPath, label: str) -> Faults:
        name, _, own = label.partition(".")
        if meant := [each for each in self.countable if each.partition(".")[2] == label]:
            yield Fault(at, f"{label!r} does not say which head it is of", f"write {listing(meant)}")
        elif name not in self.heads:
            yield from unknown(at, name, self.heads, "head")
        else:
            alone = self.alone[name]
            what = f"{alone.output.noun if alone.is_single else 'label'} of {name!r}:"
            yield from unknown(at, own, labels_of_head(alone), what)


def one_output(spec: Spec, what: str) -> Spec:
    """The spec, unless it has several heads."""
    if isinstance(spec, JointSpec):
        raise SeveralHeadsError(what)
    return spec


def json_schema() -> dict[str, Any]:
    """Of a spec with one output, or with `heads`."""
    one, joint = Spec.model_json_schema(), JointSpec.model_json_schema()
    added = {key: joint["properties"][key] for key in ("heads", "constraints")}
    examples = {"expect": one["properties"]["expect"]}
    return {
        **one,
        "$defs": one["$defs"] | joint["$defs"],
        "properties": one["properties"] | added | {"expect": {"description": examples["expect"]["description"]}},
        "required": ["decispec"],
        "if": {"required": ["heads"]},
        "then": {
            "propertyNames": {"enum": [*SHARED_KEYS, "$schema"]},
            "properties": {"expect": joint["properties"]["expect"]},
        },
        "else": {"required": one["required"], "properties": examples | {"constraints": False}},
    }
