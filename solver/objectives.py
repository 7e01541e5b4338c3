"""The forms that an expected loss takes over the outputs of a block of rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.kernels.records import DEAREST, HUGE, Found
from decispec.solver.scaling import exact_sum, exactly, nearest_float
from decispec.solver.tag_spans import SpanChances, found_in


def _are_all(rows: Ints, count: int) -> bool:
    return len(rows) == count and bool((rows == np.arange(count)).all())


class Terms(NamedTuple):
    """One row's costs, before any were added up."""

    tables: Floats  # (layers, slots, options): an option costs the sum of its layers
    pairs: Floats | None  # (options, options)
    offset: int  # exact

    def total(self, picks: Ints) -> int:
        """Exact. `picks` is (slots,)."""
        steps = [] if self.pairs is None else self.pairs[picks[:-1], picks[1:]].tolist()
        return exact_sum(self.tables[:, np.arange(len(picks)), picks].ravel().tolist() + steps) + self.offset


class Origin(NamedTuple):
    """Where to get the terms of costs that are rounded sums themselves."""

    terms: Callable[[int], Terms]
    rows: Ints  # (rows,): the number by which it knows each


@dataclass(frozen=True)
class Costs:
    """A cost for each option of each slot, to be summed. An infinite cost forbids the option."""

    table: Floats  # (rows, slots, options)
    offset: Floats  # (rows,)
    pairs: Floats | None = None  # (options, options): paid for the options of neighbouring slots
    sizes: Ints | None = None  # (rows,), for sets only: how many members each row's set must have
    is_surprisal: bool = False  # the sum is -log P(output), so infinity is improbable and not forbidden
    origin: Origin | None = None
    given_shape: Shape | None = None  # where the space's shape says more than the table's

    @staticmethod
    def of(table: Floats, is_surprisal: bool = False, shape: Shape | None = None) -> Costs:
        return Costs(table, np.zeros(len(table)), is_surprisal=is_surprisal, given_shape=shape)

    @property
    def shape(self) -> Shape:
        return self.given_shape or (self.table.shape[1], self.table.shape[2])

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Ints) -> Costs:
        if _are_all(rows, len(self)):
            return self
        sizes = None if self.sizes is None else self.sizes[rows]
        origin = None if self.origin is None else self.origin._replace(rows=self.origin.rows[rows])
        return replace(self, table=self.table[rows], offset=self.offset[rows], sizes=sizes, origin=origin)

    def within(self, allowed: Mask | None) -> Costs:
        return self if allowed is None else replace(self, table=np.where(allowed, self.table, np.inf))

    def chosen(self, picks: Ints) -> Floats:
        """The cost of each slot's pick."""
        firsts = np.arange(picks.size).reshape(picks.shape) * self.shape[1]
        return self.table.reshape(-1).take(firsts + picks)

    def _steps(self, picks: Ints) -> Floats:
        """(rows, slots - 1): the cost of each pair of neighbours; (rows, 0) where there is none."""
        if self.pairs is None:
            return np.zeros((len(picks), 0))
        return self.pairs.take(picks[:, :-1] * len(self.pairs) + picks[:, 1:])

    def takes_huge(self, picks: Ints) -> Mask:
        """The rows that take a cost which can drown the others, and no infinite one."""
        largest = np.abs(np.hstack([self.chosen(picks), self._steps(picks)])).max(1, initial=0)
        return np.asarray((largest >= HUGE) & (largest < np.inf))

    def terms(self, row: int) -> Terms:
        """What `within` forbids may be missing from them."""
        table, pairs = self.table[row], self.pairs
        if self.origin is not None:
            sizes = np.abs(table if pairs is None else np.vstack([table, pairs]))
            if ((sizes >= HUGE) & (sizes < np.inf)).any():
                return self.origin.terms(int(self.origin.rows[row]))
        return Terms(table[None], pairs, exactly(self.offset[row]))

    def total(self, picks: Ints) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            chosen = self.chosen(picks)
            result: Floats = chosen.sum(1)
            if self.pairs is not None:
                result += self._steps(picks).sum(1)
            result += self.offset
        is_doubtful = (result >= DEAREST) & (self.origin is not None)  # such costs were cut
        if min(chosen.min(initial=0), self.offset.min(initial=0)) <= -HUGE:  # huge costs may cancel
            is_doubtful |= np.minimum(chosen.min(1, initial=0), self.offset) <= -HUGE
        if is_doubtful.any():
            for row in np.flatnonzero(is_doubtful & self.takes_huge(picks)).tolist():
                result[row] = nearest_float(self.terms(row).total(picks[row]))
        return result

    def floor(self) -> Floats:
        """No output costs less. It allows for its own rounding, which beside a huge cost is not small."""
        slots, cheapest = self.shape[0], self.table.min(2)
        with np.errstate(over="ignore", invalid="ignore"):
            steps = 0 if self.pairs is None or slots == 1 else (slots - 1) * self.pairs.min()
            size = np.abs(cheapest).sum(1) + abs(steps) + np.abs(self.offset)
            floor = cheapest.sum(1) + steps + self.offset - np.where(size < HUGE, 0, 1e-15 * slots * size)
        return np.where(np.isnan(floor) | (self.offset <= -HUGE), -np.inf, floor)


def binary(absent: Floats | float, present: Floats) -> Floats:
    """The table of a set: each label is a slot, with the options out and in."""
    table = np.empty((*present.shape, 2))
    table[..., 0], table[..., 1] = absent, present
    return table


