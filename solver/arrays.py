"""Array types, by what they hold. Shapes are given where an array is declared."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decispec.solver.kernels.arrays import Floats, Ints, Mask

__all__ = ["Array", "Floats", "Grid", "Ints", "Mask", "Shape", "as_run", "at_picks"]

Array: TypeAlias = NDArray[Any]  # of whatever the user passed or is handed
Shape: TypeAlias = tuple[int, int]  # (slots, options)


def at_picks(table: Floats, picks: Ints) -> Floats:
    """From (rows, options) and (rows,): each row's cell."""
    return np.asarray(table.reshape(-1).take(np.arange(len(picks)) * table.shape[1] + picks))


def as_run(rows: Ints) -> slice | None:
    """The same rows as a slice, which needs no copy, if each follows the last."""
    is_run = len(rows) > 0 and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if is_run else None


class Grid(tuple[int, int]):
    """A shape whose slots stand in lines of `width`, which the number of slots does not tell."""

    width: int

    @staticmethod
    def of(lines: int, width: int, options: int) -> Grid:
        grid = Grid((lines * width, options))
        grid.width = width
        return grid

    @property
    def lines(self) -> int:
        return self[0] // self.width

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.width == getattr(other, "width", None)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((*self, self.width))
