"""The highest and the lowest loss that a sample of this size could well have held, in fixed memory."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats

_OCTAVES = 128  # of sizes, around 1; those beyond share the outermost
_DISTRUST = 4  # an outcome counts as if it were this many times likelier than the scores say


class Extremes:
    """For each column, the outcomes above and below what their rows were expected to cost, by their size."""

    def __init__(self, columns: int) -> None:
        self._mass = np.zeros((2, columns, _OCTAVES))  # the sum of chance times size; above, then below
        self._largest = np.zeros((2, columns, _OCTAVES))
        self._seen = np.zeros((2, columns))  # the largest size that really happened
        self._ends = np.full((2, columns), -np.inf)  # the highest outcome, and the lowest negated

    def add(self, outcomes: Floats, chances: Floats, expected: Floats) -> None:
        """`outcomes` is (rows, 1 + others, columns), the real one first. `chances` is (rows, others)."""
        deviations = outcomes - expected[:, None]
        for side, sign in enumerate((1, -1)):
            sizes = sign * deviations
            self._ends[side] = np.maximum(self._ends[side], (sign * outcomes).max((0, 1)))
            self._seen[side] = np.maximum(self._seen[side], sizes[:, 0].max(0))
            # An octave that is wholly below what was seen cannot change `reach`.
            rows, others, columns = np.nonzero(sizes[:, 1:] > self._seen[side] / 2)
            size = sizes[rows, others + 1, columns]
            cells = columns * _OCTAVES + np.clip(np.frexp(size)[1] + _OCTAVES // 2, 0, _OCTAVES - 1)
            np.add.at(self._mass[side].reshape(-1), cells, size * chances[rows, others])
            np.maximum.at(self._largest[side].reshape(-1), cells, size)

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest outcome in any column, however unlikely."""
        return float(-self._ends[1].max()), float(self._ends[0].max())

    def reach(self, expected: Floats) -> tuple[Floats, Floats]:
        """The low and the high outcome of each column, from its mean expected loss.

        A size counts in full if about one outcome so large was to be expected. One that is rarer counts only for what
        such outcomes are expected to add up to, so a cost that the scores all but rule out widens nothing.
        """
        mass_from = self._mass[..., ::-1].cumsum(-1)[..., ::-1]
        above, below = np.maximum(np.minimum(self._largest, _DISTRUST * mass_from).max(-1), self._seen)
        return np.maximum(expected - below, -self._ends[1]), np.minimum(expected + above, self._ends[0])