class BySize(ABC):
    """A loss on sets that is linear once the size of the set is fixed."""

    shape: Shape
    least: int  # the sizes that a set may have
    most: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def bounds(self, rows: Ints) -> Floats:
        """(rows, slots + 1): no set of that size has a smaller loss."""

    @abstractmethod
    def at(self, rows: Ints, sizes: Ints) -> Costs:
        """The costs of each row, for sets of its given size."""

    def relaxed(self) -> tuple[Ints, Floats] | None:
        """Each row's best set whose size is in range, and its loss, if there is a quicker way than size by size."""
        return None

    def warm_up(self) -> None:
        """Runs every kernel that other rows of this shape could need."""
        self.bounds(np.arange(1))
        self.at(np.arange(1), np.ones(1, int))

    def total(self, picks: Ints) -> Floats:
        return self.at(np.arange(len(picks)), picks.sum(1)).total(picks)


class Listed(ABC):
    """Zero-one loss where only a list of outputs has any probability. The total is -log P(output)."""

    shape: Shape
    chances: Floats  # (rows, entries)

    def __len__(self) -> int:
        return len(self.chances)

    @abstractmethod
    def at(self, rows: Ints, entries: Ints) -> Ints:
        """The picks of one entry for each row."""

    @abstractmethod
    def fallback(self) -> Costs:
        """What chooses among the outputs of probability 0."""

    @abstractmethod
    def total(self, picks: Ints) -> Floats: ...


@dataclass(frozen=True)
class BySpan:
    """A loss on tags that is a sum over spans: each one that is wrong has a cost, and each one that is missed."""

    chances: SpanChances
    wrong: Floats  # (types,)
    missed: Floats  # (types,)
    charges: Floats | None = None  # (rows, positions, tags): paid for the tags themselves. Infinity forbids one

    @property
    def shape(self) -> Shape:
        return self.chances.shape

    def __len__(self) -> int:
        return len(self.chances)

    def take(self, rows: Ints) -> BySpan:
        if _are_all(rows, len(self)):
            return self
        charges = None if self.charges is None else self.charges[rows]
        return replace(self, chances=self.chances.take(rows), charges=charges)

    def within(self, allowed: Mask | None) -> BySpan:
        return self if allowed is None else replace(self, charges=np.where(allowed, self.tags.table, np.inf))

    @cached_property
    def tags(self) -> Costs:
        return Costs.of(np.zeros((len(self), *self.shape)) if self.charges is None else self.charges)

    @property
    def least_cost(self) -> float:
        """Of those above 0."""
        costs = np.concatenate([self.wrong, self.missed])
        return float(costs[costs > 0].min()) if costs.any() else 1.0

    def offsets(self) -> Floats:
        """(rows,): the loss of marking no span."""
        return np.asarray((self.chances.counts * self.missed).sum(1))

    def net_costs(self, only_gains: bool = False) -> tuple[Found, Floats]:
        """What marking each span adds to that. Any other span adds the cost of a wrong one, to the last digit.

        With `only_gains`, the spans that add something are left out too.
        """
        at_stake = np.maximum(self.wrong + self.missed, np.finfo(float).tiny)
        unseen = self.least_cost * 2.0**-60
        with np.errstate(over="ignore"):
            found, p = self.chances.above(np.maximum(self.wrong * only_gains, unseen) / at_stake)
        return found, self.wrong[found.types] * (1 - p) - self.missed[found.types] * p

    def total(self, picks: Ints) -> Floats:
        found, counts = found_in(picks, self.chances.roles), self.chances.counts
        cells, p = found.rows * counts.shape[1] + found.types, self.chances.of(found)
        right, wrong = (np.bincount(cells, each, counts.size).reshape(counts.shape) for each in (p, 1 - p))
        total: Floats = (wrong * self.wrong + np.maximum(counts - right, 0) * self.missed).sum(1)
        return total if self.charges is None else total + self.tags.total(picks)


@dataclass(frozen=True)
class Ties:
    """Which of the actions with the least risk wins. Risks within a share `tolerance` of the least are level."""

    last: bool
    tolerance: float

    def winners(self, risks: Floats) -> Ints:
        """(rows,), from (rows, actions)."""
        least = risks.min(1, keepdims=True)
        with np.errstate(invalid="ignore", over="ignore"):
            tied = (risks == least) | (risks <= least + self.tolerance * np.abs(least))
        winners: Ints = risks.shape[1] - 1 - tied[:, ::-1].argmax(1) if self.last else tied.argmax(1)
        return winners

    def pick(self, risks: Floats) -> Answer:
        picks = self.winners(risks)
        answer = Answer.optimal(picks[:, None].astype(np.int32), risks[np.arange(len(risks)), picks], Method.BAYES)
        answer.status[answer.total == np.inf] = Status.INFEASIBLE
        return answer


@dataclass(frozen=True)
class Risks:
    """The risk of each action, where a decision is one action. A kernel may find the best without the whole table."""

    compute: Callable[[], Floats]
    by_kernel: Callable[[], Answer | None]
    ties: Ties

    @cached_property
    def table(self) -> Floats:
        """(rows, actions)"""
        return self.compute()

    def within(self, allowed: Mask | None) -> Risks:
        if allowed is None:
            return self
        return Risks(lambda: np.where(allowed[:, 0], self.table, np.inf), lambda: None, self.ties)

    def total(self, picks: Ints) -> Floats:
        return np.take_along_axis(self.table, picks, 1)[:, 0]


OverParts = Costs | BySize | Listed | BySpan
Objective = OverParts | Risks
