"""What the decoder decides for some rows, kept so that it can be set beside other rules."""

from __future__ import annotations

from dataclasses import replace

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Mask
from decispec.solver.picked import Picked
from decispec.solver.problem import Problem
from decispec.solver.rows import Block
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import ScoreError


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
