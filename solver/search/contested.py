"""The slots in which the runners-up differ from the best output, found with a few runs of the space's own kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.kernels.records import HUGE
from decispec.solver.objectives import BySpan, Costs, Listed
from decispec.solver.scores.belief import log
from decispec.solver.search.minimise import Request, Search

_NOISE = 2.0**-50  # of the sizes that a total is summed from: totals that close are level
_MOST_REWARD = HUGE / 10  # which leaves a row on the kernels
_NONE: Ints = np.zeros(0, int)


class _Sum(NamedTuple):
    """One row's objective, as far as it is a sum over slots."""

    costs: Costs
    with_table: Callable[[Floats], Costs | BySpan]  # the objective with other costs, and no offset
    other_sizes: float  # what else is summed into a total


def contested_slots(
    search: Search, objective: Costs | BySpan | Listed, request: Request, picks: Ints, margin: float, most: int
) -> Ints:
    """Up to `most` slots, led by those in which the nearest rivals differ from `picks`, the best of the request's row.

    It returns none only if every other output costs at least `margin` more. Any other answer is a guess.
    """
    if isinstance(objective, Listed):
        return _in_the_list(search, objective, request, picks, margin)
    return _by_reward(search, _as_sum(objective, request), request, picks, margin, most)[:most]


def _as_sum(objective: Costs | BySpan, request: Request) -> _Sum:
    own = objective.take(request.rows).within(request.allowed)
    if isinstance(own, BySpan):
        return _Sum(own.tags, lambda table: replace(own, charges=table), float(own.offsets()[0]))
    offset = abs(float(own.offset[0]))
    plain = replace(own, offset=np.zeros(1), is_surprisal=False, origin=None)
    return _Sum(own, lambda table: replace(plain, table=table), offset if offset < HUGE else 0)  # else keys are exact


def _by_reward(search: Search, own: _Sum, request: Request, picks: Ints, margin: float, most: int) -> Ints:
    """Reward every option but those picked. If the picks still win, any other output costs that reward more.

    If not, lower the reward to what the winner's changes cost on average, until few are left (Dinkelbach, 1967).
    """
    costs, best = own.costs, picks[None]
    is_other = picks[:, None] != np.arange(costs.shape[1])
    is_open = (is_other & (costs.table[0] < np.inf)).any(1)
    slots = np.flatnonzero(is_open)
    total = float(own.with_table(costs.table).total(best)[0])
    size = float(np.abs(costs.chosen(best)).sum()) + abs(total) + own.other_sizes
    least = min(costs.table.min(), 0 if costs.pairs is None else costs.pairs.min())
    may_drown = costs.takes_huge(best)[0] or least <= -HUGE or own.other_sizes >= HUGE
    if not len(slots) or may_drown:
        return slots

    reward = min(margin, _MOST_REWARD)
    noise = _NOISE * (size + reward)
    reward, is_proof = max(reward - noise, 0), margin <= _MOST_REWARD
    by_kernels = replace(request.alone(), allowed=None, kernels_only=True)
    rivals = len(picks) + 1  # how many slots the last winner changed
    while rivals > most:
        found = search.minimise(own.with_table(costs.table - reward * is_other), by_kernels)
        shortfall = total - float(found.bound[0])
        if shortfall <= noise:
            return _NONE if is_proof else slots
        is_changed = is_open & (found.picks[0] != picks)
        changed = np.flatnonzero(is_changed)
        if not 0 < len(changed) < rivals:
            break
        if is_proof and len(changed) <= most:
            return changed
        slots = np.concatenate([changed, slots[~is_changed[slots]]])
        reward, is_proof, rivals = max(reward - shortfall / len(changed), 0), False, len(changed)
    return slots


def _in_the_list(search: Search, objective: Listed, request: Request, picks: Ints, margin: float) -> Ints:
    """One slot in which the likeliest other entry differs. The first that may be picked is as likely as the picks."""
    totals, ceiling = -log(objective.chances[request.rows[0]]), np.inf
    for entry in np.argsort(totals, kind="stable"):
        if totals[entry] >= ceiling:
            break
        rival = objective.at(request.rows, entry[None])
        if request.admits(rival)[0] and search.space.feasible(rival, objective.shape)[0]:
            ceiling = min(ceiling, totals[entry] + margin)
            if (rival != picks).any():
                return np.flatnonzero(rival[0] != picks)[:1]
    return _NONE
