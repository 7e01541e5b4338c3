"""Proving the sign of an expression over a range, in exact arithmetic.

A range is written in variables that run over the positive numbers. sympy only rewrites the expression: its own
`is_positive` consults floats, so the sign is read off here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import sympy

from decispec.verify.symbolic.powers import substitute, unwrap_coefficients
from decispec.verify.symbolic.precise import sign_of_number
from decispec.verify.symbolic.symbols import ALPHA, EXCESS, Expr, P

T = sympy.Symbol("t", positive=True)
UNIT = 1 / (1 + T)  # runs over (0, 1)
INSIDE = {P: UNIT}


def sign(expr: Expr, ranges: Mapping[Expr, Expr] = INSIDE, *, strict: bool = False) -> int | None:
    """1 or -1 if it has that sign on the whole range, 0 if it vanishes, and None if neither was shown.

    Unless `strict`, it may touch 0 at isolated values of T. The answer says nothing of points at which the expression
    is undefined, such as a derivative's kinks: rule those out first.
    """
    for form in _equal_forms(sympy.S(expr), ranges):
        if (found := _read_sign(form, strict)) is not None:
            return found
    return None


def _equal_forms(expr: Expr, ranges: Mapping[Expr, Expr]) -> Iterator[Expr]:
    """The expression over the ranges, in a few forms, the cheapest first."""
    above_one = {ALPHA: 1 + EXCESS}
    expr = unwrap_coefficients(substitute(expr, above_one))
    for rewrite in (sympy.S, sympy.factor, sympy.expand, sympy.simplify):
        moved = substitute(substitute(rewrite(expr), ranges), above_one)
        yield moved
        if moved.is_number:
            return
        over_one_denominator = moved.replace(lambda part: part.is_Add, sympy.together)
        yield sympy.factor(sympy.expand_log(over_one_denominator))


def _read_sign(expr: Expr, strict: bool) -> int | None:
    """From the signs of its parts."""
    if expr.is_number:
        return sign_of_number(expr)
    if expr.is_Symbol:
        return 1 if expr.is_positive else None
    if expr.is_Add:
        return _sign_of_sum(expr, strict)
    if expr.is_Mul:
        return _sign_of_product(expr.args, strict)
    if expr.is_Pow:
        base = _read_sign(expr.base, strict)
        if base == -1 and expr.exp.is_Integer:
            return 1 if expr.exp.is_even else -1
        if base == 1:
            return 1
        return _sign_by_roots(expr, strict)
    if expr.func is sympy.exp:
        return 1
    if expr.func is sympy.log:
        return _read_sign(sympy.together(expr.args[0] - 1), strict)
    return None


def _sign_of_product(factors: Iterable[Expr], strict: bool) -> int | None:
    product = 1
    for factor in factors:
        found = _read_sign(factor, strict)
        if found is None:
            return None
        product *= found
    return product


def _sign_of_sum(total: Expr, strict: bool) -> int | None:
    coefficients: dict[Expr, Expr] = defaultdict(int)
    for summand in total.args:  # e t - 2 t has a sign, though its summands differ
        coefficient, rest = summand.as_independent(*total.free_symbols, as_Add=False)
        coefficients[rest] += coefficient
    sure: set[int] = set()
    unless_zero: set[int] = set()  # of summands that hold a square, which may vanish
    for rest, coefficient in coefficients.items():
        if (found := _sign_of_product([coefficient, rest], strict)) is not None:
            sure.add(found)
        elif (found := _sign_of_product([coefficient, *_without_squares(rest)], strict)) is not None:
            unless_zero.add(found)
        else:
            return _sign_by_roots(total, strict)
    signs = (sure | unless_zero) - {0}
    if not signs:
        return 0
    return signs.pop() if len(signs) == 1 and signs <= sure else _sign_by_roots(total, strict)


def _without_squares(product: Expr) -> list[Expr]:
    factors = sympy.Mul.make_args(product)
    return [factor for factor in factors if not (factor.is_Pow and factor.exp.is_even)]


def _sign_by_roots(expr: Expr, strict: bool) -> int | None:
    """A rational function of one variable, by counting its positive roots and poles (Sturm, 1829)."""
    variable, *others = expr.free_symbols
    if others or not variable.is_positive or not expr.is_rational_function(variable):
        return None
    above, below = (sympy.Poly(part, variable) for part in sympy.fraction(sympy.cancel(expr)))
    if not all(part.domain.is_QQ or part.domain.is_ZZ for part in (above, below)):
        return None
    may_touch = not strict and variable == T
    crossings = [factor for factor, order in above.sqf_list()[1] if order % 2 or not may_touch]
    for polynomial in (below, *crossings):
        roots_at_0 = int(polynomial.eval(0) == 0)
        if polynomial.count_roots(0) > roots_at_0:
            return None
    return int(sympy.sign(above.LC() * below.LC()))
