"""The exact values at which decisions change, where every decision's expected loss is a line in the param.

Where the lines of two optimal decisions cross, either nothing is cheaper, which makes that a breakpoint, or a third
decision is, and lies between them (Eisner and Severance, 1976).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decispec.sensitivity.settings import Plan, Setting
from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.kernels.records import TIE
from decispec.solver.objectives import Costs, Objective, Risks
from decispec.solver.rows import Block
from decispec.solver.search.ranking import best_k
from decispec.spec.errors import DecispecError


class Changes(NamedTuple):
    """Rows of one block, each with the decisions that are optimal at a lower and at a higher value."""

    places: Ints  # in the block
    below: Ints  # (rows, slots), as is the next
    above: Ints

    def take(self, chosen: Mask) -> Changes:
        return Changes(self.places[chosen], self.below[chosen], self.above[chosen])

    def by_way_of(self, between: Ints) -> Changes:
        """Each as two changes."""
        return Changes(np.tile(self.places, 2), np.vstack([self.below, between]), np.vstack([between, self.above]))


class Breakpoints(NamedTuple):
    """The values at which some rows of a block go from one decision straight to another."""

    block: Block
    values: Floats
    changes: Changes


def _blend(first: Objective, last: Objective, places: Ints, shares: Floats) -> Objective:
    """For each of these rows, the objective that lies a share of the way from the first to the last."""

    def between(start: Floats, end: Floats) -> Floats:
        share = shares.reshape(-1, *[1] * (start.ndim - 1))
        with np.errstate(invalid="ignore"):  # what is forbidden is infinite at both ends
            return np.where(start == end, start, (1 - share) * start + share * end)

    match first, last:
        case Risks(), Risks():
            return Risks(lambda: between(first.table[places], last.table[places]), lambda: None, first.ties)
        case Costs(pairs=None, origin=None), Costs():
            start, end = first.take(places), last.take(places)
            return replace(start, table=between(start.table, end.table), offset=between(start.offset, end.offset))
    raise DecispecError("breakpoints cannot be found for this loss")


def _extra(own: Floats, other: Floats) -> Floats:
    """The difference, or 0 where it is within rounding."""
    return np.where(np.abs(own - other) > TIE * np.abs(other), own - other, 0.0)


def _crossing(extra_at_low: Floats, extra_at_high: Floats) -> Floats:
    """The share of the way from the low value to the high one at which a difference of two lines is 0."""
    fall = extra_at_low - extra_at_high
    return np.clip(np.divide(extra_at_low, fall, out=np.zeros_like(fall), where=fall != 0), 0, 1)


def _value(low: Setting, high: Setting, share: Floats) -> Floats:
    return (1 - share) * low.value + share * high.value


def of_rows(low: Setting, high: Setting, start: Plan, end: Plan, control: Control) -> Iterator[Breakpoints]:
    """All of them between two values, given the plans that are optimal at those."""
    head = low.head
    for block, below, above in zip(start.blocks, start.picks, end.picks, strict=True):
        first, last, allowed = head.objective(block), high.head.objective(block), head.allowed(block)
        changes = Changes(np.arange(len(below)), below, above).take((below != above).any(1))
        while len(places := changes.places):
            ends = (_blend(first, last, places, np.full(len(places), share)) for share in (0.0, 1.0))
            at_low, at_high = (_extra(each.total(changes.above), each.total(changes.below)) for each in ends)
            shares = _crossing(at_low, at_high)
            there = _blend(first, last, places, shares)
            (best,) = best_k(head.search, there, control, 1, None if allowed is None else allowed[places])
            level = np.minimum(there.total(changes.below), there.total(changes.above))
            do_cross = at_low != at_high  # else the two tie all along
            is_beaten = _extra(there.total(best.picks), level) < 0
            is_settled = do_cross & ~is_beaten
            yield Breakpoints(block, _value(low, high, shares[is_settled]), changes.take(is_settled))
            changes = changes.take(do_cross & is_beaten).by_way_of(best.picks[do_cross & is_beaten])


def of_batch(
    today: Setting, end: Setting, kept: Plan, rival: Plan, solve: Callable[[float], tuple[Setting, Plan]]
) -> float | None:
    """The nearest value towards one end beyond which today's plan is no longer the best. `rival` is the best there."""

    def extra(setting: Setting, plan: Plan) -> float:
        """What it costs beyond today's plan; 0 if that is within rounding."""
        own, other = (losses.sum() for losses in setting.losses(plan, kept))
        return float(_extra(own, other))

    if extra(end, rival) >= 0:
        return None
    while True:
        value = float(_value(today, end, _crossing(np.array(extra(today, rival)), np.array(extra(end, rival)))))
        there, best = solve(value)
        if extra(there, best) >= min(0, extra(there, rival)):
            return value
        rival = best
