"""Names for array types."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

# The aliases say what an array holds. They are loose on purpose: kernels take several widths.
Array = NDArray[Any]
Floats = Array
Ints = Array
Mask = Array
Shape = tuple[int, int]  # slots, options
