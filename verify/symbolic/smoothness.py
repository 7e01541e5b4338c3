"""Where a formula may have a kink, a pole or no real value: only where a logarithm, root or divisor meets 0."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sympy

from decispec.verify.symbolic.signs import sign
from decispec.verify.symbolic.symbols import Expr


class Singularity(NamedTuple):
    """A part of a formula that is analytic while its argument keeps clear of 0."""

    argument: Expr
    signs: tuple[int, ...]  # those that the argument may have
    order: Expr  # if this is positive, the part is still continuous where its argument is 0


def singularities(expr: Expr) -> Iterator[Singularity]:
    """The innermost first."""
    for part in sympy.postorder_traversal(expr):
        if part.is_Pow and not part.exp.is_Integer:
            yield Singularity(part.base, (1,), part.exp)
        elif part.is_Pow and part.exp < 0:
            yield Singularity(part.base, (1, -1), part.exp)
        elif part.func is sympy.log:
            yield Singularity(part.args[0], (1,), 0)
        elif part.func is sympy.Abs:  # what sympy makes of the root of a square
            yield Singularity(part.args[0], (1, -1), 1)
        elif part.func is sympy.sign:
            yield Singularity(part.args[0], (1, -1), 0)
        elif not (part.is_Add or part.is_Mul or part.is_Pow or part.func is sympy.exp or _is_real_atom(part)):
            yield Singularity(part, (), 0)  # nothing is known of it


def _is_real_atom(part: Expr) -> bool:
    return bool(part.is_Atom and part.is_real)


def is_smooth(expr: Expr, ranges: Mapping[Expr, Expr]) -> bool:
    """Whether it is shown to be real and analytic on the ranges, or at a point."""
    return all(sign(each.argument, ranges, strict=True) in each.signs for each in singularities(expr))


def is_continuous_at(expr: Expr, point: Mapping[Expr, Expr]) -> bool:
    """Whether its value at the point is shown to be its limit there. That of 0**0 is not."""
    for each in singularities(expr):
        found = sign(each.argument, point, strict=True)
        is_root_of_0 = found == 0 and sign(each.order, point, strict=True) == 1
        if found not in each.signs and not is_root_of_0:
            return False
    return True
