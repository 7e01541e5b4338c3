"""One pass over any amount of scores: every row is screened, and a uniform sample is kept for the audits."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.solver.lottery import lottery
from decispec.solver.rows import Block, Rows
from decispec.solver.truth import Truth
from decispec.solver.weights import weights_of
from decispec.spec.errors import RowError
from decispec.verify import budgets
from decispec.verify.reuse import Digest

_THIN_EVERY = 64  # blocks


class _Kept(NamedTuple):
    """Rows that are in the sample so far. Each drew a random ticket, and the lowest tickets stay."""

    block: Block
    truth: Ints | None
    tickets: Floats
    weights: Floats
    places: Ints  # among all the rows that were read

    def take(self, rows: Mask) -> _Kept:
        truth = None if self.truth is None else self.truth[rows]
        return _Kept(self.block.take(rows), truth, self.tickets[rows], self.weights[rows], self.places[rows])


class Sample:
    """`errors` has, for each code, its first error and the number of rows that fail that test."""

    def __init__(self, head: Head, parts: Iterable[Rows], most: int = budgets.SAMPLE_ROWS) -> None:
        self.rows, self._most = 0, most
        self.has_truth, self.has_inputs, self.has_weights = False, True, False
        self.errors: dict[str, tuple[RowError, int]] = {}
        self.digest = Digest()  # of all the rows that count
        self._kept: list[_Kept] = []
        self._lottery, self._cutoff = lottery("rows to audit"), 1.0
        self._head = head
        self.extend(parts)

    def extend(self, parts: Iterable[Rows]) -> bool:
        """False if an error stopped the reading."""
        try:
            for rows in parts:
                with rows.placing_errors():
                    self._read(self._head, rows)
        except RowError as error:
            self.errors[error.code] = error, 1
            return False
        finally:
            self._thin()
        return True

    def _read(self, head: Head, rows: Rows) -> None:
        self.has_inputs = rows.inputs is not None or not head.spec.inputs
        blocks = head.blocks(rows if self.has_inputs else replace(rows, inputs=head.spec.usual_inputs()))
        truth = None if rows.truth is None else Truth(head, rows.truth, blocks.size)
        weights = None if rows.weights is None else weights_of(head.spec, rows, blocks.size)
        first, tickets = self.rows, self._lottery.random(blocks.size)  # by row, however the rows are cut into blocks
        self.rows += blocks.size
        self.has_truth, self.has_weights = truth is not None, weights is not None
        for block in blocks:
            is_good = self._screen(head, rows, block if self.has_inputs else Block(block.rows, block.values))
            own = np.ones(len(is_good)) if weights is None else weights[block.rows]
            drawn = _Kept(block, truth.picks(block) if truth else None, tickets[block.rows], own, first + block.rows)
            if not own.all():  # a row of weight 0 is screened, and no more
                drawn, is_good = drawn.take(own > 0), is_good[own > 0]
            self.digest.add(drawn.block, drawn.truth)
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

    def weights(self) -> Iterator[Floats]:
        """Of the rows of each block. They are 1 where none were given."""
        return (kept.weights for kept in self._kept)

    def dealt(self, values: Array) -> list[Array]:
        """For each block: `values` go to the rows in the order in which those came, whatever blocks they fell in."""
        places = np.sort(np.concatenate([np.zeros(0, int), *(kept.places for kept in self._kept)]))
        return [values[np.searchsorted(places, kept.places)] for kept in self._kept]

    @property
    def is_thinned(self) -> bool:
        """Whether rows were left out at random. Those that are empty, bad or of no weight are never in it."""
        return bool(self._cutoff < 1)

    def by_weight(self) -> Sample:
        """Rows that need no weights: each stays with a chance in proportion to the weight that it had."""
        heaviest = max((weights.max() for weights in self.weights()), default=1)
        draws, thinned = self.dealt(lottery("rows by weight").random(self.size)), copy.copy(self)
        stays = ((kept, own < kept.weights / heaviest) for kept, own in zip(self._kept, draws, strict=True))
        thinned._kept = [kept._replace(weights=np.ones(len(stay))).take(stay) for kept, stay in stays if stay.any()]
        thinned.has_weights = False
        return thinned

    def labelled(self) -> Iterator[tuple[Block, Ints]]:
        return ((kept.block, kept.truth) for kept in self._kept if kept.truth is not None)
