"""What the decoder decides for some rows, kept so that it can be set beside other rules."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decispec.solver.answer import Answer, Control, Status
from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.problem import Problem
from decispec.solver.rows import Block
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import ScoreError


class Picked:
    """Picks by row, for rows of any shapes."""

    def __init__(self, size: int) -> None:
        self.status = np.full(size, Status.INVALID, np.int8)  # for a row that is not decided
        self.shapes = np.zeros((size, 2), np.int32)
        self._starts = np.zeros(size, np.int64)
        self._picks: list[Ints] = [np.zeros(0, np.int32)]
        self._stored = 0

    def add(self, rows: Ints, shape: Shape, answer: Answer) -> None:
        self.status[rows], self.shapes[rows] = answer.status, shape
        self._starts[rows] = self._stored + np.arange(len(rows)) * answer.picks.shape[1]
        self._picks.append(answer.picks.ravel())
        self._stored += answer.picks.size

    def __call__(self, block: Block) -> Ints:
        """(rows, slots), for rows of one shape whose decisions are made."""
        if len(self._picks) > 1:
            self._picks = [np.concatenate(self._picks)]
        return self._picks[0][self._starts[block.rows, None] + np.arange(self.shapes[block.rows[0], 0])]


class Decisions(Picked):
    """A batch is decided whole, since rows with no truth use its limits too. Elsewhere only `wanted` rows are."""

    def __init__(self, problem: Problem, blocks: Blocks, wanted: Mask, control: Control) -> None:
        super().__init__(blocks.size)
        head = problem.head
        if problem.spec.decides_together:
            for piece in problem.decode(blocks, replace(control, progress=None)).ranks[0]:
                if (piece.answer.status == Status.UNKNOWN).any():
                    raise ScoreError("no plan within the batch limits was found in time")
                self.add(piece.rows, piece.shape, piece.answer)
            control.advance(blocks.size)
        else:
            for block in head.screen.passed(blocks):
                self.shapes[block.rows] = head.shape(block)
                own = block if problem.spec.batch else only(block, wanted)
                if len(own.rows):
                    self.add(own.rows, head.shape(block), head.solve(own, control)[0])
                control.advance(len(block.rows))


def only(block: Block, rows: Mask) -> Block:
    """`rows` is a mask over the whole chunk."""
    kept = rows[block.rows]
    return block if kept.all() else block.take(kept)
