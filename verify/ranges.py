"""Cost tables over the ranges of the inputs: some inputs to try, and a few tables that stand for them all."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.spec.arithmetic import evaluate, inputs_of, syntax_tree
from decispec.spec.losses import Cells
from decispec.spec.sections.inputs import Input
from decispec.verify import budgets

Ranges = Mapping[str, Input]
_Ends = tuple[Fraction | None, Fraction | None]
_Sum = dict[frozenset[str], Fraction]  # a coefficient for each product of distinct variables
_USUAL = (1.0, 10.0, 100.0, 1000.0, 0.1, 10_000.0, 0.0, 1e6, 1e-3, 1e9, 1e12)
_GRID = 16
_CONSTANT: frozenset[str] = frozenset()


def read_by(ranges: Ranges, *tables: Cells) -> dict[str, Input]:
    """The ranges of the inputs that these costs depend on."""
    read = {name for cells in tables for row in cells for cell in row for name in inputs_of(cell)}
    return {name: each for name, each in ranges.items() if name in read}


def unranged(ranges: Ranges) -> list[str]:
    return [name for name, each in ranges.items() if each == Input()]


def tried_inputs(ranges: Ranges) -> Iterator[dict[str, float]]:
    """Inputs within their ranges, the plainest first and none twice."""
    each = [_tried_values(one) for one in ranges.values()]
    alike = zip(*each, strict=True)
    ends = product(*((min(values), max(values)) for values in each))
    mixed = product(*(dict.fromkeys(values[: 4 if len(each) > 2 else len(_USUAL)]) for values in each))
    for values in dict.fromkeys([*alike, *islice(ends, 64), *islice(mixed, 256)]):
        yield dict(zip(ranges, values, strict=True))


def _tried_values(within: Input) -> list[float]:
    """As many for every input. Where a range has one end, they are counted from that end."""
    least, most = within.ends
    if math.isfinite(least) and math.isfinite(most):
        spread = [most, least, *(least + (most - least) * step / _GRID for step in range(1, _GRID))]
    elif math.isfinite(least):
        spread = [least, *(least + abs(least or 1) * 2.0 ** (step - 4) for step in range(_GRID))]
    else:
        top = most if math.isfinite(most) else 0.0
        spread = [top, *(top - abs(top or 1) * 4.0 ** (step - 2) for step in range(_GRID))]
    return [within.nearest(value) for value in (*_USUAL, *spread)]


def table_at(cells: Cells, inputs: Mapping[str, float]) -> Floats:
    return np.array([[evaluate(cell, inputs) for cell in row] for row in cells], float)


class Corner(NamedTuple):
    """The tables at one corner of the ranges. At an open end, they hold how fast each cost grows towards it."""

    tables: list[Floats]
    is_open: bool


def corners(ranges: Ranges, *tables: Cells) -> list[Corner] | None:
    """At any inputs, the tables are a mean of the closed corners plus multiples of the open ones.

    None if there are too many corners, or a cost at one is too large for a float.
    """
    algebra = _Algebra(ranges)
    formulas = dict.fromkeys(cell for cells in tables for row in cells for cell in row if isinstance(cell, str))
    sums = {text: algebra.of(syntax_tree(text)) for text in formulas}
    if (places := algebra.places(list(sums.values()))) is None:
        return None
    found: dict[bytes, Corner] = {}
    for place in places:
        is_open = any(end.is_open for end in place.values())
        try:
            values = {text: float(_value(each, place)) for text, each in sums.items()}
        except OverflowError:
            return None
        at = [
            np.array(
                [[values[cell] if isinstance(cell, str) else 0.0 if is_open else cell for cell in row] for row in cells]
            )
            for cells in tables
        ]
        if not is_open or any(table.any() for table in at):
            found[bytes([is_open]) + b"".join(table.tobytes() for table in at)] = Corner(at, is_open)
    return list(found.values())


class _End(NamedTuple):
    """A value of a variable, or a direction in which it has no bound."""

    value: Fraction
    is_open: bool = False


def _value(terms: _Sum, place: Mapping[str, _End]) -> Fraction:
    growing = {name for name, end in place.items() if end.is_open}
    kept = (
        factor * math.prod(place[name].value for name in names) for names, factor in terms.items() if growing <= names
    )
    return sum(kept, Fraction())


def _added(left: _Sum, right: _Sum, factor: Fraction | int = 1) -> _Sum:
    terms = {names: left.get(names, Fraction()) + factor * right.get(names, Fraction()) for names in left | right}
    return {names: each for names, each in terms.items() if each}


def _variables(terms: _Sum) -> frozenset[str]:
    return _CONSTANT.union(*terms)


class _Algebra:
    """Turns arithmetic into a sum that is linear in each variable, and so has its extremes at the corners.

    A part that is not, such as a `min` whose kink lies within the ranges, becomes a variable of its own.
    """

    def __init__(self, ranges: Ranges) -> None:
        self._ends: dict[str, _Ends] = {
            name: (None if each.min is None else Fraction(each.min), None if each.max is None else Fraction(each.max))
            for name, each in ranges.items()
        }

    def places(self, sums: Sequence[_Sum]) -> list[dict[str, _End]] | None:
        """The corners of the variables in these sums, unless they are too many."""
        names = sorted(_CONSTANT.union(*map(_variables, sums)))
        choices = [self._ends_of(name) for name in names]
        if math.prod(map(len, choices)) > budgets.MOST_CORNERS:
            return None
        return [dict(zip(names, ends, strict=True)) for ends in product(*choices)]

    def _ends_of(self, name: str) -> list[_End]:
        ends = self._ends[name]
        closed = [_End(end) for end in dict.fromkeys(ends) if end is not None] or [_End(Fraction())]
        return closed + [_End(Fraction(way), True) for way, end in zip((-1, 1), ends, strict=True) if end is None]

    def _bounds(self, terms: _Sum) -> _Ends:
        if (places := self.places([terms])) is None:
            return None, None
        values = [(_value(terms, place), any(end.is_open for end in place.values())) for place in places]
        closed, slopes = ([value for value, is_open in values if is_open == side] for side in (False, True))
        return None if min(slopes, default=0) < 0 else min(closed), None if max(slopes, default=0) > 0 else max(closed)

    def _is_not_negative(self, terms: _Sum) -> bool:
        least, _ = self._bounds(terms)
        return least is not None and least >= 0

    def _variable(self, operation: str, left: _Sum, right: _Sum, ends: _Ends) -> _Sum:
        """The same part is the same variable, wherever it stands."""
        name = repr(
            (operation, *(sorted((sorted(names), each) for names, each in side.items()) for side in (left, right)))
        )
        self._ends[name] = ends
        return {frozenset([name]): Fraction(1)}

    def of(self, node: ast.expr | None) -> _Sum:
        match node:
            case ast.Constant(value=int() | float() as value):
                return _added({}, {_CONSTANT: Fraction(float(value))})
            case ast.Name(id=name):
                return {frozenset([name]): Fraction(1)}
            case ast.UnaryOp(op=op, operand=operand):
                return _added({}, self.of(operand), -1 if isinstance(op, ast.USub) else 1)
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=right):
                return _added(self.of(left), self.of(right), -1 if isinstance(op, ast.Sub) else 1)
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                return self._product(self.of(left), self.of(right))
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return self._product(self.of(left), self._inverse(self.of(right)))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=args):
                sign = 1 if name == "min" else -1
                return _added({}, reduce(self._lesser, (_added({}, self.of(arg), sign) for arg in args)), sign)
        raise ValueError("this is no arithmetic over inputs")

    def _product(self, left: _Sum, right: _Sum) -> _Sum:
        if _variables(left) & _variables(right) or len(left) * len(right) > budgets.MOST_CORNERS:
            (a, b), (c, d) = self._bounds(left), self._bounds(right)
            if a is None or c is None or min(a, c) < 0:
                return self._variable("*", left, right, (None, None))
            return self._variable("*", left, right, (a * c, None if b is None or d is None else b * d))
        rows = ({names | others: factor * each for others, each in right.items()} for names, factor in left.items())
        return reduce(_added, rows, {})

    def _inverse(self, terms: _Sum) -> _Sum:
        if set(terms) == {_CONSTANT}:
            return {_CONSTANT: 1 / terms[_CONSTANT]}
        least, most = self._bounds(terms)
        if least is None or least < 0:
            return self._variable("/", {}, terms, (None, None))
        return self._variable("/", {}, terms, (1 / most if most else Fraction(), 1 / least if least else None))

    def _lesser(self, left: _Sum, right: _Sum) -> _Sum:
        for low, high in ((left, right), (right, left)):
            if self._is_not_negative(_added(high, low, -1)):
                return low
        (a, b), (c, d) = self._bounds(left), self._bounds(right)
        most = min((end for end in (b, d) if end is not None), default=None)
        return self._variable("min", left, right, (None if a is None or c is None else min(a, c), most))
