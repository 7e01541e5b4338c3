"""Reading scores again after they were decoded. They are the caller's own, and may have been overwritten since."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.objectives import Risks
from decispec.solver.problem import Piece
from decispec.solver.rows import Block
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import DecispecError

_ROUNDING = 1e-6  # the fast kernels round otherwise than the objectives do
_CHANGED = "the scores were changed after they were decoded; read this before that, or decode a copy of them"


def _require_close(totals: Floats, before: Floats, size: Floats) -> None:
    if not np.isclose(totals, before, rtol=0, atol=_ROUNDING * size).all():
        raise DecispecError(_CHANGED)


def require_same_risks(risks: Floats, actions: Ints, before: Floats) -> None:
    """`risks` is (rows, actions), and `before` has what the actions were found to cost."""
    size = np.abs(np.where(np.isfinite(risks), risks, 0)).max(1, initial=0)
    _require_close(risks[np.arange(len(risks)), actions], before, size)


def _require_same_totals(head: Head, block: Block, picks: Ints, before: Floats) -> None:
    if any(bad.rows.any() for bad in head.screen.bad_rows(block)):  # no kernel may be given such scores
        raise DecispecError(_CHANGED)
    objective = head.objective(block)
    if isinstance(objective, Risks):
        best = objective.by_kernel()  # far quicker than the table of a large hierarchy
        if best is None or not np.array_equal(best.total, before):
            require_same_risks(objective.table, picks[:, 0], before)
    else:
        size = np.abs(np.where(np.isfinite(before), before, 0)) + head.loss.typical_error * _ROUNDING
        _require_close(objective.total(picks), before, size)


def reread(head: Head, blocks: Blocks, piece: Piece) -> Iterator[tuple[Piece, Block]]:
    """The rows that are not invalid, a block at a time. Raises if a decision no longer costs what it did."""
    valid = np.flatnonzero(piece.answer.status != Status.INVALID)
    valid = valid[np.argsort(piece.rows[valid])]
    step = blocks.rows_per_block(int(piece.rows[valid[0]])) if len(valid) else 1
    for start in range(0, len(valid), step):
        places = valid[start : start + step]
        block, answer = blocks.block_of(piece.rows[places]), piece.answer.take(places)
        if (decided := answer.decided).any() and block.values.size:
            picks = answer.picks[decided].astype(np.int32)
            _require_same_totals(head, block.take(decided), picks, answer.total[decided])
        yield Piece(block.rows, piece.shape, answer), block
