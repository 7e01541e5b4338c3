"""`batch`: limits on all the rows together, or on each group of them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag, WithJsonSchema

from decispec.spec.arithmetic import Cell, is_formula
from decispec.spec.errors import Fault, KeyPath, suggest
from decispec.spec.fields import ByName, Label, Mentions, Share, Whole
from decispec.spec.kinds import Kind, OneOf
from decispec.spec.references import Faults, needs_one_of, repeats, unknown
from decispec.spec.schema import NOT_A_NUMBER
from decispec.spec.sections.inputs import Input

Declared = Mapping[str, Input]
Formulas = Iterator[tuple[KeyPath, str]]
Count = Annotated[
    Annotated[Whole, Tag("<number>")] | Annotated[Cell, WithJsonSchema(NOT_A_NUMBER), Tag("<formula>")],
    Discriminator(lambda value: "<formula>" if is_formula(value) else "<number>"),
]


def _undeclared(at: KeyPath, name: str, inputs: Declared) -> Faults:
    if name not in inputs:
        hint = f"declare it under `inputs`, as in `{name}: {{kind: text}}`"
        guess = suggest(name, inputs)
        yield Fault(at, f"{name!r} is not a declared input", guess if guess.startswith("did") else hint)


class BatchLimit(Kind):
    """A limit on the actions of a whole batch."""

    name: Label | None = None
    per: Mentions = ()
    """The limit holds in each group of rows that agree on these inputs."""

    def faults(self, at: KeyPath, actions: Sequence[str], inputs: Declared) -> Faults:
        yield from repeats((*at, "per"), self.per)
        for i, name in enumerate(self.per):
            yield from _undeclared((*at, "per", i), name, inputs)

    @property
    @abstractmethod
    def use(self) -> Mapping[str, float | str]:
        """What a row adds to the sums that are limited, by its action."""

    @property
    def sizes(self) -> dict[str, float | str]:
        """By key, the sizes that may be read from the inputs."""
        return {}

    @property
    def compared(self) -> Sequence[str]:
        """The inputs whose groups it holds against each other."""
        return ()

    def formulas(self, at: KeyPath) -> Formulas:
        """Its arithmetic, with the key path of each piece."""
        for key, size in self.sizes.items():
            if isinstance(size, str):
                yield (*at, key), size

    def title(self, index: int) -> str:
        """What messages call it."""
        return self.name or f"batch[{index}]"


class ActionLimit(BatchLimit):
    """A limit on the rows that get one action."""

    action: Label

    @property
    def use(self) -> Mapping[str, float | str]:
        return {self.action: 1.0}

    def faults(self, at: KeyPath, actions: Sequence[str], inputs: Declared) -> Faults:
        yield from super().faults(at, actions, inputs)
        yield from unknown((*at, "action"), self.action, actions, "action")


class Capacity(ActionLimit):
    """How many rows of a batch may get an action."""

    kind: Literal["capacity"] = "capacity"
    min: Count | None = None
    max: Count | None = None
    min_share: Share | None = None
    """Rounded up."""
    max_share: Share | None = None
    """Rounded down."""

    @property
    def sizes(self) -> dict[str, float | str]:
        return {key: size for key, size in (("min", self.min), ("max", self.max)) if size is not None}

    def faults(self, at: KeyPath, actions: Sequence[str], inputs: Declared) -> Faults:
        yield from super().faults(at, actions, inputs)
        yield from needs_one_of(at, self, "min", "max", "min_share", "max_share")
        for suffix, least, most in (("", self.min, self.max), ("_share", self.min_share, self.max_share)):
            if isinstance(least, int | float) and isinstance(most, int | float) and least > most:
                message = f"min{suffix} {least} is above max{suffix} {most}"
                yield Fault((*at, f"min{suffix}"), message, f"lower it, or raise max{suffix}")


class Budget(BatchLimit):
    """How much the actions of a batch may spend."""

    kind: Literal["budget"] = "budget"
    spend: Annotated[ByName[Cell], Field(min_length=1)]
    """By action. `p(label)` is that label's probability."""
    max: Cell

    @property
    def use(self) -> Mapping[str, float | str]:
        return self.spend

    @property
    def sizes(self) -> dict[str, float | str]:
        return {"max": self.max}

    def faults(self, at: KeyPath, actions: Sequence[str], inputs: Declared) -> Faults:
        yield from super().faults(at, actions, inputs)
        for action in self.spend:
            yield from unknown((*at, "spend", action), action, actions, "action")

    def formulas(self, at: KeyPath) -> Formulas:
        yield from super().formulas(at)
        for action, cell in self.spend.items():
            if isinstance(cell, str):
                yield (*at, "spend", action), cell


class Parity(ActionLimit):
    """How far the shares of rows that get an action may differ between groups."""

    kind: Literal["parity"] = "parity"
    by: Label
    """The input whose values are the groups."""
    max_difference: Share | None = None
    min_ratio: Share | None = None
    """The least share is at least this part of the greatest."""

    @property
    def compared(self) -> Sequence[str]:
        return (self.by,)

    def faults(self, at: KeyPath, actions: Sequence[str], inputs: Declared) -> Faults:
        yield from super().faults(at, actions, inputs)
        yield from _undeclared((*at, "by"), self.by, inputs)
        yield from needs_one_of(at, self, "max_difference", "min_ratio")
        if self.by in self.per:
            yield Fault((*at, "by"), f"within each {self.by!r} there is one group only", "take it out of `per`")


BATCH_LIMITS = OneOf(Capacity, Budget, Parity)
