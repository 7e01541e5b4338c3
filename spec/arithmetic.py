"""Arithmetic over params and per-row inputs. The text is parsed and walked, never evaluated by Python."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Annotated, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from decispec.spec.fields import to_float, to_number

MAX_LENGTH = 500

Value: TypeAlias = float | NDArray[np.floating[Any]]  # one number, or one for each row
Formula: TypeAlias = Callable[[Mapping[str, Value]], Value]
_Operation: TypeAlias = Callable[[Value, Value], Value]

_OPERATORS: dict[type[ast.operator], _Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
}
_FUNCTIONS: dict[str, _Operation] = {"min": np.minimum, "max": np.maximum}


def syntax_tree(text: str) -> ast.expr | None:
    """None if the text is no expression. Nothing in it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> ast.expr:
    if (tree := syntax_tree(text)) is None:
        raise ValueError(f"{text!r} is neither a number nor arithmetic")
    _names(tree)  # for its refusals
    return tree


def chance_of(label: str) -> str:
    """The name under which `evaluate` looks for a label's probability. No input can have it."""
    return f"p({label})"


def label_in(node: ast.expr) -> str | None:
    """The label, if this is `p(label)` or `p("label")`."""
    match node:
        case ast.Call(func=ast.Name(id="p"), args=[ast.Name(id=label) | ast.Constant(value=label)], keywords=[]):
            return str(label)
    return None


def _names(node: ast.expr) -> set[str]:
    """The names that an expression reads. Refuses whatever is outside the grammar."""
    if (label := label_in(node)) is not None:
        return {chance_of(label)}
    match node:
        case ast.Constant(value=int() | float() as value):
            to_number(value)
            return set()
        case ast.Name(id=name):
            return {name}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return _names(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _names(left) | _names(right)
        case ast.Call(func=ast.Name(id="min" | "max"), args=[_, _, *_] as args, keywords=[]):
            return set().union(*map(_names, args))
    raise ValueError(
        f"{ast.unparse(node)!r} is not allowed: arithmetic has numbers, inputs, + - * /, min, max and brackets"
    )


def _function(node: ast.expr) -> Formula:
    match node:
        case ast.Name(id=name):
            return itemgetter(name)
        case ast.Call(func=ast.Name(id="p")):
            return itemgetter(chance_of(str(label_in(node))))
        case ast.UnaryOp(op=op, operand=operand):
            sign = ast.Constant(-1.0 if isinstance(op, ast.USub) else 1.0)
            return _applied(np.multiply, _function(sign), _function(operand))
        case ast.BinOp(left=left, op=op, right=right):
            return _applied(_OPERATORS[type(op)], _function(left), _function(right))
        case ast.Call(func=ast.Name(id=name), args=args):
            return functools.reduce(functools.partial(_applied, _FUNCTIONS[name]), map(_function, args))
    number = float(ast.literal_eval(node))
    return lambda _: number


def _applied(operation: _Operation, left: Formula, right: Formula) -> Formula:
    return lambda inputs: operation(left(inputs), right(inputs))


@functools.lru_cache(maxsize=4096)
def compiled(text: str) -> Formula:
    """The tree is walked once. numpy's warnings are the caller's to silence."""
    return _function(_parse(text))


def _read_by(cell: float | str) -> set[str]:
    return _names(_parse(cell)) if isinstance(cell, str) else set()


def inputs_of(cell: float | str) -> set[str]:
    """Params count as inputs, until `with_params` has put their values in."""
    return {name for name in _read_by(cell) if name.isidentifier()}


def labels_of(cell: float | str) -> set[str]:
    """The labels whose probabilities it reads."""
    return {name[2:-1] for name in _read_by(cell) if not name.isidentifier()}


@overload
def evaluate(cell: float | str, inputs: Mapping[str, float]) -> float: ...
@overload
def evaluate(cell: float | str, inputs: Mapping[str, Value]) -> Value: ...
def evaluate(cell: float | str, inputs: Mapping[str, Value]) -> Value:
    """The cell's value, for numbers or arrays. A division by zero gives a value that is not finite."""
    if not isinstance(cell, str):
        return cell
    with np.errstate(all="ignore"):
        return compiled(cell)(inputs)


class _ParamValues(ast.NodeTransformer):
    """Puts each param's value in the place of its name."""

    def __init__(self, params: Mapping[str, float]) -> None:
        self._params = params

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self._params[node.id]) if node.id in self._params else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if label_in(node) is None:
            node.args = [self.visit(argument) for argument in node.args]
        return node


def with_params(cell: float | str, params: Mapping[str, float]) -> float | str:
    """The cell with the params' values in it. Raises ValueError if that makes it a number which is not finite."""
    if not isinstance(cell, str) or params.keys().isdisjoint(_read_by(cell)):
        return cell
    return _worked_out(ast.unparse(_ParamValues(params).visit(ast.parse(cell.strip(), mode="eval"))))


def _worked_out(text: str) -> float | str:
    return text if _read_by(text) else to_number(evaluate(text, {}))


def is_formula(value: object) -> bool:
    """Whether it is text that is not simply a number."""
    try:
        to_float(value)
    except ValueError:
        return isinstance(value, str)
    return False


def to_cell(value: object) -> float | str:
    """A number, or the text of arithmetic that reads a name. Arithmetic that reads none is worked out."""
    if not is_formula(value):
        return to_number(value)
    if len(str(value)) > MAX_LENGTH:
        raise ValueError(f"arithmetic is limited to {MAX_LENGTH} characters")
    return _worked_out(str(value))


Cell = Annotated[float | str, BeforeValidator(to_cell)]
