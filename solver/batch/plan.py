"""What a batch solver returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Floats, Ints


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

    def answer(self, risks: Floats) -> Answer:
        """The gap is spread evenly over the rows' bounds."""
        rows = len(risks)
        answer = Answer.blank(rows, 1)
        if self.picks is not None:
            totals = risks[np.arange(rows), self.picks]
            answer = Answer.optimal(self.picks[:, None].astype(np.int32), totals, self.method)
            answer.bound -= self.gap / max(rows, 1)
        answer.status[:] = self.status
        return answer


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
