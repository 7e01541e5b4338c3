"""Ratios of polynomials in sympy's sparse form, where arithmetic is many times quicker than on expressions."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, TypeAlias

import sympy

from decispec.verify.symbolic.symbols import Expr

Polynomial: TypeAlias = Any  # a mapping from each term's powers to its coefficient
Factors = tuple[tuple[Expr, int], ...]


@functools.cache
def _ring(symbols: frozenset[Expr]) -> Any:
    return sympy.ring(sorted(symbols, key=str), sympy.QQ)[0]


def as_ratio(expr: Expr) -> tuple[Polynomial, Polynomial]:
    """Above and below the line. They may share a factor."""
    return _ratio(expr, _ring(frozenset(expr.free_symbols)))


@functools.cache
def _ratio(expr: Expr, ring: Any) -> tuple[Polynomial, Polynomial]:
    if not expr.args:
        return ring(expr), ring.one
    if expr.is_Pow:
        (above, below), power = _ratio(expr.base, ring), int(expr.exp)
        return (above**power, below**power) if power > 0 else (below**-power, above**-power)
    (above, below), *others = (_ratio(part, ring) for part in expr.args)
    for top, bottom in others:
        if expr.is_Mul:
            above, below = above * top, below * bottom
        elif bottom == below:
            above = above + top
        else:
            _, own, other = below.cofactors(bottom)
            above, below = above * other + top * own, below * other
    return above, below


@functools.cache
def factors_of(expr: Expr) -> tuple[int, Factors]:
    """A sign, and irreducible polynomials with their powers, which are negative for those that divide.

    Their product is the expression, times a number above 0.
    """
    if expr.is_Rational:
        return int(sympy.sign(expr)), ()
    above, below = as_ratio(expr)
    if not above:
        return 0, ()
    powers = Counter(dict(_factors(above.monic())))
    powers.subtract(dict(_factors(below.monic())))
    return 1 if above.LC * below.LC > 0 else -1, tuple((base, power) for base, power in powers.items() if power)


@functools.cache
def _factors(polynomial: Polynomial) -> Factors:
    """Its leading coefficient is above 0, and so are theirs."""
    ring, shared = polynomial.ring, tuple(map(min, zip(*polynomial, strict=True)))
    rest = polynomial.quo_term((shared, ring.domain.one))
    others = [] if rest.is_ground else [(rest, 1)] if _is_plainly_irreducible(rest) else rest.factor_list()[1]
    whole = [(factor.monic().clear_denoms()[1].as_expr(), power) for factor, power in others]
    return *((symbol, power) for symbol, power in zip(ring.symbols, shared, strict=True) if power), *whole


def _is_plainly_irreducible(polynomial: Polynomial) -> bool:
    """No symbol divides it. If it is `a * x + b`, a factor divides both a and b, so none does where one is a term."""
    return any(max(powers) == 1 and 1 in (powers.count(0), powers.count(1)) for powers in zip(*polynomial, strict=True))
