"""Exact powers that sympy does not multiply out.

Given 12 ** (13333333333 / 10**10), sympy sets out to write a number of billions of digits under a root, and it factors
p ** (469 / 200) as a polynomial of degree 469. So such an exponent is wrapped, and is then a constant like pi.
"""

from __future__ import annotations

from collections.abc import Mapping

import sympy

from decispec.verify.symbolic.symbols import Expr

_MAX_ROOT = 12
_MAX_BITS = 4000  # of a power that is multiplied out


class Exponent(sympy.AtomicExpr):  # type: ignore[misc]  # sympy has no types
    """A positive fraction that sympy can evaluate to any precision, but cannot take apart."""

    is_number = True
    is_positive = True
    is_commutative = True

    def __new__(cls, value: Expr) -> Exponent:
        exponent: Exponent = super().__new__(cls)
        exponent.value = value
        return exponent

    def __getnewargs__(self) -> tuple[Expr]:
        return (self.value,)

    def _hashable_content(self) -> tuple[Expr]:
        return (self.value,)

    def _eval_evalf(self, bits: int) -> Expr:
        return self.value._eval_evalf(bits)

    def _sympystr(self, printer: object) -> str:
        return str(self.value) if self.value.is_Integer else f"({self.value})"

    def _latex(self, printer: object) -> str:
        return str(sympy.latex(self.value))


def power(base: Expr, exponent: Expr) -> Expr:
    """`base ** exponent`, with the exponent wrapped where sympy would choke on it."""
    exponent = unwrap_coefficients(exponent)
    if exponent.is_Rational:
        is_long = base.is_Rational and base > 0 and max(base.p, base.q).bit_length() * abs(exponent.p) > _MAX_BITS
        if exponent.q > _MAX_ROOT or (is_long and abs(exponent) != 1):
            exponent = sympy.sign(exponent) * Exponent(abs(exponent))
    return base**exponent


def substitute(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Put all values in at once. `subs` takes them in turn, and so makes 0 of a / b at a = b = 0."""
    if expr in values:
        return sympy.S(values[expr])
    if not expr.args:
        return expr
    arguments = [substitute(argument, values) for argument in expr.args]
    if arguments == list(expr.args):
        return expr
    return power(*arguments) if expr.is_Pow else expr.func(*arguments)


def unwrap_coefficients(expr: Expr) -> Expr:
    """Plain fractions wherever they are no exponents, so that those that cancel do."""
    if isinstance(expr, Exponent):
        return expr.value
    if not expr.has(Exponent):
        return expr
    if expr.is_Pow:
        return unwrap_coefficients(expr.base) ** expr.exp
    return expr.func(*map(unwrap_coefficients, expr.args))
