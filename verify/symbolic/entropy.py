"""An entropy as sympy objects: an outer function of sums, each of a function of one class's probability."""

from __future__ import annotations

import ast
import operator
from dataclasses import dataclass
from fractions import Fraction

import sympy

from decispec.verify.symbolic.catalogue import Definition, parse
from decispec.verify.symbolic.powers import Exponent, power, substitute
from decispec.verify.symbolic.smoothness import is_continuous_at
from decispec.verify.symbolic.symbols import ALPHA, EXCESS, Expr, P

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: power,
}
_FUNCTIONS = {"log": sympy.log, "exp": sympy.exp, "sqrt": sympy.sqrt}


@dataclass(frozen=True)
class Term:
    """`symbol` stands for the sum of `f(p)` over the classes."""

    symbol: Expr
    f: Expr
    ends: tuple[Expr, Expr]  # the limits of f at p = 0 and p = 1
    slopes: tuple[Expr, Expr]  # those of its derivative

    def at(self, p: Expr) -> Expr:
        return self.ends[int(p)] if p in (0, 1) else substitute(self.f, {P: p})


@dataclass(frozen=True)
class Entropy:
    """H(p), the expected score of an honest forecast. `outer` is written in the symbols of the terms."""

    outer: Expr
    terms: tuple[Term, ...]

    def uniform(self, support: Expr, classes: Expr) -> Expr:
        """The entropy of a forecast that is uniform on `support` of the classes."""
        share = 1 / sympy.S(support)
        sums = {term.symbol: support * term.at(share) + (classes - support) * term.at(0) for term in self.terms}
        return substitute(self.outer, sums)

    def sums_at(self, forecast: list[Expr]) -> dict[Expr, Expr]:
        return {term.symbol: sum(map(term.at, forecast)) for term in self.terms}

    def at(self, forecast: list[Expr]) -> Expr:
        return substitute(self.outer, self.sums_at(forecast))


def limit_at(f: Expr, end: int) -> Expr:
    """The limit as p nears 0 or 1 from between them."""
    f = sympy.powsimp(substitute(f, {ALPHA: 1 + EXCESS}))
    if is_continuous_at(f, {P: end}):
        value = substitute(f, {P: end})
    else:  # a limit turns on which exponents cancel, so it must see them
        plain = f.xreplace({exponent: exponent.value for exponent in f.atoms(Exponent)})
        value = sympy.limit(plain, P, end, "-" if end else "+")
    return substitute(value, {EXCESS: ALPHA - 1})


def entropy_of(definition: Definition) -> Entropy:
    """Built node by node, so that the text never reaches sympy's parser."""
    sums: dict[Expr, Expr] = {}  # the symbol for each f

    def build(node: ast.expr) -> Expr:
        match node:
            case ast.Name(id="p"):
                return P
            case ast.Name():
                return ALPHA if definition.alpha is None else sympy.Rational(definition.alpha)
            case ast.UnaryOp(op=op, operand=operand):
                return -build(operand) if isinstance(op, ast.USub) else build(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](build(left), build(right))
            case ast.Call(func=ast.Name(id="sum"), args=[argument]):
                factor, f = build(argument).as_independent(P, as_Add=False)
                if f == P:  # probabilities sum to 1
                    return factor
                return factor * sums.setdefault(f, sympy.Symbol(f"s{len(sums)}", real=True))
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                return _FUNCTIONS[name](build(argument))
        return _literal(node, definition.entropy.strip())

    outer = sympy.S(build(parse(definition.entropy)))
    return Entropy(outer, tuple(_term(symbol, f) for f, symbol in sums.items() if outer.has(symbol)))


def _literal(node: ast.expr, text: str) -> Expr:
    """The decimal that the user wrote, which may have more digits than a float holds."""
    value = ast.literal_eval(node)
    is_decimal = isinstance(value, float) and value != 0
    return sympy.Rational(Fraction(str(ast.get_source_segment(text, node))) if is_decimal else int(value))


def _term(symbol: Expr, f: Expr) -> Term:
    slope = f.diff(P)
    return Term(symbol, f, (limit_at(f, 0), limit_at(f, 1)), (limit_at(slope, 0), limit_at(slope, 1)))


def tidy(expr: Expr) -> Expr:
    """The shortest of a few equal forms."""
    expr = sympy.expand_log(sympy.S(expr))
    expr = sympy.powsimp(sympy.expand_power_base(expr))
    forms = [
        sympy.powdenest(expr),
        sympy.factor(expr) if expr.free_symbols and expr.is_rational_function() else expr,
        sympy.simplify(expr),
    ]
    allowed = {sympy.log, sympy.exp, *_functions_in(expr)}  # `simplify` may bring in others, such as Piecewise
    return min((form for form in forms if _functions_in(form) <= allowed), key=sympy.count_ops, default=expr)


def _functions_in(expr: Expr) -> set[Expr]:
    return {call.func for call in expr.atoms(sympy.Function)}
