"""An entropy as sympy objects: an outer function of sums, each of a function of one class's probability."""

from __future__ import annotations

import ast
import operator
from dataclasses import dataclass
from typing import Any

import sympy

from decispec.verify.symbolic.catalogue import Definition, parse

Expr = Any
P = sympy.Symbol("p", positive=True)
K = sympy.Symbol("K", positive=True, integer=True)
ALPHA = sympy.Symbol("alpha", positive=True)
EXCESS = sympy.Symbol("excess", positive=True)  # alpha - 1, since sympy cannot assume alpha > 1

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


@dataclass(frozen=True)
class Term:
    """`symbol` stands for the sum of `f(p)` over the classes. The ends are limits at p = 0 and p = 1."""

    symbol: Expr
    f: Expr
    ends: tuple[Expr, Expr]
    slopes: tuple[Expr, Expr]


@dataclass(frozen=True)
class Entropy:
    outer: Expr
    terms: tuple[Term, ...]

    def uniform(self, support: Expr, classes: Expr) -> Expr:
        """The entropy of a forecast that is uniform on `support` of the classes."""
        sums = {
            term.symbol: support * (term.ends[1] if support == 1 else term.f.subs(P, 1 / sympy.S(support)))
            + (classes - support) * term.ends[0]
            for term in self.terms
        }
        return self.outer.subs(sums)

    def at(self, forecast: list[Expr]) -> Expr:
        def value(term: Term, p: Expr) -> Expr:
            return term.ends[int(p)] if p in (0, 1) else term.f.subs(P, p)

        return self.outer.subs({term.symbol: sum(value(term, p) for p in forecast) for term in self.terms})


def limit_at(f: Expr, end: int) -> Expr:
    f = f.subs(ALPHA, 1 + EXCESS)
    value = f.subs(P, end)
    if not value.is_finite:
        value = sympy.limit(f, P, end, "-" if end else "+")
    return value.subs(EXCESS, ALPHA - 1)


def entropy_of(definition: Definition) -> Entropy:
    sums: dict[Expr, Expr] = {}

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
                return factor * (1 if f == P else sums.setdefault(f, sympy.Symbol(f"s{len(sums)}", real=True)))
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                return {"log": sympy.log, "exp": sympy.exp, "sqrt": sympy.sqrt}[name](build(argument))
        return sympy.Rational(repr(ast.literal_eval(node)))

    outer = sympy.S(build(parse(definition.entropy)))
    terms = tuple(
        Term(symbol, f, (limit_at(f, 0), limit_at(f, 1)), (limit_at(f.diff(P), 0), limit_at(f.diff(P), 1)))
        for f, symbol in sums.items()
        if outer.has(symbol)
    )
    return Entropy(outer, terms)


def tidy(expr: Expr) -> Expr:
    """The shortest of a few equal forms."""
    expr = sympy.powsimp(sympy.expand_power_base(sympy.expand_log(sympy.S(expr))))
    forms = [
        sympy.powdenest(expr),
        sympy.factor(expr) if expr.is_rational_function() else expr,
        sympy.simplify(expr),
    ]
    return min(forms, key=sympy.count_ops)
