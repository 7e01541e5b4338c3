"""Array types, by what they hold. Shapes are given where an array is declared."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

from decispec.solver.kernels.arrays import Floats, Ints, Mask

__all__ = ["Array", "Floats", "Ints", "Mask", "Shape"]

Array: TypeAlias = NDArray[Any]  # of whatever the user passed or is handed
Shape: TypeAlias = tuple[int, int]  # (slots, options)
