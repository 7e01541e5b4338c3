"""What the decoder decides for some rows, kept so that it can be set beside other rules."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decispec.solver.answer import Answer, Control, Status
from decispec.solver.arrays import Ints, Mask
from decispec.solver.problem import Problem
from decispec.solver.rows import Block
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import ScoreError


class Decisions:
    """A batch is decided whole, since rows with no truth use its limits too. Elsewhere only `wanted` rows are."""

    def __init__(self, problem: Problem, blocks: Blocks, wanted: Mask, control: Control) -> None:
        self.status = np.full(blocks.size, Status.INVALID, np.int8)  # for a row that is not wanted
        self.shapes = np.zeros((blocks.size, 2), np.int32)
        self._starts = np.zeros(blocks.size, np.int64)
        self._picks: list[Ints] = [np.zeros(0, np.int32)]
        self._stored, head = 0, problem.head
        if problem.spec.decides_together:
            for piece in problem.decode(blocks, replace(control, progress=None)).ranks[0]:
                if (piece.answer.status == Status.UNKNOWN).any():
                    raise ScoreError("no plan within the batch limits was found in time")
                self.shapes[piece.rows] = piece.shape
                self._add(piece.rows, piece.answer)
            control.advance(blocks.size)
        else:
            for block in head.screen.passed(blocks):
                self.shapes[block.rows] = head.shape(block)
                own = block if problem.spec.batch else only(block, wanted)
                if len(own.rows):
                    self._add(own.rows, head.solve(own, control)[0])
                control.advance(len(block.rows))
        self._flat = np.concatenate(self._picks)
        self._picks.clear()

    def _add(self, rows: Ints, answer: Answer) -> None:
        self.status[rows] = answer.status
        self._starts[rows] = self._stored + np.arange(len(rows)) * answer.picks.shape[1]
        self._picks.append(answer.picks.ravel())
        self._stored += answer.picks.size

    @property
    def are_made(self) -> Mask:
        return self.status <= Status.FEASIBLE

    def __call__(self, block: Block) -> Ints:
        """(rows, slots), for rows of one shape whose decisions are made."""
        return self._flat[self._starts[block.rows, None] + np.arange(self.shapes[block.rows[0], 0])]


def only(block: Block, rows: Mask) -> Block:
    """`rows` is a mask over the whole chunk."""
    kept = rows[block.rows]
    return block if kept.all() else block.take(kept)
