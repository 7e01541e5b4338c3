"""What a batch solver returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from decispec.solver.answer import Method, Status
from decispec.solver.arrays import Ints


@dataclass(frozen=True)
class Plan:
    """An action for each row of a batch, if one was found."""

    status: Status
    method: Method
    picks: Ints | None = None  # (rows,)
    gap: float = 0.0  # how much a better plan could still save

    @property
    def is_settled(self) -> bool:
        return self.status in (Status.OPTIMAL, Status.INFEASIBLE)


@dataclass(frozen=True)
class LimitUse:
    """One limit in one group.

    `saving` is what one more slot, unit of spend or point of a share would save; None if that was not proved.
    """

    name: str
    limit: str
    used: float
    binds: bool
    saving: float | None
    group: Mapping[str, str] = field(default_factory=dict)
