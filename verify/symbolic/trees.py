"""Expressions as JSON trees of known node types, to pass between processes with neither pickle nor eval."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from decispec.verify.symbolic.powers import Exponent
from decispec.verify.symbolic.symbols import SUM, Expr

_ARITHMETIC = sympy.Add, sympy.Mul, sympy.Pow, sympy.log, sympy.exp, sympy.Abs, sympy.Min, sympy.sign, SUM
_LOGIC = sympy.Piecewise, ExprCondPair, sympy.And, sympy.Le, sympy.Ge, sympy.Lt, sympy.Gt
_NODES = {node.__name__: node for node in (*_ARITHMETIC, *_LOGIC, Exponent)}
_CONSTANTS = sympy.E, sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I, sympy.pi, sympy.true, sympy.false
_ATOMS = {type(atom).__name__: atom for atom in _CONSTANTS}


def encode(value: Expr) -> list[object]:
    """A record, a tuple, an expression or plain data, as its kind and then its parts."""
    if dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return [type(value).__name__, *map(encode, parts)]
    if isinstance(value, tuple):
        return ["tuple", *map(encode, value)]
    if not isinstance(value, sympy.Basic):
        return ["plain", value]
    if isinstance(value, sympy.Rational):
        return ["Rational", value.p, value.q]
    if isinstance(value, Exponent):
        return ["Exponent", encode(value.value)]
    if isinstance(value, sympy.Symbol):
        return ["Symbol", value.name, value.assumptions0]
    if type(value).__name__ not in (*_NODES, *_ATOMS):
        raise NotImplementedError(type(value).__name__)
    return [type(value).__name__, *map(encode, value.args)]


def decode(tree: list[Expr], records: Sequence[type] = ()) -> Expr:
    """`records` are the dataclasses that it may hold."""
    kind, *parts = tree
    if kind == "plain":
        return parts[0]
    if kind == "Rational":
        return sympy.Rational(*parts)
    if kind == "Symbol":
        return sympy.Symbol(parts[0], **parts[1])
    if kind in _ATOMS:
        return _ATOMS[kind]
    parts = [decode(part, records) for part in parts]
    builders = _NODES | {record.__name__: record for record in records}
    return tuple(parts) if kind == "tuple" else builders[kind](*parts)
