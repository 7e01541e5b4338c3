"""One pass over any amount of scores: every row is screened, and a uniform sample is kept for the audits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.solver.rows import Block, Rows
from decispec.solver.truth import Truth
from decispec.spec.errors import RowError
from decispec.verify import budgets
from decispec.verify.reuse import Digest

_THIN_EVERY = 64  # blocks


class _Kept(NamedTuple):
    """Rows that are in the sample so far. Each drew a random ticket, and the lowest tickets stay."""

    block: Block
    truth: Ints | None
    tickets: Floats

    def take(self, rows: Mask) -> _Kept:
        return _Kept(self.block.take(rows), None if self.truth is None else self.truth[rows], self.tickets[rows])


class Sample:
    """`errors` has, for each code, its first error and the number of rows that fail that test."""

    def __init__(self, head: Head, parts: Iterable[Rows], most: int = budgets.SAMPLE_ROWS) -> None:
        self.rows, self._most = 0, most
        self.has_truth, self.has_inputs = False, True
        self.errors: dict[str, tuple[RowError, int]] = {}
        self.digest = Digest()  # of all the rows
        self._kept: list[_Kept] = []
        self._lottery, self._cutoff = np.random.default_rng(0), 1.0
        try:
            for rows in parts:
                with rows.placing_errors():
                    self._read(head, rows)
        except RowError as error:
            self.errors[error.code] = error, 1
        self._thin()

    def _read(self, head: Head, rows: Rows) -> None:
        self.has_inputs = rows.inputs is not None or not head.spec.inputs
        blocks = head.blocks(rows if self.has_inputs else replace(rows, inputs=head.spec.usual_inputs()))
        truth = None if rows.truth is None else Truth(head, rows.truth, blocks.size)
        self.rows += blocks.size
        self.has_truth = truth is not None
        for block in blocks:
            is_good = self._screen(head, rows, block if self.has_inputs else Block(block.rows, block.values))
            drawn = _Kept(block, truth.picks(block) if truth else None, self._lottery.random(len(is_good)))
            self.digest.add(block, drawn.truth)
            if (kept := is_good & (drawn.tickets <= self._cutoff)).any() and block.values.size:
                self._kept.append(drawn.take(kept))
                if len(self._kept) % _THIN_EVERY == 0:
                    self._thin()

    def _screen(self, head: Head, rows: Rows, block: Block) -> Mask:
        is_good = np.ones(len(block.rows), bool)
        for bad in head.screen.bad_rows(block):
            is_good &= ~bad.rows
            first, count = self.errors.get(bad.code) or (rows.placed(bad.first_error(block)), 0)
            self.errors[bad.code] = first, count + int(bad.rows.sum())
        return is_good

    def _thin(self) -> None:
        """Keep the rows with the lowest tickets, as many as fit."""
        if not self._kept:
            return
        tickets = np.concatenate([kept.tickets for kept in self._kept])
        numbers = sum(kept.block.values.size for kept in self._kept)
        room = min(self._most, max(1, budgets.SAMPLE_NUMBERS * len(tickets) // numbers))
        if len(tickets) > room:
            self._cutoff = np.partition(tickets, room - 1)[room - 1]
            self._kept = [kept.take(stay) for kept in self._kept if (stay := kept.tickets <= self._cutoff).any()]

    @property
    def size(self) -> int:
        return sum(len(block.rows) for block in self.blocks())

    def blocks(self) -> Iterator[Block]:
        return (kept.block for kept in self._kept)

    def labelled(self) -> Iterator[tuple[Block, Ints]]:
        return ((kept.block, kept.truth) for kept in self._kept if kept.truth is not None)
