"""`forbid`: actions that some rows may never get."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from decispec.spec.conditions import Condition
from decispec.spec.fields import Label, Many, SomeMentions
from decispec.spec.kinds import Kind, OneOf


class Forbid(Kind):
    """Where a condition on a row's inputs holds, these actions are never taken."""

    kind: Literal["forbid"] = "forbid"
    name: Label | None = None
    """Used in messages."""
    action: SomeMentions
    when: Label
    """Such as `amount > 9000 or region == 'south'`."""


class Ban(NamedTuple):
    """A `forbid`, ready to be held against rows."""

    title: str
    actions: Sequence[int]  # places among the spec's actions
    condition: Condition


FORBIDS = OneOf(Forbid)
Forbids = Many[Annotated[Forbid, FORBIDS]]
