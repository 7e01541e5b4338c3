"""A param with a range of values, and how the spec depends on it."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass

import numpy as np

from decispec.spec.arithmetic import inputs_of, syntax_tree
from decispec.spec.errors import DecispecError, suggest
from decispec.spec.model import Spec


@dataclass(frozen=True)
class Doubt:
    """`values` rise, and hold today's."""

    name: str
    today: float
    values: list[float]
    is_in_rules: bool  # a `forbid` or a batch limit reads it, so it changes what is feasible
    is_linear: bool  # every cost is a line in it, and nothing else reads it

    @property
    def low(self) -> float:
        return self.values[0]

    @property
    def high(self) -> float:
        return self.values[-1]


def doubt_of(spec: Spec, name: str, low: float, high: float, steps: int) -> Doubt:
    if name not in spec.params:
        hint = suggest(name, spec.params) if spec.params else "name the cost under `params`, and use that in the loss"
        raise DecispecError(f"the spec has no param {name!r}; {hint}")
    readers = [(at[0], formula) for at, formula in spec.formulas() if name in inputs_of(formula)]
    costs = [formula for section, formula in readers if section == "loss"]
    is_in_rules = len(costs) < len(readers) or any(_reads(each.when, name) for each in spec.output.forbids)
    if not (costs or is_in_rules):
        raise DecispecError(f"no cost, `forbid` or limit reads the param {name!r}")
    today = spec.params[name]
    between = [float(f"{value:.12g}") for value in np.linspace(low, high, steps)[1:-1]]
    is_linear = not is_in_rules and all(_degree(syntax_tree(cost), name) <= 1 for cost in costs)
    return Doubt(name, today, sorted({low, *between, high, today}), is_in_rules, is_linear)


def _reads(condition: str, name: str) -> bool:
    tree = syntax_tree(f"({condition}\n)")
    return tree is not None and any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))


def _degree(node: ast.expr | None, name: str) -> float:
    """As a polynomial in the name. Infinite where it is none."""
    match node:
        case ast.Constant():
            return 0
        case ast.Name(id=own):
            return own == name
        case ast.UnaryOp(operand=operand):
            return _degree(operand, name)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return max(_degree(left, name), _degree(right, name))
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _degree(left, name) + _degree(right, name)
        case ast.BinOp(left=left, op=ast.Div(), right=right) if not _degree(right, name):
            return _degree(left, name)
        case ast.Call(args=arguments) if not any(_degree(argument, name) for argument in arguments):
            return 0
    return math.inf
