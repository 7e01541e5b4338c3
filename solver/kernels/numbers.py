"""Steps on single numbers that the compiler can turn into vector instructions."""

from __future__ import annotations

import math

import numpy as np

from decispec.solver.kernels.arrays import Floats
from decispec.solver.kernels.jit import inline, kernel

_UNDERFLOWS = 700.0  # exp(-cost) counts as 0 from this cost on
_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 2.0**52 + 2.0**51 + 1023  # adding it rounds to a whole k, and leaves k + 1023 in the low bits
_TAYLOR = tuple(1 / math.factorial(n) for n in range(14))


@inline
def exp_minus(cost: float) -> float:
    """exp(-cost) for cost > -700, to an ulp or two. Unlike a call to libm, it can be vectorised.

    It is 2^k exp(r) for a small r (Cody and Waite, 1980), with the series of exp(r) summed in pairs (Estrin, 1960).
    """
    x = -np.float64(cost if cost < _UNDERFLOWS else _UNDERFLOWS)
    rounded = x * _LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    c = _TAYLOR
    from_0 = (c[3] * r + c[2]) * r2 + (r + 1.0)
    from_4 = (c[7] * r + c[6]) * r2 + (c[5] * r + c[4])
    from_8 = (c[11] * r + c[10]) * r2 + (c[9] * r + c[8])
    from_12 = c[13] * r + c[12]
    series = ((from_12 * r4 + from_8) * r4 + from_4) * r4 + from_0
    two_to_the_k = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return series * two_to_the_k if cost < _UNDERFLOWS else 0.0


@inline
def lesser(a: float, b: float) -> float:
    """Unlike `min`, this becomes one vector instruction."""
    return a if a < b else b


@kernel
def greatest(values: Floats) -> float:
    """Of a vector with no NaN. It compares their bits, since a maximum of floats is not vectorised."""
    top = np.int64(-(2**63))
    for i in range(len(values)):
        bits = np.float64(values[i]).view(np.int64)
        top = max(top, bits ^ ((bits >> 63) & (2**63 - 1)))
    return float(np.int64(top ^ ((top >> 63) & (2**63 - 1))).view(np.float64))
