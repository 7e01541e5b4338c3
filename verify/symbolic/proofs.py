"""Proving the premises from the signs of derivatives."""

from __future__ import annotations

from typing import NamedTuple

import sympy

from decispec.verify.symbolic.entropy import ALPHA, Entropy, Expr, P, Term
from decispec.verify.symbolic.premises import CONCAVE, CONTINUOUS, CORNER, STRICT, Premise, unknown
from decispec.verify.symbolic.signs import range_of, sign


class _Summands(NamedTuple):
    """H as a constant, plus the sum of g(p) over the classes, plus functions G of one sum each."""

    g: Expr
    curved: list[tuple[Expr, Term]]  # each G, with its sum


def continuity(entropy: Entropy, corner: Expr) -> Premise:
    """`corner` is the entropy of a certain forecast."""
    ends = [corner, *(end for term in entropy.terms for end in term.ends)]
    if any(end.has(sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I) for end in ends):
        return unknown(CONTINUOUS)
    if not all(_is_smooth(term.f, {P: 1 / (1 + sympy.Dummy(positive=True))}) for term in entropy.terms):
        return unknown(CONTINUOUS)
    if not _is_smooth(entropy.outer, {term.symbol: _own_range(term) for term in entropy.terms}):
        return unknown(CONTINUOUS)
    return Premise(CONTINUOUS, "proved", "H is smooth inside the simplex and has finite limits on its edge")


def _is_smooth(expr: Expr, ranges: dict[Expr, Expr]) -> bool:
    """Whether every logarithm, root and divisor keeps clear of 0 inside the ranges."""
    arguments = [(log.args[0], False) for log in expr.atoms(sympy.log)]
    for power in expr.atoms(sympy.Pow):
        if not (power.exp.is_integer and power.exp.is_positive):
            arguments.append((power.base, power.exp.is_integer))
    for argument, may_be_negative in arguments:
        moved = sympy.factor(argument.subs(ALPHA, 1 + sympy.Dummy(positive=True)).subs(ranges))
        if not (moved.is_positive or sympy.expand_log(moved).is_positive or (moved.is_negative and may_be_negative)):
            return False
    return True


def _own_range(term: Term) -> Expr:
    """The term's range in a variable of its own, since the sums vary apart."""
    values = range_of(term)
    variables = values.free_symbols - {term.symbol, ALPHA}
    return values.subs({variable: sympy.Dummy(positive=True) for variable in variables})


def _summands(entropy: Entropy) -> _Summands | None:
    """None if two sums are entangled."""
    terms = {term.symbol: term for term in entropy.terms}
    g = sympy.S(0)
    curved: dict[Expr, Expr] = {}
    for part in sympy.Add.make_args(sympy.expand_mul(entropy.outer)):
        symbols = part.free_symbols & set(terms)
        if len(symbols) > 1:
            return None
        for symbol in symbols:
            if part.diff(symbol, 2) == 0:
                g += part.diff(symbol) * terms[symbol].f
            else:
                curved[symbol] = curved.get(symbol, 0) + part
    return _Summands(g, [(outer, terms[symbol]) for symbol, outer in curved.items()])


def _why_concave(outer: Expr, term: Term) -> str | None:
    """Why G(sum f) is strictly concave. Along v its second derivative is G' sum f'' v^2 + G'' (sum f' v)^2."""
    s, f = term.symbol, term.f
    values = range_of(term)
    rise = sign(outer.diff(s), s, values)
    bend = sign(f.diff(P, 2))
    if not rise or not bend or rise == bend:
        return None
    if sign(outer.diff(s, 2), s, values) in (0, -1):
        direction = "rising" if rise > 0 else "falling"
        shape = "convex" if bend > 0 else "concave"
        return f"a concave {direction} function of a {shape} sum"
    # Where f'^2 / f'' = c f, Cauchy-Schwarz bounds the second part; equality needs a v that does not sum to 0.
    c = sympy.simplify(f.diff(P) ** 2 / f.diff(P, 2) / f)
    if c.has(P) or not sign(f.diff(P)):
        return None
    if sign(outer.diff(s) + c * s * outer.diff(s, 2), s, values) in (0, rise):
        return "a function of one sum whose Hessian is negative on the simplex, by Cauchy-Schwarz"
    return None


def concavity(entropy: Entropy) -> list[Premise]:
    """Concavity and strict concavity, summand by summand."""
    undecided = [unknown(CONCAVE), unknown(STRICT)]
    summands = _summands(entropy)
    if summands is None:
        return undecided
    curvature = summands.g.diff(P, 2)
    bend = sign(curvature)
    if bend not in (0, -1):
        return undecided
    reasons = []
    if bend:
        reasons.append(f"a sum of terms with the second derivative {sympy.factor(sympy.simplify(curvature))} < 0")
    for outer, term in summands.curved:
        reason = _why_concave(outer, term)
        if reason is None:
            return undecided
        reasons.append(reason)
    if not reasons:
        flat = Premise(STRICT, "refuted", "H is the same for every forecast", {"forecasts": [[1.0, 0.0], [0.5, 0.5]]})
        return [Premise(CONCAVE, "proved", "H is constant"), flat]
    concave = Premise(CONCAVE, "proved", "H is " + ", plus ".join(reasons))
    return [concave, Premise(STRICT, "proved", "by the same argument")]


def worst_at_corner(entropy: Entropy, worst: Expr) -> Premise | None:
    """A proof that no forecast scores above `worst`, the score of full confidence in a wrong class."""
    if worst == sympy.oo:
        return Premise(CORNER, "proved", "the score is infinite there")
    summands = _summands(entropy)
    if summands is None:
        return None
    g, curved = summands
    # Here S is a constant, plus g'(p_y), plus the sum of g - p g'.
    if not curved and sign((g - P * g.diff(P)).diff(P, 2)) in (0, 1):
        return Premise(CORNER, "proved", "S is a falling function of p_y plus a convex function of the forecast")
    if g == 0 and len(curved) == 1 and _rises_with_a_power_sum(*curved[0]):
        return Premise(CORNER, "proved", "S is greatest where p_y is 0 and the sum is greatest")
    return None


def _rises_with_a_power_sum(outer: Expr, term: Term) -> bool:
    """For f = p^d with d > 1, S = G' f'(p_y) + (G - d s G'). Whether the first part is <= 0, and the second rises."""
    s = term.symbol
    degree = sympy.simplify(P * term.f.diff(P) / term.f)
    if degree.has(P) or term.slopes[0] != 0:
        return False
    values = range_of(term)
    second_part = outer - degree * s * outer.diff(s)
    return sign(outer.diff(s), s, values) == -1 and sign(second_part.diff(s), s, values) in (0, 1)
