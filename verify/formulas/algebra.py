"""A table's cells as sympy expressions, and their pieces between the kinks of `min` and `max`."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import islice
from typing import NamedTuple

import sympy

from decispec.verify.formulas.domain import Domain
from decispec.verify.rationals import meant
from decispec.verify.symbolic.symbols import Expr

MOST_PIECES = 32
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_KINKS = {name: sympy.Function(name) for name in ("min", "max")}  # sympy's own would try to order their arguments


def exact(number: float) -> Expr:
    return sympy.Rational(meant(number))


def expression_of(cell: float | str, values: Mapping[str, float]) -> Expr:
    """Built node by node, so that a name such as `E` or `I` is only a name. Names that have no value stay symbols."""

    def build(node: ast.expr) -> Expr:
        match node:
            case ast.Name(id=name):
                return exact(values[name]) if name in values else sympy.Symbol(name)
            case ast.UnaryOp(op=op, operand=operand):
                return -build(operand) if isinstance(op, ast.USub) else build(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](build(left), build(right))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return reduce(_KINKS[name], map(build, arguments))
        return exact(ast.literal_eval(node))

    if not isinstance(cell, str):
        return exact(cell)
    expr = build(ast.parse(cell.strip(), mode="eval").body)
    if expr.has(sympy.zoo, sympy.nan):
        sys.exit(f"{cell!r} divides by 0")
    return expr


class Case(NamedTuple):
    """Some expressions with no kink left, where each of the conditions is at least 0."""

    conditions: tuple[Expr, ...]
    domain: Domain  # which knows them
    values: Expr  # a matrix


def cases_of(values: Expr, domain: Domain) -> list[Case]:
    """They cover the domain, and agree where they meet."""
    cases = list(islice(_split(Case((), domain, values)), MOST_PIECES + 1))
    if len(cases) > MOST_PIECES:
        sys.exit(f"`min` and `max` cut the costs into more than {MOST_PIECES} pieces")
    return cases


def _split(case: Case) -> Iterator[Case]:
    if case.values.has(sympy.zoo, sympy.nan):
        sys.exit("a cost divides by 0 on one side of a `min` or `max`; rule that out with a range under `inputs`")
    kinks = (node for cell in case.values for node in sympy.postorder_traversal(cell) if node.func in _KINKS.values())
    if (kink := next(kinks, None)) is None:  # the first has no other inside it
        yield case
        return
    first, second = kink.args
    lead = second - first if kink.func is _KINKS["min"] else first - second  # at least 0 where the first is taken
    signs = case.domain.signs(lead)
    if not {-1, 1} <= signs:
        yield from _split(case._replace(values=case.values.xreplace({kink: second if -1 in signs else first})))
        return
    for taken, condition in ((first, lead), (second, -lead)):
        domain = case.domain.given(condition, is_strict=False)
        yield from _split(Case((*case.conditions, condition), domain, case.values.xreplace({kink: taken})))


def shortest(expr: Expr) -> Expr:
    """Of a ratio of polynomials: in factors, or as a sum."""
    if expr.is_number:
        return expr
    factored = sympy.factor(expr)
    numerator, denominator = factored.as_numer_denom()
    terms = sympy.Add(*(term / denominator for term in sympy.Add.make_args(sympy.expand(numerator))))
    return min(terms, factored, key=sympy.count_ops)
