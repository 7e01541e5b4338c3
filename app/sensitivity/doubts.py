"""A param with a range of values, and how the spec depends on it."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass

import numpy as np

from decispec.spec.arithmetic import inputs_of, syntax_tree
from decispec.spec.errors import DecispecError, listing, suggest
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec


@dataclass(frozen=True)
class Doubt:
    """`values` rise, and hold today's."""

    spec: Spec
    name: str  # the param, or `HEAD.PARAM`
    heads: list[str]  # those in which it moves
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

    def spec_at(self, value: float) -> Spec:
        spec, moved = self.spec, {_param_in(self.name): value}
        if not isinstance(spec, JointSpec):
            return spec.replace(params={**spec.params, **moved})
        heads = dict(spec.heads)
        for name in self.heads:
            heads[name] = heads[name].model_copy(update={"params": {**heads[name].params, **moved}})
        return spec.replace(heads=heads)


def doubt_of(spec: Spec, name: str, low: float, high: float, steps: int) -> Doubt:
    owners, param = _owners(spec, name), _param_in(name)
    formulas = [formula for owner in owners.values() for formula in owner.formulas()]
    readers = [(at[0], formula) for at, formula in formulas if param in inputs_of(formula)]
    costs = [formula for section, formula in readers if section == "loss"]
    forbids = [forbid for owner in owners.values() for forbid in owner.output.forbids]
    is_in_rules = len(costs) < len(readers) or any(_reads(forbid.when, param) for forbid in forbids)
    if not (costs or is_in_rules):
        raise DecispecError(f"no cost, `forbid` or limit reads the param {name!r}")
    today, *others = {owner.params[param] for owner in owners.values()}
    if others:
        choices = listing([f"{head}.{param}" for head in owners])
        raise DecispecError(f"the heads have different values of {name!r}; name one of {choices}")
    between = [float(f"{value:.12g}") for value in np.linspace(low, high, steps)[1:-1]]
    values = sorted({low, *(value for value in between if low < value < high), high, today})
    is_linear = not is_in_rules and all(_degree(syntax_tree(cost), param) <= 1 for cost in costs)
    return Doubt(spec, name, list(owners), today, values, is_in_rules, is_linear)


def _param_in(name: str) -> str:
    return name.rpartition(".")[2]


def _owners(spec: Spec, name: str) -> dict[str, Spec]:
    """The heads that have this param. One output counts as a head with no name."""
    known: dict[str, dict[str, Spec]] = {}
    for head, alone in (spec.alone if isinstance(spec, JointSpec) else {"": spec}).items():
        for param in alone.params:
            for key in (param, f"{head}.{param}") if head else (param,):
                known.setdefault(key, {})[head] = alone
    if name not in known:
        hint = suggest(name, known) if known else "name the cost under `params`, and use that in the loss"
        raise DecispecError(f"the spec has no param {name!r}; {hint}")
    return known[name]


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
