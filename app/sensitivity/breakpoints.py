"""The exact values at which decisions change, where every decision's expected loss is a line in the param.

Where the lines of two optimal decisions cross, either nothing is cheaper, which makes that a breakpoint, or a third
decision is, and lies between them (Eisner and Severance, 1976). All is measured from today's value towards one end of
the range, so that a far end takes no digits from a near breakpoint.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decispec.sensitivity.settings import Plan, Setting, losses_under
from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.joint.member import Additive
from decispec.solver.joint.product import Part, Sum
from decispec.solver.kernels.records import TIE
from decispec.solver.objectives import Costs, Risks


class Changes(NamedTuple):
    """Rows of one block, each with two decisions: one is optimal nearer to today's value, and one further from it."""

    places: Ints  # in the block
    near: Ints  # (rows, slots), as is the next
    far: Ints

    def take(self, chosen: Mask) -> Changes:
        return Changes(self.places[chosen], self.near[chosen], self.far[chosen])

    def by_way_of(self, between: Ints) -> Changes:
        """Each as two changes."""
        return Changes(np.tile(self.places, 2), np.vstack([self.near, between]), np.vstack([between, self.far]))


class Breakpoints(NamedTuple):
    """The values at which some rows go from one decision straight to another."""

    rows: Ints
    values: Floats
    below: Ints  # (rows, slots), as is the next
    above: Ints
    objective: Sum  # which knows each head's slots


class _Lines(NamedTuple):
    """The expected losses of some decisions: today, and how much more at the end."""

    start: Floats
    rise: Floats

    def crossing(self, other: _Lines) -> Floats:
        """The share of the way from today's value to the end."""
        lead, gain = other.start - self.start, self.rise - other.rise
        return np.clip(np.divide(lead, gain, out=np.zeros_like(gain), where=gain != 0), 0, 1)

    def is_below(self, other: _Lines, share: Floats | float) -> Mask:
        """By more than rounding. That goes by the size of the terms, since their sum may be near 0."""
        gap = other.start - self.start + share * (other.rise - self.rise)
        return np.asarray(gap > TIE * (np.abs(other.start) + share * np.abs(other.rise)))

    def is_flatter(self, other: _Lines) -> Mask:
        """Whether it gains on the other by more than rounding."""
        return np.asarray(other.rise - self.rise > TIE * (np.abs(other.start) + np.abs(other.rise)))


def _lines(first: Sum, last: Sum, places: Ints, picks: Ints) -> _Lines:
    start = losses_under(first, places, picks)
    return _Lines(start, losses_under(last, places, picks) - start)


def _blend(first: Additive, last: Additive, places: Ints, shares: Floats) -> Additive:
    """For each of these rows, the objective that lies a share of the way from the first to the last."""

    def between(start: Floats, end: Floats) -> Floats:
        share = shares.reshape(-1, *[1] * (start.ndim - 1))
        with np.errstate(invalid="ignore"):  # what is forbidden is infinite at both ends
            return np.where(start == end, start, start + share * (end - start))

    match first, last:
        case Risks(), Risks():
            return Risks(lambda: between(first.table[places], last.table[places]), lambda: None, first.ties)
        case Costs(), Costs() if not np.array_equal(first.table, last.table):
            start, end = first.take(places), last.take(places)
            return replace(start, table=between(start.table, end.table), offset=between(start.offset, end.offset))
    assert not isinstance(first, Risks)
    return first.take(places)  # a head that does not read the param


def _sum_between(first: Sum, last: Sum, places: Ints, shares: Floats) -> Sum:
    def part(start: Part, end: Part) -> Part:
        allowed = None if start.allowed is None else start.allowed[places]
        return replace(start, objective=_blend(start.objective, end.objective, places, shares), allowed=allowed)

    return Sum(list(map(part, first.parts, last.parts)))


def _value(today: Setting, end: Setting, share: Floats) -> Floats:
    return today.value + share * (end.value - today.value)


def of_rows(today: Setting, end: Setting, kept: Plan, rival: Plan, control: Control) -> Iterator[Breakpoints]:
    """All of them between two values, given the plans that are optimal at those."""
    for blocks, own, theirs in zip(kept.blocks, kept.picks, rival.picks, strict=True):
        first, last = today.objective(blocks), end.objective(blocks)
        changes = Changes(np.arange(len(own)), own, theirs).take((own != theirs).any(1))
        while len(places := changes.places):
            near, far = _lines(first, last, places, changes.near), _lines(first, last, places, changes.far)
            shares, do_cross = near.crossing(far), far.is_flatter(near)  # else the two tie all along
            picks = today.best(_sum_between(first, last, places, shares), len(places), control)
            best = _lines(first, last, places, picks)
            # A third decision has a slope between theirs. To insist on it ends the search whatever the rounding.
            is_beaten = do_cross & best.is_below(near, shares) & (far.rise < best.rise) & (best.rise < near.rise)
            is_settled = do_cross & ~is_beaten
            settled = changes.take(is_settled)
            below, above = (settled.near, settled.far) if end.value > today.value else (settled.far, settled.near)
            values = _value(today, end, shares[is_settled])
            yield Breakpoints(blocks[0].rows[settled.places], values, below, above, first)
            changes = changes.take(is_beaten).by_way_of(picks[is_beaten])


def of_batch(today: Setting, end: Setting, kept: Plan, rival: Plan, solve: Callable[[float], Plan]) -> float | None:
    """The nearest value towards one end beyond which today's plan is no longer the best. `rival` is the best there."""

    def line(plan: Plan) -> _Lines:
        start, finish = (setting.losses(plan)[0] for setting in (today, end))
        return _Lines(np.array(start.sum()), np.array((finish - start).sum()))

    own, other = line(kept), line(rival)
    if not other.is_below(own, 1.0):
        return None
    while True:
        share = own.crossing(other)
        value = float(_value(today, end, share))
        best = line(solve(value))
        if not (best.is_below(own, share) and own.crossing(best) < share):
            return value
        other = best
