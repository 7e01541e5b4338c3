"""The time that each row of a block has left."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.kernels.waiting import now


class Clock:
    """Rows that are worked on together share the time that it takes. One may be named many times, for more shares."""

    def __init__(self, rows: int, seconds: float | None) -> None:
        self._left = np.full(rows, np.inf if seconds is None else seconds, float)
        self._is_limited = seconds is not None
        self._since = [now()]  # shared with its slices

    def __getitem__(self, rows: slice) -> Clock:
        """The same clock, with these rows numbered from 0."""
        part = copy(self)
        part._left = self._left[rows]
        return part

    def charge(self, rows: Ints) -> Floats:
        """All the time since the last charge goes to these rows. Returns what each has left."""
        if self._is_limited and len(rows):
            moment = now()
            np.subtract.at(self._left, rows, (moment - self._since[0]) / len(rows))
            self._since[0] = moment
        return self._left[rows]

    def shared_deadline(self, rows: Ints) -> float:
        """For work that serves all these rows."""
        self.charge(rows)
        return now() + float(np.maximum(self._left[np.unique(rows)], 0).sum())

    @contextmanager
    def alone(self, row: int) -> Iterator[float]:
        """Gives the deadline for work on one row, and charges it. Threads may each hold another row."""
        started = now()
        yield started + self._left[row]
        self._since[0] = now()
        self._left[row] -= self._since[0] - started
