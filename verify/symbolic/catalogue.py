"""Naming a scoring rule, without sympy. A built-in rule is only its entropy, and is derived like any other."""

from __future__ import annotations

import ast
import contextlib
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from decispec.spec.arithmetic import syntax_tree
from decispec.spec.errors import DecispecError, suggest

ENTROPIES = {
    "brier": "1 - sum(p**2)",
    "log": "-sum(p * log(p))",
    "spherical": "1 - sqrt(sum(p**2))",
    "tsallis": "(1 - sum(p**alpha)) / (alpha - 1)",
    "pseudospherical": "1 - sum(p**alpha)**(1 / alpha)",
}
MAX_LENGTH = 300
MAX_NODES = 120
MAX_EXPONENT = 100  # nested exponents multiply
MAX_NUMBER = 1e9
FUNCTIONS = ("log", "exp", "sqrt")
OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)

Witness: TypeAlias = dict[str, Any]  # plain JSON, as a finding holds it


class RuleError(DecispecError, ValueError):
    """A scoring rule is malformed, or the theorem does not apply to it. `witness` shows why, where one can."""

    def __init__(self, message: str, witness: Witness | None = None) -> None:
        super().__init__(message)
        self.witness = witness


@dataclass(frozen=True)
class Definition:
    """A scoring rule, given by its entropy."""

    name: str | None  # None for a user's formula
    entropy: str
    alpha: Fraction | None = None  # None where the entropy has no parameter, or leaves it open

    @property
    def is_open(self) -> bool:
        return self.alpha is None and "alpha" in self.entropy


def define(rule: str | None, entropy: str | None = None, alpha: object = None) -> Definition:
    """Check what the user gave. Raises RuleError."""
    if (rule is None) == (entropy is None):
        raise RuleError("give either a built-in `rule` or an `entropy`")
    if rule is not None and rule not in ENTROPIES:
        raise RuleError(f"unknown scoring rule {rule!r}; {suggest(str(rule), ENTROPIES)}")
    text = ENTROPIES[rule] if rule is not None else str(entropy)
    if alpha is not None and "alpha" not in text:
        raise RuleError(f"{rule or 'this entropy'} has no parameter `alpha`")
    value = None if alpha is None else _exact_alpha(str(alpha), above=1 if rule else 0)
    parse(text, has_alpha=rule is not None or value is not None)
    return Definition(rule, text, value)


def _exact_alpha(text: str, above: int) -> Fraction:
    """The decimal that the user wrote, not the nearest binary fraction."""
    is_short = len(text) < 30 and "e" not in text  # an exponent could stand for any number of digits
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if is_short and above < Fraction(text) <= MAX_EXPONENT:
            return Fraction(text)
    raise RuleError(f"alpha must be a number above {above} and at most {MAX_EXPONENT}")


def parse(text: str, has_alpha: bool = True) -> ast.expr:
    """The syntax tree, if all of it is in the grammar. Nothing is evaluated."""
    if len(text) > MAX_LENGTH:
        raise RuleError(f"an entropy has at most {MAX_LENGTH} characters")
    if (tree := syntax_tree(text)) is None:
        raise RuleError(f"the entropy {text!r} is not arithmetic")
    if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > MAX_NODES:
        raise RuleError(f"an entropy has at most {MAX_NODES} numbers, names and operations")

    def visit(node: ast.expr, in_sum: bool, power: float) -> None:
        """`power` is the product of the exponents around the node."""
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                if value and not 1 / MAX_NUMBER <= value <= MAX_NUMBER:
                    raise RuleError(f"numbers in an entropy lie between {1 / MAX_NUMBER:g} and {MAX_NUMBER:g}")
            case ast.Name(id="p"):
                if not in_sum:
                    raise RuleError("`p` is one class's probability, and stands only inside sum(...)")
            case ast.Name(id="alpha") if has_alpha:
                pass
            case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
                visit(operand, in_sum, power)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                visit(right, in_sum, 1)
                power *= max(_size(right), 1)
                if not power <= MAX_EXPONENT:
                    raise RuleError(f"exponents, multiplied where they nest, are at most {MAX_EXPONENT}")
                visit(left, in_sum, power)
            case ast.BinOp(left=left, op=op, right=right) if isinstance(op, OPERATORS):
                visit(left, in_sum, power)
                visit(right, in_sum, power)
            case ast.Call(func=ast.Name(id="sum"), args=[term], keywords=[]):
                if in_sum:
                    raise RuleError("sum(...) cannot stand inside another")
                visit(term, True, power)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in FUNCTIONS:
                visit(argument, in_sum, power)
            case _:
                raise RuleError(
                    f"{ast.unparse(node)!r} is not allowed: an entropy has numbers, + - * / **, log, exp, sqrt, "
                    "and sum(...) over p"
                )

    visit(tree, False, 1)
    return tree


def _size(exponent: ast.expr) -> float:
    """How large an exponent is, with 1 for each name."""

    def value(node: ast.expr) -> complex:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.UnaryOp(op=op, operand=operand):
                return -value(operand) if isinstance(op, ast.USub) else value(operand)
            case ast.BinOp(left=left, op=op, right=right):
                a, b = value(left), value(right)
                results = {ast.Add: a + b, ast.Sub: a - b, ast.Mult: a * b, ast.Div: a / (b or 1)}
                return results[type(op)] if type(op) in results else a**b
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                return 2.72 ** value(argument) if name == "exp" else value(argument)
        return 1.0

    try:
        return float(abs(value(exponent)))
    except (OverflowError, ZeroDivisionError):
        return float("inf")
