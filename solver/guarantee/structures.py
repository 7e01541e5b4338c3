"""The priced rules where a decision is a structure. Its switches are found by solving, on a grid of prices.

A decision that is best at two prices is best between them. Otherwise the next price to try is where the two cost the
same (Eisner and Severance, 1976). The grid does not depend on the truth.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.charged import charged
from decispec.solver.guarantee.curves import Switches
from decispec.solver.guarantee.family import Family, charges_of
from decispec.solver.head import Head
from decispec.solver.rates import Gauge
from decispec.solver.rows import Block
from decispec.solver.scores.layouts import BLOCK_NUMBERS
from decispec.solver.search.minimise import Request

_FINE, _COARSE = 2**-28, 2**-5  # the ratio of neighbouring prices, less 1
_MOST_FINE_WORK = 5e7  # rows times their slots squared: each slot may switch, and each solve reads them all
_LEAST = 2.0**-12  # times a usual cost: where the grid's steps stop shrinking
_MOST = 2.0**300  # likewise, where it ends: a part with probability p is not taken under a price of about 1 / p


class _Grid(NamedTuple):
    """Evenly spaced in log(1 + t / unit)."""

    unit: float
    step: float

    def price(self, places: Ints) -> Floats:
        return np.asarray(self.unit * np.expm1(places * self.step))

    def place(self, prices: Floats) -> Floats:
        return np.asarray(np.log1p(prices / self.unit) / self.step)


class _Solved(NamedTuple):
    """One decision for each of some rows, at a place on the grid, and the line that its priced loss follows."""

    places: Ints
    picks: Ints
    heights: Floats
    slopes: Floats
    counted: Floats  # (rows, rates, 2)

    def take(self, rows: Mask) -> _Solved:
        return _Solved._make(column[rows] for column in self)

    def join(self, other: _Solved) -> _Solved:
        return _Solved._make(map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class StructureFamily(Family):
    """Its rows are numbered block after block."""

    gauges: Sequence[Gauge]
    head: Head
    blocks: Sequence[Block]
    truths: Sequence[Ints]
    control: Control
    step: float

    @staticmethod
    def of(
        head: Head, gauges: Sequence[Gauge], blocks: Sequence[Block], truths: Sequence[Ints], control: Control
    ) -> StructureFamily:
        work = sum(len(block.rows) * head.shape(block)[0] ** 2 for block in blocks)
        is_cheap = work <= _MOST_FINE_WORK or (len(gauges) == 1 and gauges[0].is_nested)
        return StructureFamily(gauges, head, blocks, truths, control, _FINE if is_cheap else _COARSE)

    def __len__(self) -> int:
        return sum(map(len, self.truths))

    def take(self, rows: Mask) -> StructureFamily:
        parts = np.split(rows, np.cumsum([len(truth) for truth in self.truths[:-1]], dtype=int))
        blocks = [block.take(part) for block, part in zip(self.blocks, parts, strict=True)]
        return replace(self, blocks=blocks, truths=[each[part] for each, part in zip(self.truths, parts, strict=True)])

    def may_count(self) -> Mask:
        return np.array([np.concatenate([gauge.may_count(truth) for truth in self.truths]) for gauge in self.gauges])

    def switches(self, origin: Floats, direction: Floats, end: float) -> Switches:
        found, start = {}, 0
        for block, truth in zip(self.blocks, self.truths, strict=True):
            if len(truth):
                found[start] = _Line(self, block, truth, origin, direction, end).switches()
                start += len(truth)
        return Switches.of_parts(len(self.gauges), found)


class _Line:
    """One block along one line of prices."""

    def __init__(
        self, family: StructureFamily, block: Block, truth: Ints, origin: Floats, direction: Floats, end: float
    ) -> None:
        head, belief = family.head, family.head.belief(block)
        tables = [table for gauge in family.gauges for table in (gauge.expected_against(belief), None)]
        self._family, self._truth, self._objective, self._allowed = family, truth, head.objective(block), block.allowed
        self._base, self._slopes = charges_of(tables, origin), charges_of(tables, direction)
        self._usual = head.loss.typical_error or 1.0
        self._origin, self._speed = float(origin.max()), float(np.abs(direction).max())
        self._is_nested = len(family.gauges) == 1 and family.gauges[0].is_nested
        unit, end = (_LEAST * self._usual, _MOST * self._usual) if math.isinf(end) else (1.0, end)
        self._last = math.ceil(math.log1p(end / unit) / family.step)
        self._grid = _Grid(unit, math.log1p(end / unit) / max(self._last, 1))

    def _solve(self, rows: Ints, places: Ints) -> _Solved:
        family, prices = self._family, self._grid.price(places)
        base, slopes = self._base[rows], self._slopes[rows]
        scale = 1 / (self._usual + self._origin + prices * self._speed)  # huge costs would send rows to CP-SAT
        objective = charged(self._objective, rows, base + prices[:, None, None] * slopes, scale)
        request = Request.all(len(rows), replace(family.control, time_limit=None))
        allowed = None if self._allowed is None else self._allowed[rows]
        answer = family.head.search.minimise(objective, replace(request, allowed=allowed))
        picks = np.where(answer.decided[:, None], answer.picks, -1)
        heights = charged(self._objective, rows, base).total(answer.picks)
        slope = np.take_along_axis(slopes, answer.picks[..., None], 2).sum((1, 2))
        return _Solved(places, picks, heights, slope, np.moveaxis(family.counted(picks, self._truth[rows]), -1, 0))

    def switches(self) -> Switches:
        rows = np.arange(len(self._truth))
        low = self._solve(rows, np.zeros(len(rows), np.int64))
        first, found = low.counted.sum(0), []
        waiting = [(rows, low, self._solve(rows, np.full(len(rows), self._last)))] if self._last else []
        while waiting:
            rows, low, high = waiting.pop()
            differ = (low.counted != high.counted).any((1, 2)) if self._is_nested else (low.picks != high.picks).any(1)
            is_found = differ & (high.places - low.places == 1)
            before, after = (np.moveaxis(each.counted[is_found], 0, -1) for each in (low, high))
            found.append(Switches(first, rows[is_found], self._grid.price(high.places[is_found]), before, after))
            if not (is_open := differ & ~is_found).any():
                continue
            rows, low, high = rows[is_open], low.take(is_open), high.take(is_open)
            middle = self._solve(rows, self._between(low, high))
            halves = [(rows, low, middle), (rows, middle, high)]
            is_small = 2 * middle.picks.size <= BLOCK_NUMBERS
            waiting += [(np.tile(rows, 2), low.join(middle), middle.join(high))] if is_small else halves
        return Switches.joined(first, found)

    def _between(self, low: _Solved, high: _Solved) -> Ints:
        """Where the two lines cross or, if rounding or a tie hides that, halfway."""
        with np.errstate(all="ignore"):
            crossing = self._grid.place((high.heights - low.heights) / (low.slopes - high.slopes))
        is_inside = (crossing >= low.places - 1) & (crossing <= high.places + 1)
        places = np.where(is_inside, crossing, (low.places + high.places) / 2).astype(np.int64)
        return np.asarray(np.clip(places, low.places + 1, high.places - 1))
