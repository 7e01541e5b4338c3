"""Names for array types."""

from __future__ import annotations

from typing import Any, TypeAlias

from numpy.typing import NDArray

# The aliases say what an array holds. Any is among them since numpy's stubs give Any for most arithmetic.
Array: TypeAlias = NDArray[Any] | Any
Floats: TypeAlias = Array
Ints: TypeAlias = Array
Mask: TypeAlias = Array
Shape = tuple[int, int]  # slots, options
