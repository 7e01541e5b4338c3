"""A budget of work for CP-SAT that does not depend on the clock, so that a verdict is the same under any load."""

from __future__ import annotations

_PER_SOLVE = 1e-3
_PER_ELEMENT = 1e-5  # a variable or a constraint


class Work:
    """Counted in CP-SAT's deterministic seconds, which are meant to be near those of an idle machine."""

    def __init__(self, left: float) -> None:
        self.left = left

    @property
    def is_spent(self) -> bool:
        return self.left <= 0

    def charge(self, searched: float, model_size: int) -> None:
        """CP-SAT counts its search. Building and loading the model is charged by its size."""
        self.left -= searched + _PER_SOLVE + _PER_ELEMENT * model_size
