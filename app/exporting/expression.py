"""The small language in which a decision is written once.

A number is a float64, or it is *unknown*: NULL in SQL, NaN in ONNX. Engines differ on how an unknown compares, but in
all of them `x < y`, `x <= y` and `between` are not true of an unknown x. So tests that may meet one are written in
those forms, and are never negated.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

Op = Literal[
    "constant",  # a float, a whole number, a text or a truth value
    "unknown",
    "score",  # by its place
    "column",  # a number, by name
    "text_column",  # without the spaces around it
    "is_blank",  # a column holds nothing at all
    "step",
    "+",
    "-",
    "*",
    "/",  # by 0, it is unknown or infinite
    "ieee_divide",  # by 0, it is infinite with the sign that numpy gives
    "negate",
    "abs",
    "exp",  # of a number that is not large
    "ln",  # of a number above 0
    "log",  # -inf at 0
    "least",
    "greatest",
    "flush",  # the same number; an engine that raises on underflow takes a tiny one for 0
    "interpolate",
    "case",  # tests and their values in turn, then the value for all else
    "<",
    "<=",
    ">",
    ">=",
    "==",
    "!=",
    "between",
    "among",
    "is_other_date",  # a text has a digit, and is not a date such as 2025-01-31 with one of these endings
    "is_known",
    "and",
    "or",
    "not",  # of a test on texts
]
_DEEPEST = 10  # parsers recurse, and SQLite's has a small stack


class Stage(NamedTuple):
    """Steps of one sort. In SQL they share a subquery, under this remark."""

    name: str
    remark: str


@dataclass(frozen=True, eq=False)
class Expr:
    """One value for each row."""

    op: Op
    args: tuple[Expr, ...] = ()
    value: Any = None  # a constant, a name, the texts of a test, or the knots of `interpolate`

    @cached_property
    def depth(self) -> int:
        return 0 if self.op == "step" else 1 + max((each.depth for each in self.args), default=-1)

    def is_constant(self, value: float) -> bool:
        return self.op == "constant" and self.value == value

    def __add__(self, other: Operand) -> Expr:
        return total([self, lift(other)])

    def __sub__(self, other: Operand) -> Expr:
        return self if lift(other).is_constant(0) else call("-", self, other)

    def __mul__(self, other: Operand) -> Expr:
        """A factor of 0 gives 0, so this is only for finite numbers."""
        other = lift(other)
        if self.is_constant(0) or other.is_constant(1):
            return self
        if self.is_constant(1) or other.is_constant(0):
            return other
        return lift(self.value * other.value) if self.op == other.op == "constant" else call("*", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return self if lift(other).is_constant(1) else call("/", self, other)

    def __neg__(self) -> Expr:
        return call("negate", self)

    def __lt__(self, other: Operand) -> Expr:
        return call("<", self, other)

    def __le__(self, other: Operand) -> Expr:
        return call("<=", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return call(">", self, other)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth until it is run")


Operand: TypeAlias = Expr | float
UNKNOWN = Expr("unknown")
TRUE, FALSE = Expr("constant", value=True), Expr("constant", value=False)


def lift(operand: Operand) -> Expr:
    if isinstance(operand, Expr):
        return operand
    return UNKNOWN if math.isnan(operand) else Expr("constant", value=float(operand))


def literal(value: int | str) -> Expr:
    return Expr("constant", value=value)


def call(op: Op, *operands: Operand) -> Expr:
    return Expr(op, tuple(map(lift, operands)))


def _joined(op: Op, parts: Sequence[Expr], if_none: Expr) -> Expr:
    return Expr(op, tuple(parts)) if len(parts) > 1 else next(iter(parts), if_none)


def total(terms: Iterable[Expr]) -> Expr:
    kept = [term for term in terms if not term.is_constant(0)]
    if all(term.op == "constant" for term in kept):
        return lift(sum(term.value for term in kept))
    return _joined("+", kept, lift(0))


def least(*operands: Operand) -> Expr:
    return _joined("least", list(map(lift, operands)), lift(math.inf))


def greatest(*operands: Operand) -> Expr:
    return _joined("greatest", list(map(lift, operands)), lift(-math.inf))


def clip(number: Expr, low: float, high: float) -> Expr:
    return least(greatest(number, low), high)


def between(number: Expr, low: float, high: float) -> Expr:
    return call("between", number, low, high)


def among(text: Expr, values: Iterable[str]) -> Expr:
    distinct = tuple(dict.fromkeys(values))
    return Expr("among", (text,), distinct) if distinct else FALSE


def _connected(op: Op, tests: Iterable[Expr], idle: Expr, decisive: Expr) -> Expr:
    parts = [part for test in tests if test is not idle for part in (test.args if test.op == op else [test])]
    return decisive if decisive in parts else _joined(op, parts, idle)


def all_of(tests: Iterable[Expr]) -> Expr:
    return _connected("and", tests, TRUE, FALSE)


def any_of(tests: Iterable[Expr]) -> Expr:
    return _connected("or", tests, FALSE, TRUE)


def case(branches: Iterable[tuple[Expr, Operand]], otherwise: Operand = UNKNOWN) -> Expr:
    """The value beside the first test that is true."""
    parts: list[Operand] = []
    for test, value in branches:
        if test is TRUE:
            otherwise = value
            break
        if test is not FALSE:
            parts += [test, value]
    return call("case", *parts, otherwise) if parts else lift(otherwise)


def where(test: Expr, value: Operand, otherwise: Operand = UNKNOWN) -> Expr:
    return case([(test, value)], otherwise)


class Steps:
    """Values that are worked out once and have a name, in an order in which they can be."""

    def __init__(self) -> None:
        self.stages: dict[Expr, Stage] = {}
        self._names: set[str] = set()

    def add(self, stage: Stage, name: str, value: Expr, always: bool = False) -> Expr:
        """The name is made plain and unique, so a label may be part of it. What is plain already needs no step."""
        if value.op in ("constant", "step") and not always:
            return value
        plain = unique = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_")
        copies = 1
        while unique in self._names:
            copies += 1
            unique = f"{plain}_{copies}"
        self._names.add(unique)
        step = Expr("step", (value,), unique)
        self.stages[step] = stage
        return step

    def each(self, stage: Stage, prefix: str, names: Sequence[str], values: Iterable[Expr]) -> list[Expr]:
        return [self.add(stage, f"{prefix}_{name}", value) for name, value in zip(names, values, strict=True)]

    def shallow(self, stage: Stage, value: Expr) -> Expr:
        return self.add(stage, "part", value) if value.depth >= _DEEPEST else value

    def needed_by(self, results: Iterable[Expr]) -> list[Expr]:
        needed = {step for result in results for step in steps_in(result)}
        for step in reversed(self.stages):
            if step in needed:
                needed.update(steps_in(step.args[0]))
        return [step for step in self.stages if step in needed]


def steps_in(expr: Expr) -> set[Expr]:
    """Those that it reads directly."""
    return {expr} if expr.op == "step" else set().union(*map(steps_in, expr.args))
