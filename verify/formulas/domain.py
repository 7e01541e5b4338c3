"""Which signs a ratio of polynomials can have, given the ranges of its symbols. A sign is ruled out only by proof."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy

from decispec.verify.formulas.polynomials import Polynomial, as_ratio, factors_of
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


@dataclass(frozen=True)
class Domain:
    """A range for each symbol, and facts: expressions that are above 0 if they are strict, and else at least 0."""

    ranges: tuple[tuple[Expr, Range], ...]
    facts: tuple[tuple[Expr, bool], ...] = ()

    def given(self, expr: Expr, is_strict: bool = True) -> Domain:
        return replace(self, facts=(*self.facts, (expr, is_strict)))

    def signs(self, expr: Expr) -> Signs:
        """A divisor is taken not to be 0, since a row on which it is gets no decision."""
        sign_of_rest, factors = factors_of(expr)
        signs = frozenset({sign_of_rest})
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
    if expr.is_Rational:
        return frozenset({int(sympy.sign(expr))})
    above, below = (
        _from_one_end(part, dict(ranges), from_least=True) & _from_one_end(part, dict(ranges), from_least=False)
        for part in as_ratio(expr)
    )
    return _product(above, below - {0})


def _product(signs: Set[int], others: Set[int]) -> Signs:
    return frozenset(sign * other for sign in signs for other in others) or ANY_SIGN


def _from_one_end(polynomial: Polynomial, ranges: Mapping[Expr, Range], from_least: bool) -> Signs:
    """With each symbol counted from an end of its range, all are at least 0. Terms of one sign then settle it."""
    ring = polynomial.ring
    own = [ranges[symbol] for symbol in ring.symbols]
    for symbol, degree, (least, most, _) in zip(ring.gens, polynomial.degrees(), own, strict=True):
        if degree <= 0:
            continue
        if least is None and most is None:
            return ANY_SIGN
        is_from_least = most is None or (from_least and least is not None)
        shifted = ring(least) + symbol if is_from_least else ring(most) - symbol
        polynomial = polynomial if shifted == symbol else polynomial.compose(symbol, shifted)
    signs = {1 if coefficient > 0 else -1 for coefficient in polynomial.values()}
    if len(signs) > 1:
        return ANY_SIGN
    has_strict_term = any(
        all(each.is_strict for each, power in zip(own, powers, strict=True) if power) for powers in polynomial
    )
    return frozenset(signs if has_strict_term else {0, *signs})
