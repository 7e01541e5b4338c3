"""Proving the sign of an expression on an open interval."""

from __future__ import annotations

import sympy

from decispec.verify.symbolic.entropy import ALPHA, EXCESS, Expr, P, Term

_T = sympy.Symbol("t", positive=True)
UNIT = 1 / (1 + _T)  # runs over (0, 1) as t runs over the positive numbers


def sign(expr: Expr, variable: Expr = P, values: Expr = UNIT) -> int | None:
    """1 or -1 if it has that sign on the whole range, isolated zeros apart; 0 if it vanishes; else None."""
    expr = sympy.S(expr).subs(ALPHA, 1 + EXCESS)
    for rewrite in (sympy.S, sympy.factor, sympy.expand, sympy.simplify):
        form = rewrite(expr)
        if form.is_zero:
            return 0
        moved = form.subs(variable, values)
        over_one_denominator = moved.replace(lambda part: part.is_Add, sympy.together)
        for candidate in (moved, sympy.factor(sympy.expand_log(over_one_denominator))):
            if candidate.is_positive or candidate.is_negative:
                return 1 if candidate.is_positive else -1
    return _by_roots(sympy.together(expr.subs(variable, values)))


def _by_roots(expr: Expr) -> int | None:
    """A rational function keeps its sign if it has no positive pole, and no positive root of odd order."""
    if expr.free_symbols != {_T} or not expr.is_rational_function(_T):
        return None
    above, below = (sympy.Poly(part, _T) for part in sympy.fraction(sympy.cancel(expr)))
    if not all(part.domain.is_QQ or part.domain.is_ZZ for part in (above, below)):
        return None
    crossings = [below, *(factor for factor, order in above.sqf_list()[1] if order % 2)]
    if any(part.count_roots(0) > int(part.eval(0) == 0) for part in crossings):
        return None
    return int(sympy.sign(above.LC() * below.LC()))


def range_of(term: Term) -> Expr:
    """An expression that runs over at least the inner values of the term's sum, for any number of classes."""
    side = sign(term.f)
    bend = sign(term.f.diff(P, 2))
    if term.ends[0] == 0 and bend:  # then the sum is greatest or least at a corner
        corner = term.ends[1]
        return corner * UNIT if side == bend else corner - bend * _T
    return side * _T if side else term.symbol
