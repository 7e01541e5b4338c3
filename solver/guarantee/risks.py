"""Each action's priced risk on some rows, which is a line in the prices."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.batch.system import System
from decispec.solver.guarantee.family import charges_of
from decispec.solver.head import Head
from decispec.solver.kernels.cells import products
from decispec.solver.objectives import Ties
from decispec.solver.rates import CellGauge, gauges_of
from decispec.solver.rows import Block

_FEW_LABELS = 10  # with more, tables are sooner read than worked out again


def cut(array: Array, rows: Ints | slice, axis: int = 0) -> Array:
    """Some rows, side by side in memory."""
    if isinstance(rows, slice):
        return np.ascontiguousarray(array[(*[slice(None)] * axis, rows)])
    return array.take(rows, axis)


class Lines(ABC):
    """Heights and slopes are (actions, rows). A row's are times the sum of its weights, which may not be 1."""

    @abstractmethod
    def among(self, rows: Ints | slice) -> Lines: ...

    @abstractmethod
    def heights(self, prices: Floats) -> Floats: ...

    @abstractmethod
    def slopes(self, direction: Floats) -> Floats: ...

    @abstractmethod
    def largest_risk(self) -> float:
        """In size, under no prices."""

    def decided(self, picks: Ints) -> Ints:
        """With -1 in a row that has no action left."""
        return picks

    @property
    def limit_count(self) -> int:
        """The prices that follow those of the rates."""
        return 0


@dataclass(frozen=True)
class OnCells(Lines):
    """One table of costs serves every row, and the prices are added to its cells."""

    costs: Floats  # (actions, labels)
    cells: Floats  # (actions, labels, prices): what each price is on
    weights: Floats  # (labels, rows)

    @staticmethod
    def of(head: Head, blocks: Sequence[Block]) -> OnCells | None:
        """None where the rows differ in more than their scores, or the labels are many."""
        labels, gauges = len(head.spec.output.labels), gauges_of(head.space)
        on_cells = [gauge for gauge in gauges if isinstance(gauge, CellGauge)]
        rows_differ = head.action_loss.formulas or head.spec.bans or any(each.allowed is not None for each in blocks)
        if rows_differ or on_cells != gauges or labels > _FEW_LABELS:
            return None
        cells = np.stack([gauge.cells(*unit) for gauge in on_cells for unit in np.eye(2)], -1)
        weights = np.empty((labels, sum(len(block.rows) for block in blocks)))
        ends = np.cumsum([len(block.rows) for block in blocks])
        for block, own in zip(blocks, np.split(weights, ends[:-1], 1), strict=True):
            own[:] = head.belief(block).weights().T
        return OnCells(np.ascontiguousarray(head.action_loss.table_at({})), cells, weights)

    def among(self, rows: Ints | slice) -> OnCells:
        return replace(self, weights=cut(self.weights, rows, 1))

    def heights(self, prices: Floats) -> Floats:
        return products(self.costs + self.cells @ prices, self.weights)

    def slopes(self, direction: Floats) -> Floats:
        return products(self.cells @ direction, self.weights)

    def largest_risk(self) -> float:
        return float(np.abs(self.costs).max())


@dataclass(frozen=True)
class InTables(Lines):
    """Each row has its own risks and charges, in arrays of (rows, actions)."""

    risks: Floats
    tables: Sequence[Floats | None]  # two for each rate: what its price is on, and its rebate
    has_action: Mask  # (rows,)
    limits: System | None

    @staticmethod
    def of(head: Head, blocks: Sequence[Block], limits: System | None = None) -> InTables:
        gauges, beliefs = gauges_of(head.space), [head.belief(block) for block in blocks]
        tables = []
        for expected in (each for gauge in gauges for each in (gauge.expected_against, gauge.expected_among)):
            parts = [part[:, 0] for belief in beliefs if (part := expected(belief)) is not None]
            tables.append(np.concatenate(parts) if parts else None)
        risks = np.concatenate([head.risks(block) for block in blocks])
        has_action = np.isfinite(risks) @ np.ones(risks.shape[1], bool)
        risks[~has_action, 0] = 0.0  # one finite line, which nothing crosses
        return InTables(risks, tables, has_action, limits)

    def among(self, rows: Ints | slice) -> InTables:
        tables = [None if table is None else cut(table, rows) for table in self.tables]
        limits = self.limits and self.limits.sampled(np.r_[rows])
        return InTables(cut(self.risks, rows), tables, cut(self.has_action, rows), limits)

    def _charges(self, prices: Floats) -> Floats:
        charges = charges_of(self.tables, prices)
        return charges + self.limits.charges(prices[len(self.tables) :]) if self.limits else charges

    def heights(self, prices: Floats) -> Floats:
        return np.ascontiguousarray((self.risks + self._charges(prices) if prices.any() else self.risks).T)

    def slopes(self, direction: Floats) -> Floats:
        return np.ascontiguousarray(self._charges(direction).T)

    def largest_risk(self) -> float:
        return float(np.abs(self.risks).max(where=np.isfinite(self.risks), initial=0))

    def decided(self, picks: Ints) -> Ints:
        return np.where(self.has_action, picks, -1)

    @property
    def limit_count(self) -> int:
        return len(self.limits.bounds) if self.limits else 0

    def with_limits(self, ties: Ties, control: Control, prices: Floats) -> tuple[Floats, float]:
        """The same prices for the rates, with new ones for the batch limits; and by how many rows those are broken."""
        from decispec.solver.batch.pricing import on_the_safe_side  # OR-Tools is slow to load
        from decispec.solver.batch.relaxation import prices_of, regrets_of

        assert self.limits
        risks = self.risks + charges_of(self.tables, prices)
        guess = prices_of(regrets_of(risks), self.limits, control)
        found, breach = on_the_safe_side(risks, ties, self.limits, guess, control)
        return np.append(prices[: len(self.tables)], found), breach
