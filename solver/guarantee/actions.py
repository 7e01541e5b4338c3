"""The priced rules where a decision is one action. A row follows the lowest of its lines in the price."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask, at_picks
from decispec.solver.guarantee.curves import Switches
from decispec.solver.guarantee.family import Family
from decispec.solver.guarantee.risks import InTables, Lines, OnCells, cut
from decispec.solver.head import Head
from decispec.solver.kernels.lines import crossings, lowest
from decispec.solver.lottery import lottery
from decispec.solver.rates import Gauge, gauges_of
from decispec.solver.rows import Block

_NUMBERS_AT_ONCE = 1 << 16
_DEAREST = 1e100  # a price, which must leave room for sums
_ENOUGH_TO_COUNT = 20_000  # rows from which it is told how rare a rate's rows are


@dataclass(frozen=True)
class ActionFamily(Family):
    """A row with no action left counts as such under any prices."""

    gauges: Sequence[Gauge]
    head: Head
    lines: Lines
    truth: Ints  # (rows, 1)
    blocks: Sequence[Block]  # before any `take`

    @staticmethod
    def of(head: Head, blocks: Sequence[Block], truths: Sequence[Ints], lines: Lines | None = None) -> ActionFamily:
        lines = lines or OnCells.of(head, blocks) or InTables.of(head, blocks)
        return ActionFamily(gauges_of(head.space), head, lines, np.concatenate(truths), blocks)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def price_count(self) -> int:
        return super().price_count + self.lines.limit_count

    def take(self, rows: Mask) -> ActionFamily:
        return self._among(np.flatnonzero(rows))

    def _among(self, rows: Ints | slice) -> ActionFamily:
        return replace(self, lines=self.lines.among(rows), truth=cut(self.truth, rows))

    def may_count(self) -> Mask:
        return np.array([gauge.may_count(self.truth) for gauge in self.gauges])

    @cached_property
    def telling_price(self) -> float:
        return max(1.0, self.lines.largest_risk())  # the tolerance for ties is a share of the risks

    def fewest_expected(self) -> float:
        """Of all the rows, whatever was taken."""
        rows = sum(len(block.rows) for block in self.blocks)
        share, random = min(1.0, _ENOUGH_TO_COUNT / rows), lottery("rows to count on")
        expected = np.zeros(len(self.gauges))
        for block in self.blocks:
            drawn = random.choice(len(block.rows), math.ceil(share * len(block.rows)), replace=False)
            expected += self._expected_among(block.take(drawn))
        return float(expected.min() / share)

    def _expected_among(self, block: Block) -> list[float]:
        """For each rate, under no prices."""
        belief, picks, expected = self.head.belief(block), self.head.risks(block).argmin(1), []
        for gauge in self.gauges:
            among = gauge.expected_among(belief)
            chances = belief.probabilities() @ gauge.labels if among is None else at_picks(among[:, 0], picks)
            expected.append(float(chances.sum()))
        return expected

    @cached_property
    def _parts(self) -> dict[int, ActionFamily]:
        """By their first rows. Each is so small that its lines stay in cache."""
        step = max(1, _NUMBERS_AT_ONCE // len(self.head.spec.actions))
        ends = [*range(0, len(self), step), len(self)]
        return {start: self._among(slice(start, stop)) for start, stop in pairwise(ends)}

    def switches(self, origin: Floats, direction: Floats, end: float) -> Switches:
        found = {start: part._switches(origin, direction, end) for start, part in self._parts.items()}
        return Switches.of_parts(len(self.gauges), found)

    def _switches(self, origin: Floats, direction: Floats, end: float) -> Switches:
        heights, ties = self.lines.heights(origin), self.head.action_loss.ties
        picks = lowest(heights, ties.tolerance, ties.last)
        decided = self.lines.decided(picks)[:, None]
        first = np.array([gauge.total(decided, self.truth) for gauge in self.gauges])
        if not end:
            return Switches.joined(first, [])
        slopes = self.lines.slopes(direction)
        rows, at, *moves = crossings(heights, slopes, picks, min(end, _DEAREST), ties.tolerance, ties.last)
        truth = self.truth.take(rows, 0)
        return Switches(first, rows, at, *(self.counted(each[:, None], truth) for each in moves))
