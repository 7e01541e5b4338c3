"""The number that a float stands for."""

from __future__ import annotations

from fractions import Fraction

_PLAIN_DENOMINATOR = 1000
_LARGEST_PLAIN = 1e9  # beyond it, many fractions round to one float


def meant(number: float, digits: int | None = None) -> Fraction:
    """A plain fraction such as 1/3, if it is the float nearest to one; else its decimal, to at most so many digits."""
    plain = Fraction(number).limit_denominator(_PLAIN_DENOMINATOR)
    if float(plain) == number and abs(number) < _LARGEST_PLAIN:
        return plain
    return Fraction(str(number) if digits is None else f"{number:.{digits}g}")
