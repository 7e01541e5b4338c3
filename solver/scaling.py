"""Real costs as integers: rounded for the solvers that know no others, and exact for telling close totals apart."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints
from decispec.solver.kernels.records import HUGE

ONE = 1 << 1074  # every float is a whole number of 2^-1074
NEVER = ONE << 1200  # stands for infinity: dearer than any sum of floats
_LARGEST = (1 << 1024) - (1 << 971)


class Scaled(NamedTuple):
    """Each cost is exactly `whole * 2^unit + rest`."""

    whole: Ints
    rest: Floats
    unit: int


def scaled(costs: Floats, unit: int) -> Scaled:
    """The caller must account for `rest`: beside a huge cost, it is all there is of the small ones."""
    units = np.ldexp(costs, -unit)
    whole = np.rint(units)
    return Scaled(whole.astype(np.int64), np.where(whole == 0, costs, np.ldexp(units - whole, unit)), unit)


def magnitude(costs: Floats) -> int:
    """The least power of two above the summed sizes, which need not fit in a float."""
    sizes = np.abs(costs)
    top = math.frexp(sizes.max(initial=0))[1]
    return top + math.frexp(np.ldexp(sizes, -top).sum())[1]


def typical_size(costs: Floats, quantile: float) -> float:
    """The size of cost whose small differences must still tell. Masks have no say, however many they are."""
    sizes = np.abs(costs)
    sizes = np.sort(sizes[(sizes > 0) & (sizes < HUGE)])
    return min(1.0, float(sizes[int(len(sizes) * quantile)])) if len(sizes) else 1.0


def quarter_gaps(costs: Floats, base: Floats) -> Array:
    """(costs - base) / 4, which cannot overflow, with no digit lost (the two-sum of Knuth, 1969).

    The real part is the rounded gap and the imaginary part its error, so numpy's order of complex numbers is the
    order of the gaps. `base` is finite.
    """
    a, b = costs / 4, base / -4
    gaps: Array = (rounded := a + b).astype(complex)
    with np.errstate(invalid="ignore"):
        from_b = rounded - a
        gaps.imag = np.where(np.isinf(rounded), 0, (a - (rounded - from_b)) + (b - from_b))
    return gaps


def exactly(cost: float) -> int:
    """In units of 1 / ONE."""
    if cost == math.inf:
        return NEVER
    numerator, denominator = cost.as_integer_ratio()
    return numerator << (1075 - denominator.bit_length())


def all_exactly(costs: Floats) -> Array:
    """Python integers, in the same shape."""
    return np.array([exactly(cost) for cost in costs.ravel().tolist()], object).reshape(costs.shape)


def exact_sum(costs: Iterable[float]) -> int:
    return sum(map(exactly, costs))


def nearest_float(exact: int) -> float:
    if abs(exact) > _LARGEST * ONE:
        return math.inf if exact > 0 else -math.inf
    return exact / ONE
