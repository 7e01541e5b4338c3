"""The time that each row of a block has left."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from decispec.solver.arrays import Floats, Ints


class Clock:
    """Rows that are worked on together share the time that it takes. One may be named many times, for more shares."""

    def __init__(self, rows: int, seconds: float | None) -> None:
        self._left = np.full(rows, np.inf if seconds is None else seconds, float)
        self._is_limited = seconds is not None
        self._since = time.monotonic()

    def charge(self, rows: Ints) -> Floats:
        """All the time since the last charge goes to these rows. Returns what each has left."""
        if self._is_limited and len(rows):
            now = time.monotonic()
            np.subtract.at(self._left, rows, (now - self._since) / len(rows))
            self._since = now
        return self._left[rows]

    def shared_deadline(self, rows: Ints) -> float:
        """For work that serves all these rows."""
        self.charge(rows)
        return time.monotonic() + float(np.maximum(self._left[np.unique(rows)], 0).sum())

    @contextmanager
    def alone(self, row: int) -> Iterator[float]:
        """Gives the deadline for work on one row, and charges it. Threads may each hold another row."""
        started = time.monotonic()
        yield started + self._left[row]
        self._since = time.monotonic()
        self._left[row] -= self._since - started
