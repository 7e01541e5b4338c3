"""Formulas as text and as LaTeX. A user's name is never read as a constant, a Greek letter or markup."""

from __future__ import annotations

import math

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from decispec.verify.formulas.latex import as_text
from decispec.verify.formulas.records import Printed
from decispec.verify.symbolic.symbols import Expr

_DIGITS = 6


class _Text(StrPrinter):  # type: ignore[misc]
    """In the words of a spec's own conditions."""

    def _print_And(self, expr: Expr) -> str:
        return " and ".join(self.parenthesize(each, sympy.printing.precedence.precedence(expr)) for each in expr.args)

    def _print_Or(self, expr: Expr) -> str:
        return " or ".join(map(self._print, expr.args))

    def _print_BooleanTrue(self, expr: Expr) -> str:
        return "always"

    def _print_BooleanFalse(self, expr: Expr) -> str:
        return "never"

    def _print_Exp1(self, expr: Expr) -> str:
        return "exp(1)"

    def _print_Float(self, expr: Expr) -> str:
        return f"{float(expr):.15g}"


class _Decimal(_Text):
    """With fewer digits."""

    def _print_Float(self, expr: Expr) -> str:
        return f"{float(expr):.{_DIGITS}g}"


class _Latex(LatexPrinter):  # type: ignore[misc]
    """Every name is upright text."""

    def _print_Symbol(self, expr: Expr, style: str = "plain") -> str:
        return as_text(expr.name)

    def _hprint_Function(self, name: str) -> str:
        return as_text(name)

    def _print_BooleanTrue(self, expr: Expr) -> str:
        return as_text("always")

    def _print_BooleanFalse(self, expr: Expr) -> str:
        return as_text("never")


def printed(expr: Expr) -> Printed:
    text = _Text().doprint(expr)
    fractions = {number: sympy.Float(number) for number in expr.atoms(sympy.Rational) if not number.is_Integer}
    value = float(expr) if expr.is_number and expr.is_real else math.inf
    return {
        "text": text,
        "decimal": _Decimal().doprint(expr.xreplace(fractions)) if fractions or expr.has(sympy.Float) else text,
        "latex": _Latex({"mul_symbol": "dot", "ln_notation": True}).doprint(expr),
        "value": value if math.isfinite(value) else None,
    }
