"""Counting work, so that a verdict is the same on any machine and under any load."""

from __future__ import annotations

from decispec.solver.outputs.base import UndecidedError


class Steps:
    """What is left of a budget. Steps are counted from the sizes of things, and never from a clock."""

    def __init__(self, steps: float) -> None:
        self._left = steps

    @property
    def is_spent(self) -> bool:
        return self._left < 0

    def count(self, steps: float) -> None:
        """For work that is done already."""
        self._left -= steps

    def spend(self, steps: float) -> None:
        """For work that is about to be done. Raises UndecidedError if it cannot be paid for."""
        self.count(steps)
        if self.is_spent:
            raise UndecidedError
