"""The forms that an expected loss takes over the outputs of a block of rows."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.kernels.records import HUGE


@dataclass(frozen=True)
class Costs:
    """A cost for each option of each slot, to be summed. An infinite cost forbids the option."""

    table: Floats  # (rows, slots, options)
    offset: Floats  # (rows,)
    pairs: Floats | None = None  # (options, options): paid for the options of neighbouring slots
    sizes: Ints | None = None  # (rows,), for sets only: how many members each row's set must have
    is_surprisal: bool = False  # the sum is -log P(output), so infinity is improbable and not forbidden

    @staticmethod
    def of(table: Floats, is_surprisal: bool = False) -> Costs:
        return Costs(table, np.zeros(len(table)), is_surprisal=is_surprisal)

    @property
    def shape(self) -> Shape:
        return self.table.shape[1], self.table.shape[2]

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Ints) -> Costs:
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self
        sizes = None if self.sizes is None else self.sizes[rows]
        return replace(self, table=self.table[rows], offset=self.offset[rows], sizes=sizes)

    def within(self, allowed: Mask | None) -> Costs:
        return self if allowed is None else replace(self, table=np.where(allowed, self.table, np.inf))

    def chosen(self, picks: Ints) -> Floats:
        """The cost of each slot's pick."""
        firsts = np.arange(picks.size).reshape(picks.shape) * self.shape[1]
        return self.table.reshape(-1).take(firsts + picks)

    def total(self, picks: Ints) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            chosen = self.chosen(picks)
            result: Floats = chosen.sum(1)
            if chosen.min(initial=0) < -HUGE:  # huge costs may cancel, and must not take the small ones with them
                for row in np.flatnonzero((chosen.min(1) < -HUGE) & np.isfinite(np.abs(chosen).sum(1))):
                    result[row] = math.fsum(chosen[row])
            if self.pairs is not None:
                result += self.pairs.take(picks[:, :-1] * len(self.pairs) + picks[:, 1:]).sum(1)
            return result + self.offset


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

    def relaxed(self) -> Ints | None:
        """The best set of each row whose size is in range, if there is a quicker way to it than size by size."""
        return None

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
class Ties:
    """Which of the actions with the least risk wins. Risks within a share `tolerance` of the least are level."""

    last: bool
    tolerance: float

    def pick(self, risks: Floats) -> Answer:
        """`risks` is (rows, actions)."""
        least = risks.min(1, keepdims=True)
        with np.errstate(invalid="ignore", over="ignore"):
            tied = (risks == least) | (risks <= least + self.tolerance * np.abs(least))
        picks = risks.shape[1] - 1 - tied[:, ::-1].argmax(1) if self.last else tied.argmax(1)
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

    def total(self, picks: Ints) -> Floats:
        return np.take_along_axis(self.table, picks, 1)[:, 0]


OverParts = Costs | BySize | Listed
Objective = OverParts | Risks
