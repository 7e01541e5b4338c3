"""What a solver returns for a block of rows, and how it is steered."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.work import Work


class Status(IntEnum):
    """How far the search for a row's decision got."""

    OPTIMAL = 0
    FEASIBLE = 1
    INFEASIBLE = 2
    INVALID = 3
    UNKNOWN = 4


def joint_status(statuses: Ints) -> Ints:
    """From (parts, rows). A row is infeasible if one part is, and otherwise got as far as its worst part."""
    return np.where((statuses == Status.INFEASIBLE).any(0), Status.INFEASIBLE, statuses.max(0))


class Method(IntEnum):
    """The route that settled a row."""

    NONE = 0
    BAYES = 1
    PART_BY_PART = 2
    TOP_GAINS = 3
    BRANCH_AND_BOUND = 4
    VITERBI = 5
    PRODUCT_VITERBI = 6
    AUGMENTING_PATHS = 7
    CHU_LIU_EDMONDS = 8
    EISNER = 9
    HIERARCHY = 10
    MODE = 11
    MIN_COST_FLOW = 12
    CPSAT = 13
    PRICED = 14
    SEGMENTS = 15
    INTERVALS = 16
    MIN_CUT = 17
    HEADS_ALONE = 18
    PRICED_BRANCHING = 19


@dataclass
class Answer:
    """Every decision is one option for each slot. `total` is what was minimised, `bound` a floor under it."""

    picks: Ints  # (rows, slots)
    total: Floats  # (rows,), as are the others
    bound: Floats
    status: Ints
    method: Ints

    @staticmethod
    def blank(rows: int, slots: int, status: Status = Status.UNKNOWN) -> Answer:
        return Answer(
            np.zeros((rows, slots), np.int32),
            np.full(rows, np.inf),
            np.full(rows, -np.inf),
            np.full(rows, status, np.int8),
            np.zeros(rows, np.int8),
        )

    @staticmethod
    def optimal(picks: Ints, total: Floats, method: Method) -> Answer:
        status = np.full(len(total), Status.OPTIMAL, np.int8)
        return Answer(picks, total, total.copy(), status, np.full(len(total), method, np.int8))

    @property
    def decided(self) -> Mask:
        return self.status <= Status.FEASIBLE

    def take(self, rows: Ints | Mask | list[int]) -> Answer:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def put(self, rows: Ints | Mask | list[int], other: Answer) -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            ours[rows] = theirs

    def settle(self, rows: Ints, total: Floats, *, bounded: Mask, optimal: Mask, impossible: Mask) -> None:
        """Keeps what the optimum of a relaxation, which costs `total`, proves about each of the rows."""
        self.bound[rows[bounded]] = total[bounded]
        self.total[rows[optimal]], self.status[rows[optimal]] = total[optimal], Status.OPTIMAL
        self.status[rows[impossible]] = Status.INFEASIBLE

    def with_tight_bounds(self) -> Answer:
        self.bound = np.where(self.status == Status.OPTIMAL, self.total, np.minimum(self.bound, self.total))
        return self

    def improved_by(self, later: Answer) -> Answer:
        """The answer of a later route, which may be stopped before it does as well as this one. `later` is changed."""
        if (self.decided & (later.status == Status.INFEASIBLE)).any():
            raise RuntimeError("CP-SAT found no output for a row that has one")
        bound = np.maximum(self.bound, later.bound)
        is_worse = (later.status != Status.OPTIMAL) & (self.total < later.total)
        later.put(is_worse, self.take(is_worse))
        later.bound = bound
        return later.with_tight_bounds()


@dataclass
class SpanAnswer(Answer):
    """With the probabilities of its spans, which the solver knew and which are dear to work out again."""

    chances: Floats  # (rows, slots): of the span that starts there, if any


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Control:
    """`time_limit` is the seconds that one row may use. `progress` is told how many rows were done.

    `work` is shared by all the rows, and is for one thread.
    """

    time_limit: float | None = None
    jobs: int = 1
    progress: Callable[[int], None] | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    work: Work | None = None
    spreads_blocks: bool = False  # over the jobs; not where the caller has spread chunks over them already

    def advance(self, rows: int) -> None:
        if self.progress:
            self.progress(rows)

    def check(self) -> None:
        """Lets Ctrl-C in the main thread stop work in the others."""
        if self.cancelled.is_set():
            raise KeyboardInterrupt
