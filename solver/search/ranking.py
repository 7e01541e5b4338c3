"""The k best outputs of any space, by the partition of Lawler (1972) of what is left after each answer."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.kernels.records import HUGE
from decispec.solver.objectives import Costs, Objective, OverParts, Risks
from decispec.solver.scaling import NEVER, exactly
from decispec.solver.scores.layouts import BLOCK_NUMBERS
from decispec.solver.search.minimise import Request, Search

_SURE_BITS = 50  # of a sum of floats


@dataclass(frozen=True)
class _Subproblem:
    """The outputs that agree with `picks` before `slot`, and avoid `banned` there."""

    picks: Ints
    slot: int = 0
    banned: tuple[int, ...] = ()

    def allowed(self, shape: Shape) -> Mask:
        allowed = np.ones(shape, bool)
        allowed[: self.slot] = self.picks[: self.slot, None] == np.arange(shape[1])
        allowed[self.slot, list(self.banned)] = False
        return allowed

    def without(self, picks: Ints) -> Iterator[_Subproblem]:
        for slot in range(self.slot, len(picks)):
            already = self.banned if slot == self.slot else ()
            yield _Subproblem(picks, slot, (*already, int(picks[slot])))


@dataclass(order=True, frozen=True)
class _Candidate:
    """A region, under its best total or, while only kernels have looked at it, under a bound."""

    key: int  # exact
    is_pending: bool
    order: int
    region: _Subproblem = field(compare=False)
    answers: Answer = field(compare=False)
    index: int = field(compare=False)


class Ranking(NamedTuple):
    """All that ranking asks of a problem."""

    minimise: Callable[[Request], Answer]
    keys: Callable[[Ints, Answer], list[int]]  # for some rows and their answers: exact totals, or bounds
    shape: Shape


def best_k(search: Search, objective: Objective, control: Control, k: int, allowed: Mask | None = None) -> list[Answer]:
    """An answer for each rank, best first. Once every row has run out, one answer stands for all the ranks left."""
    if isinstance(objective, Risks):
        return _best_actions(search, objective.within(allowed), control, k)
    ranking = Ranking(partial(search.minimise, objective), partial(_keys, objective), objective.shape)
    return best_outputs(ranking, replace(Request.all(len(objective), control), allowed=allowed), k)


def _best_actions(search: Search, risks: Risks, control: Control, k: int) -> list[Answer]:
    if k == 1 and search.engine == "auto" and (answer := risks.by_kernel()) is not None:
        return [answer]
    ranks, left = [risks.ties.pick(risks.table)], risks.table
    while len(ranks) < k and ranks[-1].decided.any():
        left = np.where(np.arange(left.shape[1]) == ranks[-1].picks, np.inf, left)
        ranks.append(risks.ties.pick(left))
    if search.engine == "cpsat":
        ranks[0] = _best_action_by_cpsat(search, risks, control)
    return ranks


def _best_action_by_cpsat(search: Search, risks: Risks, control: Control) -> Answer:
    """CP-SAT knows nothing of the rule for ties, which is applied to the actions as good as its own."""
    found = search.minimise(Costs.of(risks.table[:, None]), Request.all(len(risks.table), control))
    least = found.total[:, None]
    best = risks.ties.pick(np.where(risks.table <= least + 1e-9 * np.abs(least), risks.table, np.inf))
    best.put(~found.decided, found.take(~found.decided))
    best.method[:] = Method.CPSAT
    return best


def best_outputs(ranking: Ranking, request: Request, k: int) -> list[Answer]:
    """The request is for all the rows."""
    best = ranking.minimise(request)
    if k == 1:
        return [best]
    rows, slots = len(request.rows), ranking.shape[0]
    ranks, rest = [best], Answer.blank(rows, slots, Status.INFEASIBLE)
    for row in range(rows):
        last = best.take([row])
        runners_up = _runners_up(ranking, replace(request.take(np.array([row])), is_first=False), last)
        rank = 0
        for rank, last in zip(range(1, k), runners_up, strict=False):
            if rank == len(ranks):
                ranks.append(rest.take(np.arange(rows)))
            ranks[rank].put([row], last)
        if last.status[0] in (Status.FEASIBLE, Status.UNKNOWN):  # time ran out, so the later ranks are not known
            for later in (*ranks[rank + 1 :], rest):
                later.put([row], Answer.blank(1, slots))
    return [*ranks, rest][:k]


def _keys(objective: OverParts, rows: Ints, found: Answer) -> list[int]:
    """Exact totals where a huge cost would drown the others, and elsewhere the bounds as they are."""
    keys = [exactly(bound) if bound > -np.inf else -NEVER for bound in found.bound.tolist()]
    if not isinstance(objective, Costs):
        return keys
    costs, is_optimal = objective.take(rows), found.status == Status.OPTIMAL
    has_huge_offset = np.isfinite(costs.offset) & (np.abs(costs.offset) >= HUGE)
    for i in np.flatnonzero(is_optimal & (has_huge_offset | costs.takes_huge(found.picks))).tolist():
        keys[i] = costs.terms(i).total(found.picks[i])
    for i in np.flatnonzero(~is_optimal & has_huge_offset).tolist():  # adding it may have rounded the bound up
        keys[i] -= (abs(keys[i]) + abs(exactly(costs.offset[i]))) >> _SURE_BITS
    return keys


def _runners_up(ranking: Ranking, request: Request, best: Answer) -> Iterator[Answer]:
    heap: list[_Candidate] = []
    order, shape = itertools.count(), ranking.shape

    def explore(regions: list[_Subproblem], floor: int, kernels_only: bool) -> None:
        step = max(1, BLOCK_NUMBERS // max(1, shape[0] * shape[1]))
        for part in (regions[at : at + step] for at in range(0, len(regions), step)):
            allowed = np.stack([region.allowed(shape) for region in part])
            if request.allowed is not None:
                allowed &= request.allowed
            rows = np.repeat(request.rows, len(part))
            found = ranking.minimise(replace(request, rows=rows, allowed=allowed, kernels_only=kernels_only))
            for i, (status, key) in enumerate(zip(found.status.tolist(), ranking.keys(rows, found), strict=True)):
                if status != Status.INFEASIBLE:
                    is_pending = kernels_only and status != Status.OPTIMAL
                    heapq.heappush(heap, _Candidate(max(key, floor), is_pending, next(order), part[i], found, i))

    region, (floor,) = _Subproblem(best.picks[0]), ranking.keys(request.rows, best)
    while best.status[0] == Status.OPTIMAL:
        explore(list(region.without(best.picks[0])), floor, kernels_only=True)
        while heap and heap[0].is_pending:
            pending = heapq.heappop(heap)
            explore([pending.region], pending.key, kernels_only=False)
        if not heap:
            return
        chosen = heapq.heappop(heap)
        region, floor, best = chosen.region, chosen.key, chosen.answers.take([chosen.index])
        yield best
