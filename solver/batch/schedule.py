"""A whole batch: its rows fall into parts that share no limit, and each part gets its own plan."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from threading import Event

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.allocation import Allocation
from decispec.solver.batch.groups import Batch
from decispec.solver.batch.limits import ceilings_of
from decispec.solver.batch.plan import LimitUse, Plan
from decispec.solver.objectives import Ties

SEARCH_SECONDS = 60.0  # for each part, where the caller sets no limit
EXPLAINING_SECONDS = 30.0  # for all the parts: to tell what each limit costs, or why there is no plan


@dataclass
class Part:
    """Rows that limits link together."""

    places: Ints
    allocation: Allocation
    plan: Plan


class Schedule:
    """Solved when it is made."""

    def __init__(self, batch: Batch, risks: Floats, ties: Ties, control: Control, force_cpsat: bool = False) -> None:
        self._size, self._time_limit, self.parts = len(batch), control.time_limit, list[Part]()
        for places in batch.linked_parts():
            control.check()
            allocation = Allocation(risks[places], ties, ceilings_of(batch.take(places)))
            plan = None if force_cpsat and len(places) else allocation.without_search(control)
            self.parts.append(Part(places, allocation, plan or Plan(Status.UNKNOWN, Method.CPSAT)))
        self._search(control)

    def _search(self, control: Control) -> None:
        """Under a time limit each part gets its share, and those left open then share what the others spared."""
        limit = control.time_limit
        deadline = None if limit is None else time.monotonic() + limit
        waiting = [part for part in self.parts if not part.plan.is_settled]
        _search_each(waiting, deadline, control)
        still_open = [part for part in waiting if not part.plan.is_settled]
        if deadline is not None and len(waiting) > control.jobs and time.monotonic() < deadline:
            _search_each(still_open, deadline, control)

    def answer(self) -> Answer:
        answer = Answer.blank(self._size, 1)
        for part in self.parts:
            answer.put(part.places, part.plan.answer(part.allocation.risks))
        return answer

    def deadline_to_explain(self) -> float:
        seconds = EXPLAINING_SECONDS if self._time_limit is None else min(EXPLAINING_SECONDS, 4 * self._time_limit)
        return time.monotonic() + seconds

    def uses(self) -> list[LimitUse]:
        deadline = self.deadline_to_explain()
        return [use for part in self.parts for use in part.allocation.uses(part.plan, deadline)]


def _search_each(parts: list[Part], deadline: float | None, control: Control) -> None:
    inner = replace(control, jobs=1, cancelled=Event())

    def search(turn: int) -> None:
        part, seconds = parts[turn], SEARCH_SECONDS
        if deadline is not None:
            seconds = (deadline - time.monotonic()) * min(1, control.jobs / (len(parts) - turn))
        plan = part.allocation.by_search(seconds, inner)
        if plan.is_settled or part.plan.picks is None or (plan.picks is not None and plan.gap < part.plan.gap):
            part.plan = plan

    with ThreadPoolExecutor(control.jobs) as pool:
        try:
            futures = [pool.submit(search, turn) for turn in range(len(parts))]
            for future in futures:
                while wait([future], timeout=0.1).not_done:
                    control.check()
                future.result()
        except BaseException:
            inner.cancelled.set()
            pool.shutdown(wait=False, cancel_futures=True)
            raise
