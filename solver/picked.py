"""Decisions that were made in some pieces, and are read in others."""

from __future__ import annotations

import numpy as np

from decispec.solver.answer import Answer, Status
from decispec.solver.arrays import Ints, Shape
from decispec.solver.rows import Block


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
