"""`policy`: the prices that stand for a spec's limits, so that each row can be decided alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from decispec.spec.arithmetic import Cell
from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import ByName, Label, Many, Model, Number, Version, Whole
from decispec.spec.fitted_on import RowsDigest
from decispec.spec.references import Faults, repeats, unknown
from decispec.spec.sections.inputs import Input


class GroupPrice(Model):
    """What one unit of use costs in one group of rows. It is negative where the use is to be raised."""

    group: Many[Label] = ()
    """A value for each input under `per`."""
    price: Number


class Charge(Model):
    """An action's risk is raised by its `use` times the price in the row's group. A group with no price pays 0."""

    name: Label
    use: Annotated[ByName[Cell], Field(min_length=1)]
    """By action, as in a budget's `spend`."""
    per: Many[Label] = ()
    prices: Many[GroupPrice]

    def faults(self, at: KeyPath, actions: Sequence[str], inputs: Mapping[str, Input]) -> Faults:
        for action in self.use:
            yield from unknown((*at, "use", action), action, actions, "action")
        listed = {name: each.values for name, each in inputs.items() if each.values}
        for i, name in enumerate(self.per):
            yield from unknown((*at, "per", i), name, listed, "input with `values`")
        yield from repeats((*at, "prices"), (repr(list(each.group)) for each in self.prices))
        for i, each in enumerate(self.prices):
            where = (*at, "prices", i, "group")
            if len(each.group) != len(self.per):
                yield Fault(where, f"expected {len(self.per)} values, one for each input under `per`", "fit it again")
            for name, value in zip(self.per, each.group, strict=False):
                yield from unknown(where, value, listed.get(name, [value]), f"value of {name!r}")


class Policy(Model):
    """What `decispec fit` writes."""

    version: Version
    """The format version."""
    fitted_for: ByName[Label]
    """A digest of each part of the spec that the prices depend on."""
    rows: Whole
    """How many rows it was fitted on."""
    typical_inputs: ByName[Number] = Field(default_factory=dict)
    """Their medians, at which `check` shows the cut-offs."""
    charges: Many[Charge]
    digest: RowsDigest | None = None
    """Of the rows that it was fitted on, so that they are known if they come again."""

    def formulas(self) -> Iterator[tuple[KeyPath, str]]:
        for i, charge in enumerate(self.charges):
            for action, cell in charge.use.items():
                if isinstance(cell, str):
                    yield ("policy", "charges", i, "use", action), cell

    def faults(self, actions: Sequence[str], inputs: Mapping[str, Input]) -> Faults:
        for i, charge in enumerate(self.charges):
            yield from charge.faults(("policy", "charges", i), actions, inputs)
