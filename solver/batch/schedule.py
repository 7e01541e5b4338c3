"""A whole batch: its rows fall into parts that share no limit, and each part gets its own plan."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cached_property
from threading import Event

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.allocation import Allocation
from decispec.solver.batch.groups import Batch
from decispec.solver.batch.limits import ceilings_of
from decispec.solver.batch.plan import LimitUse, Plan
from decispec.solver.batch.ranking import plans_by_rank
from decispec.solver.objectives import Ties

SEARCH_SECONDS = 60.0  # for each part, where the caller sets no limit
EXPLAINING_SECONDS = 30.0  # for all the parts: to tell what each limit costs, or why there is no plan


class Part:
    """Rows that limits link together, at these places in the batch and its risks."""

    def __init__(self, batch: Batch, risks: Floats, ties: Ties, places: Ints) -> None:
        self._batch, self._risks, self._ties = batch, risks, ties
        self.places, self.plan = places, Plan(Status.UNKNOWN, Method.CPSAT)

    @cached_property
    def allocation(self) -> Allocation:
        return Allocation(self._risks.take(self.places, 0), self._ties, ceilings_of(self._batch.take(self.places)))


class Schedule:
    """Solved when it is made."""

    def __init__(self, batch: Batch, risks: Floats, ties: Ties, control: Control, force_cpsat: bool = False) -> None:
        self._risks, self._time_limit = risks, control.time_limit
        linked = batch.linked_parts()
        self.parts = [Part(batch, risks, ties, places) for places in linked]
        if not (force_cpsat and len(batch)):
            ranked = plans_by_rank(batch, linked, risks, ties)
            plans = (part.allocation.without_search(control) for part in self.parts) if ranked is None else ranked
            for part, plan in zip(self.parts, plans, strict=True):
                control.check()
                part.plan = plan or part.plan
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
        """A plan's gap is spread evenly over the bounds of its rows."""
        owners, picks = np.zeros((2, len(self._risks)), np.int32)
        for i, part in enumerate(self.parts):
            owners[part.places] = i
            picks[part.places] = 0 if part.plan.picks is None else part.plan.picks
        plans = [part.plan for part in self.parts]
        is_planned = np.array([plan.picks is not None for plan in plans])[owners]
        gaps = np.array([part.plan.gap / max(len(part.places), 1) for part in self.parts])[owners]
        paid = self._risks[np.arange(len(picks)), picks]
        return Answer(
            picks[:, None],
            total=np.where(is_planned, paid, np.inf),
            bound=np.where(is_planned, paid - gaps, -np.inf),
            status=np.array([plan.status for plan in plans], np.int8)[owners],
            method=np.array([Method.NONE if plan.picks is None else plan.method for plan in plans], np.int8)[owners],
        )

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
