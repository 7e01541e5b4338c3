"""The priced rules where a decision is one action. A row follows the lowest of its lines in the price."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Array, Floats, Ints, Mask, at_picks
from decispec.solver.batch.system import System
from decispec.solver.guarantee.curves import Switches
from decispec.solver.guarantee.family import Family, charges_of
from decispec.solver.head import Head
from decispec.solver.kernels import lines
from decispec.solver.objectives import Ties
from decispec.solver.rates import Gauge, gauges_of
from decispec.solver.rows import Block
from decispec.solver.scores.belief import Belief

_NUMBERS_AT_ONCE = 1 << 16
_DEAREST = 1e100  # a price, which must leave room for sums


@dataclass(frozen=True)
class ActionFamily(Family):
    """Arrays are (rows, actions). A row with no action left counts as such under any prices."""

    gauges: Sequence[Gauge]
    ties: Ties
    risks: Floats
    tables: Sequence[Floats | None]  # two for each rate: what its price is on, and its rebate
    truth: Ints  # (rows, 1)
    has_action: Mask  # (rows,)
    beliefs: Sequence[Belief]  # of each block, before any `take`
    limits: System | None = None

    @staticmethod
    def of(head: Head, blocks: Sequence[Block], truths: Sequence[Ints], limits: System | None = None) -> ActionFamily:
        gauges, beliefs = gauges_of(head.space), [head.belief(block) for block in blocks]
        tables = []
        for expected in (each for gauge in gauges for each in (gauge.expected_against, gauge.expected_among)):
            parts = [part[:, 0] for belief in beliefs if (part := expected(belief)) is not None]
            tables.append(np.concatenate(parts) if parts else None)
        risks = np.concatenate([head.risks(block) for block in blocks])
        has_action = np.isfinite(risks) @ np.ones(risks.shape[1], bool)
        risks[~has_action, 0] = 0.0  # a line to follow, though such a row never counts as taking it
        truth = np.concatenate(truths)
        return ActionFamily(gauges, head.action_loss.ties, risks, tables, truth, has_action, beliefs, limits)

    def __len__(self) -> int:
        return len(self.risks)

    @property
    def price_count(self) -> int:
        return super().price_count + (len(self.limits.bounds) if self.limits else 0)

    def take(self, rows: Mask) -> ActionFamily:
        return self._among(np.flatnonzero(rows))

    def _among(self, rows: Ints | slice) -> ActionFamily:
        def cut(column: Array) -> Array:
            return column[rows] if isinstance(rows, slice) else column.take(rows, 0)

        return replace(
            self,
            risks=cut(self.risks),
            tables=[None if table is None else cut(table) for table in self.tables],
            truth=cut(self.truth),
            has_action=cut(self.has_action),
            limits=self.limits and self.limits.sampled(np.r_[rows]),
        )

    def may_count(self) -> Mask:
        return np.array([gauge.may_count(self.truth) for gauge in self.gauges])

    def charges(self, prices: Floats) -> Floats:
        charges = charges_of(self.tables, prices)
        return charges + self.limits.charges(prices[len(self.tables) :]) if self.limits else charges

    def with_limits(self, control: Control, prices: Floats) -> tuple[Floats, float]:
        """The same prices for the rates, with new ones for the batch limits; and by how many rows those are broken."""
        from decispec.solver.batch.pricing import on_the_safe_side  # OR-Tools is slow to load
        from decispec.solver.batch.relaxation import prices_of, regrets_of

        assert self.limits
        risks = self.risks + charges_of(self.tables, prices)
        guess = prices_of(regrets_of(risks), self.limits, control)
        found, breach = on_the_safe_side(risks, self.ties, self.limits, guess, control)
        return np.append(prices[: len(self.tables)], found), breach

    def fewest_expected(self) -> float:
        picks, expected = lines.lowest(self.risks, 0.0, False), []
        for gauge, among in zip(self.gauges, self.tables[1::2], strict=True):
            if among is None:
                expected.append(sum((belief.probabilities() @ gauge.labels).sum() for belief in self.beliefs))
            else:
                expected.append(at_picks(among, picks).sum())
        return float(min(expected))

    @cached_property
    def _parts(self) -> dict[int, ActionFamily]:
        """By their first rows. Each is so small that its charges stay in cache."""
        step = max(1, _NUMBERS_AT_ONCE // self.risks.shape[1])
        ends = [*range(0, len(self), step), len(self)]
        return {start: self._among(slice(start, stop)) for start, stop in pairwise(ends)}

    def switches(self, origin: Floats, direction: Floats, end: float) -> Switches:
        found = {start: part._switches(origin, direction, end) for start, part in self._parts.items()}
        return Switches.of_parts(len(self.gauges), found)

    def _switches(self, origin: Floats, direction: Floats, end: float) -> Switches:
        heights = self.risks + self.charges(origin) if origin.any() else self.risks
        picks = lines.lowest(heights, self.ties.tolerance, self.ties.last)
        decided = np.where(self.has_action, picks, -1)[:, None]
        first = np.array([gauge.total(decided, self.truth) for gauge in self.gauges])
        if not end:
            return Switches.joined(first, [])
        # A row with no action has one finite line, which nothing crosses.
        rows, at, *moves = lines.crossings(heights, self.charges(direction), picks, min(end, _DEAREST), self.ties.last)
        truth = self.truth.take(rows, 0)
        return Switches(first, rows, at, *(self.counted(each[:, None], truth) for each in moves))
