"""Which signs a ratio of polynomials can have, given the ranges of its symbols. A sign is ruled out only by proof."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy

from decispec.verify.symbolic.symbols import Expr

Signs = frozenset[int]
ANY_SIGN = frozenset({-1, 0, 1})
_SLACK = sympy.Symbol("<slack>")  # no user's name looks like it


class Range(NamedTuple):
    """None is no end."""

    least: Expr
    most: Expr
    is_strict: bool = False


class Solved(NamedTuple):
    """An expression that is linear in `symbol` is 0 at `root`, and has the sign `side` above it."""

    symbol: Expr
    root: Expr
    side: int


@functools.cache
def factors_of(expr: Expr) -> tuple[Expr, tuple[tuple[Expr, int], ...]]:
    """A number, and irreducible polynomials with their powers, which are negative for those that divide."""
    if expr.is_Rational:
        return expr, ()
    number, factors = sympy.S.One, []
    for part in sympy.Mul.make_args(sympy.factor(expr)):
        base, power = part.as_base_exp()
        if part.is_number:
            number *= part
        else:
            factors.append((base, int(power)))
    return number, tuple(factors)


def _sign(number: Expr) -> int:
    return int(number.p > 0) - int(number.p < 0)


@dataclass(frozen=True)
class Domain:
    """A range for each symbol, and facts: expressions that are above 0 if they are strict, and else at least 0."""

    ranges: tuple[tuple[Expr, Range], ...]
    facts: tuple[tuple[Expr, bool], ...] = ()

    def given(self, expr: Expr, is_strict: bool = True) -> Domain:
        return replace(self, facts=(*self.facts, (expr, is_strict)))

    def signs(self, expr: Expr) -> Signs:
        """A divisor is taken not to be 0, since a row on which it is gets no decision."""
        number, factors = factors_of(expr)
        signs = frozenset({_sign(number)})
        for base, power in factors:
            own = {sign ** abs(power) for sign in self._signs_of_factor(base) if sign or power > 0}
            signs = _product(signs, own)
        return signs

    def _signs_of_factor(self, factor: Expr) -> Signs:
        """Each fact is tried alone: one of its symbols is written as its root, and a slack on the allowed side."""
        signs = _signs(factor, self.ranges)
        for fact, is_strict in self.facts:
            for symbol, root, side in self.solutions(fact, sorted(factor.free_symbols, key=str)):
                if len(signs) == 1:
                    return signs
                ranges = (*self.ranges, (_SLACK, Range(0, None, is_strict)))
                signs &= _signs(factor.xreplace({symbol: root + side * _SLACK}), ranges)
        return signs or ANY_SIGN  # the facts contradict each other

    def solutions(self, expr: Expr, symbols: Iterable[Expr]) -> Iterator[Solved]:
        """For each of these symbols in which it is linear, with a slope whose sign is known."""
        return filter(None, (_solved(expr, symbol, self.ranges) for symbol in symbols))


@functools.cache
def _solved(expr: Expr, symbol: Expr, ranges: tuple[tuple[Expr, Range], ...]) -> Solved | None:
    rest, terms = sympy.expand(expr).as_independent(symbol, as_Add=True)
    slope = sympy.expand(terms / symbol)
    if slope.has(symbol) or (signs := _signs(slope, ranges)) not in ({1}, {-1}):
        return None
    return Solved(symbol, -rest / slope, min(signs))


@functools.cache
def _signs(expr: Expr, ranges: tuple[tuple[Expr, Range], ...]) -> Signs:
    """With no factoring, which is slow."""
    above, below = (
        _from_one_end(part, dict(ranges), from_least=True) & _from_one_end(part, dict(ranges), from_least=False)
        for part in expr.as_numer_denom()
    )
    return _product(above, below - {0})


def _product(signs: Set[int], others: Set[int]) -> Signs:
    return frozenset(sign * other for sign in signs for other in others) or ANY_SIGN


def _from_one_end(polynomial: Expr, ranges: Mapping[Expr, Range], from_least: bool) -> Signs:
    """With each symbol counted from an end of its range, all are at least 0. Terms of one sign then settle it."""
    shifted = {}
    polynomial = sympy.expand(polynomial)
    for symbol in polynomial.free_symbols:
        least, most, _ = ranges[symbol]
        if least is None and most is None:
            return ANY_SIGN
        shifted[symbol] = least + symbol if most is None or (from_least and least is not None) else most - symbol
    terms = sympy.expand(polynomial.xreplace(shifted)).as_coefficients_dict()
    signs = {_sign(coefficient) for coefficient in terms.values()}
    if len(signs) > 1:
        return ANY_SIGN
    has_strict_term = any(all(ranges[symbol].is_strict for symbol in term.free_symbols) for term in terms)
    return frozenset(signs if has_strict_term else {0, *signs})
