"""One row's outputs in order, by the partition of Lawler (1972) of what is left after each answer."""

from __future__ import annotations

import itertools
import math
from bisect import insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Status
from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.scaling import NEVER, nearest_float
from decispec.solver.scores.layouts import BLOCK_NUMBERS
from decispec.solver.search.minimise import Request

# To solve so many parts at once, or so many cells, costs less than to look for those that matter.
FEW_PARTS = 8
FEW_CELLS = 1 << 15


class Ranking(NamedTuple):
    """All that ranking asks of a problem."""

    minimise: Callable[[Request], Answer]
    keys: Callable[[Ints, Answer], list[int]]  # for some rows and their answers: exact totals, or bounds
    shape: Shape
    contested: Callable[[Request, Ints, float, int], Ints] | None = None  # as `contested_slots`


@dataclass(frozen=True)
class Region:
    """The outputs of one row that a mask allows. Its `request` is for that row."""

    ranking: Ranking
    request: Request
    allowed: Mask  # (slots, options)

    @staticmethod
    def whole(ranking: Ranking, request: Request) -> Region:
        return Region(ranking, request, np.ones(ranking.shape, bool) if request.allowed is None else request.allowed[0])

    def agreeing(self, picks: Ints, slots: Ints) -> Region:
        allowed = self.allowed.copy()
        allowed[slots] = False
        allowed[slots, picks[slots]] = True
        return Region(self.ranking, self.request, allowed)

    def parting(self, picks: Ints, slots: Ints) -> Region:
        """Those that agree with `picks` in all these slots but the last."""
        part = self.agreeing(picks, slots[:-1])
        part.allowed[slots[-1], picks[slots[-1]]] = False
        return part


class _Part(NamedTuple):
    """A region under its best total or, with no answer, under a bound. Its mask is made only when it is needed."""

    key: int  # exact
    order: int
    region: Callable[[], Region]
    answer: Callable[[], Answer] | None = None


class _Rest(NamedTuple):
    """A region less its best output, under a bound."""

    key: int
    order: int
    region: Region
    picks: Ints  # of that output
    total: int  # its key
    batch: int  # how many parts to split off next


class Partition:
    """The outputs that are not ranked yet. `others` are more regions, each with a bound.

    What is left of a region has a part for each slot. Only those are split off that may hold one of the `wanted` next
    outputs, and the others stay together.
    """

    def __init__(self, wanted: int, others: Iterable[tuple[int, Callable[[], Region]]] = ()) -> None:
        self._wanted, self._order = wanted, itertools.count()
        # Each list is sorted.
        self._solved: list[_Part] = []
        self._pending = sorted(_Part(key, next(self._order), region) for key, region in others)
        self._rests: list[_Rest] = []

    def after(self, region: Region, best: Answer) -> Iterator[Answer]:
        """`best` is the best of all, and lies in this region."""
        (key,) = region.ranking.keys(region.request.rows, best)
        batch = max(FEW_PARTS, FEW_CELLS // max(1, region.allowed.size))
        while self._wanted and best.status[0] == Status.OPTIMAL:
            insort(self._rests, _Rest(key, next(self._order), region, best.picks[0], key, batch))
            self._settle()
            if not self._solved:
                return
            key, _, region_of, answer_of = self._solved.pop(0)
            assert answer_of is not None
            region, best = region_of(), answer_of()
            self._wanted -= 1
            yield best

    def _settle(self) -> None:
        """Until nothing can beat the first solved part."""
        while self._pending or self._rests:
            queues = self._solved, self._pending, self._rests
            solved, pending, rest = (queue[0].key if queue else math.inf for queue in queues)
            if solved <= min(pending, rest):
                return
            if pending <= rest:
                part = self._pending.pop(0)
                self._solve([part.region], part.key, kernels_only=False)
            else:
                self._split(self._rests.pop(0))

    def _horizon(self) -> int:
        """A total that the wanted outputs seem to stay within. A wrong guess costs only time."""
        full = (queue for queue in (self._solved, self._pending) if len(queue) >= self._wanted)
        return min([NEVER, *(queue[self._wanted - 1].key for queue in full)])

    def _split(self, rest: _Rest) -> None:
        region, horizon = rest.region, self._horizon()
        slots: Ints = np.flatnonzero(np.count_nonzero(region.allowed, 1) > 1)
        open_slots = len(slots)
        if open_slots > rest.batch and region.ranking.contested and horizon > rest.key:
            request = replace(region.request, allowed=region.allowed[None])
            slots = region.ranking.contested(request, rest.picks, nearest_float(horizon - rest.total), rest.batch)
            if not len(slots):
                insort(self._rests, rest._replace(key=horizon))
                return
        slots = slots[: rest.batch]
        parts = [partial(region.parting, rest.picks, slots[: i + 1]) for i in range(len(slots))]
        step = max(1, BLOCK_NUMBERS // max(1, region.allowed.size))
        for at in range(0, len(parts), step):
            if at and region.request.is_late().all():  # even the masks of the other parts would take long
                unknown = partial(Answer.blank, 1, len(rest.picks))
                insort(self._solved, _Part(rest.key, next(self._order), parts[at], unknown))
                return
            self._solve(parts[at : at + step], rest.key, kernels_only=True)
        if len(slots) < open_slots:
            batch = max(rest.batch, 2 * len(slots))  # it grows, so that looking in vain adds little
            insort(self._rests, rest._replace(region=region.agreeing(rest.picks, slots), batch=batch))

    def _solve(self, parts: Sequence[Callable[[], Region]], floor: int, kernels_only: bool) -> None:
        """The parts differ only in their masks."""
        regions = [part() for part in parts]
        ranking, request = regions[0].ranking, regions[0].request
        rows, allowed = np.repeat(request.rows, len(parts)), np.stack([region.allowed for region in regions])
        found = ranking.minimise(replace(request, rows=rows, allowed=allowed, kernels_only=kernels_only))
        for i, (status, key) in enumerate(zip(found.status.tolist(), ranking.keys(rows, found), strict=True)):
            if status == Status.INFEASIBLE:
                continue
            if kernels_only and status != Status.OPTIMAL:
                insort(self._pending, _Part(max(key, floor), next(self._order), parts[i]))
            else:
                insort(self._solved, _Part(max(key, floor), next(self._order), parts[i], partial(found.take, [i])))
        del self._solved[self._wanted :]
