"""Rows whose numbers are not what the spec declares, and the words for why."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.rows import Block
from decispec.solver.scores.layouts import Layout, Sizes
from decispec.spec.errors import ScoreError

NOT_FINITE, OUT_OF_RANGE, NOT_NORMALISED = "scores-not-finite", "scores-out-of-range", "scores-not-normalised"


@dataclass(frozen=True)
class BadRows:
    """The rows of a block that fail one test. A cause is put in words only when it is asked for."""

    code: str
    rows: Mask  # (rows,)
    cause: Callable[[int], str]

    def first_error(self, block: Block) -> ScoreError:
        index = int(self.rows.argmax())
        return ScoreError(self.cause(index), int(block.rows[index]), self.code)


def any_in_row(wrong: Mask) -> Mask:
    return np.asarray(wrong.reshape(len(wrong), -1).any(1))


def bad_cells(layout: Layout, code: str, values: Floats, wrong: Mask, why: str) -> BadRows:
    """`wrong` has the shape of `values`."""

    def cause(row: int) -> str:
        at = tuple(np.argwhere(wrong[row])[0])
        return f"the score {layout.cell_name(at)} is {values[row][at]:.6g}, {why}"

    return BadRows(code, any_in_row(wrong), cause)


def bad_slots(layout: Layout, code: str, wrong: Mask, why: Callable[[Sizes], str]) -> BadRows:
    """`wrong` is (rows,) or (rows, slots), and `why` is given a place in it."""

    def cause(row: int) -> str:
        if wrong.ndim == 1:
            return f"the scores {why((row,))}"
        slot = int(wrong[row].argmax())
        return f"the scores {layout.slot_name(slot)} {why((row, slot))}"

    return BadRows(code, any_in_row(wrong), cause)
