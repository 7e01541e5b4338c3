"""Capacities on one action. The flow is then a ranking of the rows, and all groups share the work on them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from decispec.solver.answer import Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.groups import Batch
from decispec.solver.batch.limits import Scope, counts_in_parts
from decispec.solver.batch.plan import Plan
from decispec.solver.objectives import Ties
from decispec.solver.scaling import quarter_gaps
from decispec.spec.sections.batch import Capacity

_NO_PLAN = Plan(Status.INFEASIBLE, Method.MIN_COST_FLOW)


def plans_by_rank(batch: Batch, groups: list[Ints], risks: Floats, ties: Ties) -> Iterator[Plan] | None:
    """One for each group. None unless every limit is a capacity on the same action, in these same groups."""
    limits, actions = batch.spec.batch, batch.spec.actions
    capacities = [limit for limit in limits if isinstance(limit, Capacity)]
    subjects = {(limit.action, frozenset(limit.per)) for limit in capacities}
    if len(capacities) < len(limits) or len(subjects) != 1 or len(actions) < 2 or not len(batch):
        return None
    least, most = [0] * len(groups), [len(places) for places in groups]
    for i, limit in enumerate(capacities):
        scope = Scope(i, limit.title(i), {}, np.arange(len(batch)), batch, groups)
        for sign, counts in counts_in_parts(limit, scope):
            if sign > 0:
                most = list(map(min, most, counts))
            else:
                least = list(map(max, least, counts))
    return map(_Ranking(risks, actions.index(capacities[0].action), ties).plan, groups, least, most)


class _Ranking:
    """Each row takes the limited action or its fallback, which is the best of the others."""

    def __init__(self, risks: Floats, action: int, ties: Ties) -> None:
        self._risks, self._action, self._ties = risks, action, ties
        self._unlimited = ties.winners(risks).astype(np.int32)

    @cached_property
    def _fallbacks(self) -> Ints:
        others = np.delete(np.arange(self._risks.shape[1], dtype=np.int32), self._action)
        return others[self._ties.winners(self._risks[:, others])]

    @cached_property
    def _wishes(self) -> Ints:
        """The better of the two. Unlike `_unlimited`, it has no tolerance: under a limit only equal risks tie."""
        own, other = self._risks[:, self._action], self._risks[np.arange(len(self._risks)), self._fallbacks]
        wins_ties = (self._action > self._fallbacks) == self._ties.last
        return np.where((own < other) | ((own == other) & wins_ties), self._action, self._fallbacks)

    def plan(self, places: Ints, least: int, most: int) -> Plan:
        picks: Ints = self._unlimited[places]
        if least <= np.count_nonzero(picks == self._action) <= most:
            return Plan(Status.OPTIMAL, Method.BAYES, picks)
        if least > most:
            return _NO_PLAN
        picks = self._wishes[places]
        takes_it = picks == self._action
        count = int(np.count_nonzero(takes_it))
        if misplaced := max(count - most, least - count, 0):
            is_over = count > most
            movable = np.flatnonzero(takes_it == is_over)
            rows = places[movable]
            targets = self._fallbacks[rows] if is_over else np.full(len(rows), self._action)
            after = self._risks[rows, targets]
            moved = _giving_way(after, self._risks[rows, picks[movable]], misplaced)
            if after[moved].max() == np.inf:
                return _NO_PLAN
            picks[movable[moved]] = targets[moved]
        return Plan(Status.OPTIMAL, Method.MIN_COST_FLOW, picks)


def _giving_way(after: Floats, before: Floats, count: int) -> Ints:
    """So many of the rows for which a move costs the least. Of rows that tie, the last ones give way."""
    with np.errstate(over="ignore"):  # rounding keeps their order, to infinity too
        rounded = after - before
    edge = np.partition(rounded, count - 1)[count - 1]
    below, level = np.flatnonzero(rounded < edge), np.flatnonzero(rounded == edge)[::-1]
    if len(below) + len(level) > count:
        level = level[np.argsort(quarter_gaps(after[level], before[level]), kind="stable")]
    return np.concatenate([below, level])[:count]
