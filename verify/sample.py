"""One pass over any amount of scores: every row is screened, and a uniform sample is kept for the audits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Program
from decispec.solver.scores.blocks import Batch, Block
from decispec.solver.truth import Truth
from decispec.spec.errors import RowError

SAMPLE_ROWS = 20_000
SAMPLE_NUMBERS = 20_000_000


@dataclass
class Data:
    """Some rows of scores, and what goes with them."""

    scores: Any
    lengths: Any = None
    inputs: Any = None
    truth: Any = None
    ids: Any = None
    place: Callable[[int], str] = "row {}".format
    unread: Mapping[int, str] = field(default_factory=dict)  # rows with a cell that is no number, and why

    def placed(self, error: RowError) -> RowError:
        """The error in the terms of the file that these rows came from."""
        if error.row is None or error.place:
            return error
        return type(error)(self.unread.get(error.row, error.cause), error.row, error.code, self.place(error.row))


class Sample:
    def __init__(self, program: Program, parts: Iterable[Data], most: int = SAMPLE_ROWS) -> None:
        self.rows, self._most = 0, most
        self.has_truth, self.has_inputs = False, True
        self.errors: dict[str, tuple[RowError, int]] = {}  # for each code: its first error, and how many rows
        self._kept: list[tuple[Block, Ints | None, Floats]] = []
        self._lottery, self._cutoff = np.random.default_rng(0), 1.0
        try:
            for data in parts:
                try:
                    self._read(program, data)
                except RowError as error:
                    raise data.placed(error) from None
        except RowError as error:
            self.errors[error.code] = error, 1
        self._thin()

    def _read(self, program: Program, data: Data) -> None:
        spec = program.spec
        inputs = data.inputs if data.inputs is not None else dict.fromkeys(spec.inputs, 1.0)
        self.has_inputs = data.inputs is not None or not spec.inputs
        batch = Batch(spec, data.scores, data.lengths, inputs)
        truth = None if data.truth is None else Truth(program, data.truth, batch.size)
        self.rows, self.has_truth = self.rows + batch.size, truth is not None
        for block in batch:
            good = np.ones(len(block.rows), bool)
            for flaw in program.screen.flaws(block if self.has_inputs else Block(block.rows, block.values)):
                good &= ~flaw.rows
                first, count = self.errors.get(flaw.code) or (
                    data.placed(flaw.error(block, int(flaw.rows.argmax()))),
                    0,
                )
                self.errors[flaw.code] = first, count + int(flaw.rows.sum())
            picks = None if truth is None else truth.picks(block)
            tickets = self._lottery.random(len(good))
            if (kept := good & (tickets <= self._cutoff)).any() and block.values.size:
                self._kept.append((block.take(kept), None if picks is None else picks[kept], tickets[kept]))
                if len(self._kept) % 64 == 0:
                    self._thin()

    def _thin(self) -> None:
        """Keep the rows with the lowest tickets, as many as fit."""
        if not self._kept:
            return
        tickets = np.concatenate([tickets for _, _, tickets in self._kept])
        room = min(self._most, max(1, SAMPLE_NUMBERS * len(tickets) // sum(b.values.size for b, _, _ in self._kept)))
        if len(tickets) > room:
            self._cutoff = np.partition(tickets, room - 1)[room - 1]
            self._kept = [
                (block.take(kept), None if truth is None else truth[kept], tickets[kept])
                for block, truth, tickets in self._kept
                if (kept := tickets <= self._cutoff).any()
            ]

    @property
    def size(self) -> int:
        return sum(len(block.rows) for block in self.blocks())

    def blocks(self) -> Iterator[Block]:
        return (block for block, _, _ in self._kept)

    def labelled(self) -> Iterator[tuple[Block, Ints]]:
        return ((block, truth) for block, truth, _ in self._kept if truth is not None)
