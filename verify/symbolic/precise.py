"""Evaluating an expression with mpmath: to many digits, or as an interval that is sure to hold its value."""

from __future__ import annotations

from collections.abc import Mapping

import mpmath
import sympy

from decispec.verify.symbolic.powers import Exponent, unwrap_coefficients
from decispec.verify.symbolic.symbols import Expr

_BITS = (128, 1024, 8192)


def evaluate(
    expr: Expr, context: mpmath.MPContext | mpmath.MPIntervalContext, values: Mapping[Expr, mpmath.mpf]
) -> mpmath.mpf:
    """The value in the context's arithmetic. Raises ArithmeticError or ValueError where there is none."""
    if expr in values:
        return values[expr]
    if isinstance(expr, Exponent):
        expr = expr.value
    if expr.is_Rational:
        return context.mpf(expr.p) / expr.q
    if expr is sympy.E:
        return context.exp(1)
    if expr in (sympy.oo, -sympy.oo):
        return context.mpf(float(expr))
    arguments = [evaluate(argument, context, values) for argument in expr.args]
    if expr.is_Add:
        return context.fsum(arguments)
    if expr.is_Mul:
        return context.fprod(arguments)
    if expr.is_Pow:
        return arguments[0] ** arguments[1]
    functions = {sympy.log: context.ln, sympy.exp: context.exp, sympy.Abs: abs, sympy.sign: lambda x: x / abs(x)}
    if expr.func not in functions:
        raise ValueError(f"{expr} is not a real number")
    return functions[expr.func](*arguments)


def sign_of_number(number: Expr) -> int | None:
    """1, -1 or 0, for certain; else None. Intervals (Moore, 1966) show a sign, and only algebra shows a zero."""
    number = unwrap_coefficients(number)
    if number.is_Rational:
        return int(sympy.sign(number))
    context = mpmath.MPIntervalContext()
    for bits in _BITS:
        context.prec = bits
        try:
            interval = evaluate(number, context, {})
        except (ArithmeticError, ValueError):
            continue
        # To clear 0 by its own width leaves room for a last digit of exp or log that mpmath rounded the wrong way.
        if isinstance(interval, context.mpf) and abs(interval).a > interval.delta:
            return 1 if interval.a > 0 else -1
    return 0 if sympy.expand(sympy.expand_log(number, factor=True)) == 0 else None
