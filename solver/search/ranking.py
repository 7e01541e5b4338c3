"""The k best outputs of any space."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Ints, Mask
from decispec.solver.kernels.records import HUGE
from decispec.solver.objectives import BySize, BySpan, Costs, Listed, Objective, OverParts, Risks
from decispec.solver.scaling import NEVER, exactly
from decispec.solver.search.contested import contested_slots
from decispec.solver.search.minimise import Request, Search
from decispec.solver.search.partition import Partition, Ranking, Region

_SURE_BITS = 50  # of a sum of floats
_ROUNDING = 1e-13  # of the bound on a size

# From the request for one row, its best answer and how many more are wanted.
RunnersUp = Callable[[Request, Answer, int], Iterator[Answer]]


def best_k(search: Search, objective: Objective, control: Control, k: int, allowed: Mask | None = None) -> list[Answer]:
    """An answer for each rank, best first. Once every row has run out, one answer stands for all the ranks left."""
    if isinstance(objective, Risks):
        return _best_actions(search, objective.within(allowed), control, k)
    request = replace(Request.all(len(objective), control), allowed=allowed)
    if isinstance(objective, BySize):
        return _by_rank(search.minimise(objective, request), partial(_size_by_size, search, objective), request, k)
    return best_outputs(_ranking(search, objective), request, k)


def _ranking(search: Search, objective: Costs | BySpan | Listed) -> Ranking:
    minimise, contested = partial(search.minimise, objective), partial(contested_slots, search, objective)
    return Ranking(minimise, partial(_keys, objective), objective.shape, contested)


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
    return _by_rank(ranking.minimise(request), partial(_runners_up, ranking), request, k)


def _runners_up(ranking: Ranking, request: Request, best: Answer, wanted: int) -> Iterator[Answer]:
    return Partition(wanted).after(Region.whole(ranking, request), best)


def _size_by_size(search: Search, objective: BySize, request: Request, best: Answer, wanted: int) -> Iterator[Answer]:
    """The sets of each size are a region, in which the loss is a sum."""

    def of_size(size: int) -> Region:
        return Region.whole(_ranking(search, objective.at(request.rows, np.array([size]))), request.alone())

    own_size, bounds = int(best.picks.sum()), (objective.bounds(request.rows)[0] - _ROUNDING).tolist()
    sizes = (size for size in range(objective.least, objective.most + 1) if size != own_size)
    others = ((bound_key(bounds[size]), partial(of_size, size)) for size in sizes)
    return Partition(wanted, others).after(of_size(own_size), best)


def _by_rank(best: Answer, runners_up: RunnersUp, request: Request, k: int) -> list[Answer]:
    if k == 1:
        return [best]
    rows, slots = best.picks.shape
    ranks, rest = [best], Answer.blank(rows, slots, Status.INFEASIBLE)
    for row in range(rows):
        last = best.take([row])
        is_proved, rank = last.status[0] == Status.OPTIMAL, 0
        own = replace(request.take(np.array([row])), is_first=False)
        later_ones = runners_up(own, last, k - 1) if is_proved else iter(())
        for rank, last in enumerate(later_ones, 1):
            if rank == len(ranks):
                ranks.append(rest.take(np.arange(rows)))
            ranks[rank].put([row], last)
        if last.status[0] in (Status.FEASIBLE, Status.UNKNOWN):  # time ran out, so the later ranks are not known
            for later in (*ranks[rank + 1 :], rest):
                later.put([row], Answer.blank(1, slots))
    return [*ranks, rest][:k]


def bound_key(bound: float) -> int:
    return exactly(bound) if bound > -np.inf else -NEVER


def _keys(objective: OverParts, rows: Ints, found: Answer) -> list[int]:
    """Exact totals where a huge cost would drown the others, and elsewhere the bounds as they are."""
    keys = list(map(bound_key, found.bound.tolist()))
    if not isinstance(objective, Costs):
        return keys
    costs, is_optimal = objective.take(rows), found.status == Status.OPTIMAL
    has_huge_offset = np.isfinite(costs.offset) & (np.abs(costs.offset) >= HUGE)
    for i in np.flatnonzero(is_optimal & (has_huge_offset | costs.takes_huge(found.picks))).tolist():
        keys[i] = costs.terms(i).total(found.picks[i])
    for i in np.flatnonzero(~is_optimal & has_huge_offset).tolist():  # adding it may have rounded the bound up
        keys[i] -= (abs(keys[i]) + abs(exactly(costs.offset[i]))) >> _SURE_BITS
    return keys
