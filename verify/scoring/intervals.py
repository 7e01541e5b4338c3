"""Interval arithmetic (Moore, 1966) on a derived score, for many boxes of forecasts at once, in float64."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.verify.symbolic.powers import Exponent
from decispec.verify.symbolic.symbols import OWN, SUM, Expr, P


class Interval(NamedTuple):
    """Entry by entry."""

    low: Floats
    high: Floats


def score_within(score: Expr, boxes: Interval, truth: int) -> Interval:
    """From (boxes, classes) to (boxes,)."""
    with np.errstate(all="ignore"):
        low, high = _within(score, {P: boxes, OWN: Interval(boxes.low[:, truth], boxes.high[:, truth])})
    unknown = np.full(len(boxes.low), np.inf)
    return Interval(np.where(np.isnan(low), -unknown, low), np.where(np.isnan(high), unknown, high))


def _within(expr: Expr, known: Mapping[Expr, Interval]) -> Interval:
    if expr in known:
        return known[expr]
    if isinstance(expr, Exponent) or (not expr.free_symbols and not expr.has(SUM)):
        value = np.array(float(expr))
        return Interval(value, value)
    parts = [_within(part, known) for part in expr.args]
    if expr.func is SUM:
        return Interval(*(np.broadcast_to(end, known[P].low.shape).sum(1) for end in parts[0]))
    if expr.is_Add:
        return Interval(*(reduce(np.add, ends) for ends in zip(*parts, strict=True)))
    if expr.is_Mul:
        return reduce(_product, parts)
    if expr.is_Pow and expr.exp.is_Integer:
        return _whole_power(parts[0], int(expr.exp))
    if expr.is_Pow:
        return Interval(*map(np.exp, _product(parts[1], _log(parts[0]))))
    functions = {
        sympy.log: _log,
        sympy.exp: lambda x: Interval(*map(np.exp, x)),
        sympy.sign: lambda x: Interval(*map(np.sign, x)),
        sympy.Abs: _size,
    }
    return functions[expr.func](*parts) if expr.func in functions else Interval(np.array(-np.inf), np.array(np.inf))


def _product(left: Interval, right: Interval) -> Interval:
    """An end of 0 times one that is infinite is 0; the other products cover what lies beside them."""
    products = [np.where((a == 0) | (b == 0), 0.0, a * b) for a in left for b in right]
    return Interval(reduce(np.minimum, products), reduce(np.maximum, products))


def _log(x: Interval) -> Interval:
    return Interval(*(np.log(np.maximum(end, 0)) for end in x))


def _size(x: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(x.low, -x.high), 0), np.maximum(-x.low, x.high))


def _whole_power(x: Interval, exponent: int) -> Interval:
    low, high = (end ** abs(exponent) for end in (x if exponent % 2 else _size(x)))
    if exponent > 0:
        return Interval(low, high)
    return Interval(
        np.where((low < 0) & (high >= 0), -np.inf, 1 / high), np.where((low <= 0) & (high >= 0), np.inf, 1 / low)
    )
