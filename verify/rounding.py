"""How coarsely scores were rounded before they were saved, as far as their digits tell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats

_DECIMALS = (2, 3, 4)
_BITS = (8, 11)  # in the significands of bfloat16 and float16
_FLOAT32 = 2.0**-23  # a decimal may have been stored as one


class Rounding(NamedTuple):
    """The most that rounding can have moved a number: by so much, and by such a part of itself."""

    absolute: float = 0.0
    relative: float = 0.0

    def slack(self, values: Floats) -> Floats:
        return self.absolute + self.relative * np.abs(values)


def rounding_of(arrays: Sequence[Floats]) -> Rounding:
    """The coarsest of the usual formats that holds every number. None of them gives no slack."""
    for decimals in _DECIMALS:
        if all(np.allclose(a, a.round(decimals), rtol=_FLOAT32, atol=0) for a in arrays):
            return Rounding(absolute=0.5 * 10.0**-decimals)
    for bits in _BITS:
        significands = (np.ldexp(np.frexp(a)[0], bits) for a in arrays)
        if all(np.array_equal(each, each.round()) for each in significands):
            return Rounding(relative=2.0**-bits)
    return Rounding()
