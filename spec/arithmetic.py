"""Arithmetic over per-row inputs. The text is parsed and walked, never evaluated by Python."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from decispec.spec.fields import to_float, to_number

MAX_LENGTH = 500

Value: TypeAlias = float | NDArray[np.floating[Any]]  # one number, or one for each row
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
    if len(text) > MAX_LENGTH:
        raise ValueError(f"arithmetic is limited to {MAX_LENGTH} characters")
    if (tree := syntax_tree(text)) is None:
        raise ValueError(f"{text!r} is neither a number nor arithmetic")
    _names(tree)  # for its refusals
    return tree


def _names(node: ast.expr) -> set[str]:
    """The inputs that an expression reads. Refuses whatever is outside the grammar."""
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


def _value(node: ast.expr, inputs: Mapping[str, Value]) -> Value:
    match node:
        case ast.Name(id=name):
            return inputs[name]
        case ast.UnaryOp(op=op, operand=operand):
            sign = -1.0 if isinstance(op, ast.USub) else 1.0
            return sign * _value(operand, inputs)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_value(left, inputs), _value(right, inputs))
        case ast.Call(func=ast.Name(id=name), args=args):
            return functools.reduce(_FUNCTIONS[name], [_value(arg, inputs) for arg in args])
    return float(ast.literal_eval(node))


def inputs_of(cell: float | str) -> set[str]:
    return _names(_parse(cell)) if isinstance(cell, str) else set()


@overload
def evaluate(cell: float | str, inputs: Mapping[str, float]) -> float: ...
@overload
def evaluate(cell: float | str, inputs: Mapping[str, Value]) -> Value: ...
def evaluate(cell: float | str, inputs: Mapping[str, Value]) -> Value:
    """The cell's value, for numbers or arrays. A division by zero gives a value that is not finite."""
    if not isinstance(cell, str):
        return cell
    with np.errstate(all="ignore"):
        return _value(_parse(cell), inputs)


def _to_cell(value: object) -> float | str:
    """A number, or the text of arithmetic that reads an input. Arithmetic that reads none is worked out."""
    if isinstance(value, str):
        try:
            to_float(value)
        except ValueError:
            text = str(value)
            return text if inputs_of(text) else to_number(evaluate(text, {}))
    return to_number(value)


Cell = Annotated[float | str, BeforeValidator(_to_cell)]
