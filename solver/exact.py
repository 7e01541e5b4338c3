"""Floats and fractions as Python's own integers, which never round."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from decispec.solver.arrays import Floats

Whole: TypeAlias = NDArray[np.object_]  # of int

EPSILON = float(np.finfo(float).eps)


def in_proportion(numbers: Sequence[Fraction]) -> Whole:
    """The numbers, each times the same positive factor."""
    factor = math.lcm(*(number.denominator for number in numbers))
    return np.array([number.numerator * (factor // number.denominator) for number in numbers], object)


def whole(numbers: Floats) -> tuple[Whole, Fraction]:
    """Integers of the same shape, and the power of two that turns them back into these finite numbers."""
    shares, powers = np.frexp(numbers)
    digits = np.ldexp(shares, 53).astype(np.int64)
    spare = np.maximum(np.frexp(digits & -digits)[1] - 1, 0)  # the zeros at the end, which would only cost time
    powers = powers + spare - 53
    least = int(powers[digits != 0].min(initial=0))
    shifts = np.maximum(powers - least, 0)
    return (digits >> spare).astype(object) << shifts.astype(object), Fraction(2) ** least


def shares_of(numbers: Whole) -> Floats:
    """Numbers that are not negative, rounded to a distribution."""
    return np.asarray(numbers / numbers.sum(), float)
