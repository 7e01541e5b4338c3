"""Proving the premises from the signs of derivatives. Those show nothing at a kink, so smoothness comes first."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import sympy

from decispec.verify.symbolic.entropy import Entropy, Term
from decispec.verify.symbolic.powers import substitute
from decispec.verify.symbolic.premises import CONCAVE, CONTINUOUS, CORNER, STRICT, Premise, unknown
from decispec.verify.symbolic.signs import INSIDE, UNIT, T, sign
from decispec.verify.symbolic.smoothness import is_continuous_at, is_smooth
from decispec.verify.symbolic.symbols import Expr, K, P


class _Summands(NamedTuple):
    """H as a constant, plus the sum of g(p) over the classes, plus functions G of one sum each."""

    g: Expr
    curved: list[tuple[Expr, Term]]  # each G, with its sum


def prove_entropy(entropy: Entropy, classes: Expr) -> list[Premise]:
    """Continuity, concavity and strict concavity, each proved or unknown. A constant is refuted as strict."""
    if not _is_smooth_and_continuous(entropy, classes):
        return [unknown(CONTINUOUS), unknown(CONCAVE), unknown(STRICT)]
    continuous = Premise(CONTINUOUS, "proved", "H is smooth inside the simplex and has finite limits on its edge")
    return [continuous, *_concavity(entropy)]


def _is_smooth_and_continuous(entropy: Entropy, classes: Expr) -> bool:
    """Each f between 0 and 1 and at those ends, and the outer function on the sums' ranges and at a corner."""
    for term in entropy.terms:
        are_ends_finite = all(is_continuous_at(end, {}) for end in term.ends)
        if not (are_ends_finite and is_smooth(term.f, INSIDE)):
            return False
    symbols = [term.symbol for term in entropy.terms]
    # The sums vary apart, so each gets a variable of its own.
    pieces = [
        [substitute(piece, {T: sympy.Symbol(f"t{i}", positive=True)}) for piece in _range_of(term)]
        for i, term in enumerate(entropy.terms)
    ]
    for ranges in itertools.product(*pieces):
        if not is_smooth(entropy.outer, dict(zip(symbols, ranges, strict=True))):
            return False
    others = T if classes == K else classes - 1
    corner = {term.symbol: term.at(1) + others * term.at(0) for term in entropy.terms}
    return is_continuous_at(entropy.outer, corner)


def _range_of(term: Term) -> list[Expr]:
    """What a smooth term's sum can be off the corners, for any K: a range in T, and perhaps the end of that."""
    side = sign(term.f)
    bend = sign(term.f.diff(P, 2))
    if term.ends[0] == 0 and bend:  # then the sum is greatest or least at a corner
        corner = term.ends[1]
        return [corner * UNIT if side == bend else corner - bend * T]
    if not side:
        return [term.symbol]
    return [side * T] if sign(term.f, strict=True) else [side * T, sympy.S(0)]


def _inner_range(term: Term) -> dict[Expr, Expr]:
    """Enough for the sign of a derivative, which carries over to the end."""
    return {term.symbol: _range_of(term)[0]}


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
    values = _inner_range(term)
    rise = sign(outer.diff(s), values)
    bend = sign(f.diff(P, 2))
    if not rise or not bend or rise == bend:
        return None
    if sign(outer.diff(s, 2), values) in (0, -1):
        direction = "rising" if rise > 0 else "falling"
        shape = "convex" if bend > 0 else "concave"
        return f"a concave {direction} function of a {shape} sum"
    # Where f'^2 / f'' = c f, Cauchy-Schwarz bounds the second part; equality needs a v that does not sum to 0.
    c = sympy.simplify(f.diff(P) ** 2 / f.diff(P, 2) / f)
    if c.has(P) or not sign(f.diff(P), strict=True):
        return None
    if sign(outer.diff(s) + c * s * outer.diff(s, 2), values) in (0, rise):
        return "a function of one sum whose Hessian is negative on the simplex, by Cauchy-Schwarz"
    return None


def _concavity(entropy: Entropy) -> list[Premise]:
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


def worst_at_corner(entropy: Entropy, worst: Expr, concave: Premise) -> Premise | None:
    """A proof that no forecast scores above `worst`, the score of full confidence in a wrong class."""
    if worst == sympy.oo:
        return Premise(CORNER, "proved", "the score is infinite there")
    summands = _summands(entropy)
    if summands is None or concave.status != "proved":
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
    if degree.has(P) or term.slopes[0] != 0 or sign(term.f) != 1:
        return False
    values = _inner_range(term)
    second_part = outer - degree * s * outer.diff(s)
    return sign(outer.diff(s), values) == -1 and sign(second_part.diff(s), values) in (0, 1)
