"""The spec's own arithmetic and conditions, as formulas."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping
from functools import singledispatchmethod
from typing import NamedTuple

from decispec.exporting.expression import (
    FALSE,
    TRUE,
    Expr,
    Op,
    Stage,
    Steps,
    all_of,
    any_of,
    call,
    lift,
    where,
)
from decispec.exporting.spellings import Text
from decispec.spec import conditions
from decispec.spec.arithmetic import chance_of, evaluate, label_in, syntax_tree
from decispec.spec.kinds import UnknownKindError

AMOUNTS = Stage("amounts", "The arithmetic in the spec")
RULES = Stage("rules", "The conditions that forbid actions")
_OPERATORS: dict[type[ast.operator], Op] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_EXTREMES: dict[str, Op] = {"min": "least", "max": "greatest"}
_OPPOSITES: dict[Op, Op] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Number(NamedTuple):
    """A formula, and a bound on its size in a row whose inputs are sound. With no bound, it may not be finite."""

    expr: Expr
    size: float

    @property
    def is_finite(self) -> bool:
        return self.size < math.inf


class Verdict(NamedTuple):
    """As in `spec.conditions`: a condition that hangs on a number which is not finite neither holds nor fails."""

    holds: Expr
    fails: Expr
    is_sure: bool  # it always does one of the two


class Arithmetic:
    """Each operation is done as numpy does it, and in the same order."""

    def __init__(self, steps: Steps, numbers: Mapping[str, Number], texts: Mapping[str, Text]) -> None:
        self._steps, self._numbers, self.texts = steps, numbers, texts
        self._cells: dict[str, Number] = {}

    def cell(self, cell: float | str, name: str) -> Number:
        """The params are in it already. The same text is worked out once."""
        if not isinstance(cell, str):
            return Number(lift(cell), abs(cell))
        if cell not in self._cells:
            tree = syntax_tree(cell)
            assert tree is not None
            self._cells[cell] = self._named(self._number(tree, False), name)
        return self._cells[cell]

    def factor(self, cell: float | str, name: str) -> Expr:
        """A cell that is to be multiplied by a probability or a price."""
        expr = self.cell(cell, name).expr
        return call("flush", expr) if isinstance(cell, str) else expr

    def _named(self, number: Number, name: str = "part") -> Number:
        return number._replace(expr=self._steps.add(AMOUNTS, name, number.expr))

    def _number(self, node: ast.expr, infinity_counts: bool) -> Number:
        """An infinity counts where it can turn into a finite number: in a divisor, a `min` or a `max`."""
        functions = {each.func for each in ast.walk(node) if isinstance(each, ast.Call) and label_in(each) is None}
        if not any(isinstance(each, ast.Name) and each not in functions for each in ast.walk(node)):
            value = float(evaluate(ast.unparse(node), {}))  # an engine would work it out in decimals
            return Number(lift(value), abs(value) if math.isfinite(value) else math.inf)
        expr, size = self._operation(node, infinity_counts)
        return Number(self._steps.shallow(AMOUNTS, expr), math.inf if math.isnan(size) else size)

    def _operation(self, node: ast.expr, infinity_counts: bool) -> Number:
        if (label := label_in(node)) is not None:
            return self._numbers[chance_of(label)]
        match node:
            case ast.Name(id=name):
                return self._numbers[name]
            case ast.UnaryOp(op=op, operand=operand):
                inner = self._number(operand, infinity_counts)
                if isinstance(op, ast.UAdd):
                    return inner
                # SQLite negates by taking from 0, which loses the sign of a zero.
                return inner._replace(expr=call("*", -1, inner.expr) if infinity_counts else -inner.expr)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return self._quotient(self._number(left, infinity_counts), self._number(right, True), infinity_counts)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                one, other = self._number(left, infinity_counts), self._number(right, infinity_counts)
                size = one.size * other.size if isinstance(op, ast.Mult) else one.size + other.size
                return Number(call(_OPERATORS[type(op)], one.expr, other.expr), size)
            case ast.Call(func=ast.Name(id=name), args=args) if name in _EXTREMES:
                return self._extreme(_EXTREMES[name], [self._number(each, True) for each in args])
        raise UnknownKindError(f"no formula is registered for {ast.unparse(node)!r}")

    def _quotient(self, top: Number, bottom: Number, infinity_counts: bool) -> Number:
        if bottom.expr.op == "constant" and bottom.size:
            return Number(call("/", top.expr, bottom.expr), top.size / bottom.size)
        if infinity_counts:
            return Number(call("ieee_divide", self._named(top).expr, self._named(bottom).expr), math.inf)
        return Number(call("/", top.expr, bottom.expr), math.inf)

    def _extreme(self, op: Op, numbers: list[Number]) -> Number:
        """Most engines skip an unknown here, and numpy does not."""
        numbers = [each if each.is_finite else self._named(each) for each in numbers]
        are_known = all_of(each.expr <= math.inf for each in numbers if not each.is_finite)
        return Number(where(are_known, call(op, *(each.expr for each in numbers))), max(each.size for each in numbers))

    @singledispatchmethod
    def verdict(self, condition: conditions.Condition) -> Verdict:
        raise UnknownKindError(f"no formula is registered for the condition {type(condition).__name__}")

    @verdict.register
    def _comparison(self, test: conditions.Comparison) -> Verdict:
        left, right = self.cell(test.left, "compared"), self.cell(test.right, "compared")
        if left.expr.op == right.expr.op == "constant":
            holds, fails = test.run({}, {})
            return Verdict(TRUE if holds else FALSE, TRUE if fails else FALSE, bool(holds | fails))
        known = [call("abs", side.expr) < math.inf for side in (left, right) if not side.is_finite]
        sign = next(each for each in _OPPOSITES if each == test.sign)
        true, false = (all_of([*known, call(op, left.expr, right.expr)]) for op in (sign, _OPPOSITES[sign]))
        return Verdict(true, false, not known)

    @verdict.register
    def _among(self, test: conditions.Among) -> Verdict:
        holds = self.texts[test.name].among(test.values)
        return Verdict(holds, call("not", holds), True)

    @verdict.register
    def _same_text(self, test: conditions.SameText) -> Verdict:
        left, right = self.texts[test.left].expr, self.texts[test.right].expr
        return Verdict(call("==", left, right), call("!=", left, right), True)

    @verdict.register
    def _not(self, condition: conditions.Not) -> Verdict:
        inner = self.verdict(condition.inner)
        return Verdict(inner.fails, inner.holds, inner.is_sure)

    @verdict.register
    def _all_of(self, condition: conditions.AllOf) -> Verdict:
        parts = [self.verdict(part) for part in condition.parts]
        holds, fails = all_of(part.holds for part in parts), any_of(part.fails for part in parts)
        shallow = self._steps.shallow
        return Verdict(shallow(RULES, holds), shallow(RULES, fails), all(part.is_sure for part in parts))
