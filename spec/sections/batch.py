"""`batch`: limits on all the rows together."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import Field

from decispec.spec.arithmetic import Cell
from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import ByName, Label, Number, Share, Whole
from decispec.spec.kinds import Kind, OneOf
from decispec.spec.references import Faults, needs_one_of, unknown


class BatchLimit(Kind):
    """A limit on the actions of a whole batch."""

    name: Label | None = None

    @abstractmethod
    def faults(self, at: KeyPath, actions: Sequence[str]) -> Faults: ...

    def formulas(self, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
        """Its arithmetic, with the key path of each piece."""
        yield from ()


class Capacity(BatchLimit):
    """How many rows of a batch may get an action."""

    kind: Literal["capacity"] = "capacity"
    action: Label
    min: Whole | None = None
    max: Whole | None = None
    max_share: Share | None = None

    def faults(self, at: KeyPath, actions: Sequence[str]) -> Faults:
        yield from unknown((*at, "action"), self.action, actions, "action")
        yield from needs_one_of(at, self, "min", "max", "max_share")
        if self.max is not None and (self.min or 0) > self.max:
            yield Fault((*at, "min"), f"min {self.min} is above max {self.max}", "lower it, or raise max")


class Budget(BatchLimit):
    """How much the actions of a batch may spend."""

    kind: Literal["budget"] = "budget"
    spend: Annotated[ByName[Cell], Field(min_length=1)]
    max: Number

    def faults(self, at: KeyPath, actions: Sequence[str]) -> Faults:
        for action in self.spend:
            yield from unknown((*at, "spend", action), action, actions, "action")

    def formulas(self, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
        for action, cell in self.spend.items():
            if isinstance(cell, str):
                yield (*at, "spend", action), cell


BATCH_LIMITS = OneOf(Capacity, Budget)
