"""The premises of the theorem: each is proved, refuted with a witness, or unknown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.solver.outputs.probing import rounded
from decispec.verify.symbolic.entropy import ALPHA, Entropy, Expr, P, Term
from decispec.verify.symbolic.numeric import Numeric
from decispec.verify.symbolic.signs import range_of, sign

CONTINUOUS, CONCAVE, STRICT, CORNER = "continuous", "concave", "strictly concave", "worst at a corner"


@dataclass(frozen=True)
class Premise:
    name: str
    status: Literal["proved", "refuted", "unknown"]
    reason: str
    witness: dict[str, Any] | None = None


def unknown(name: str) -> Premise:
    return Premise(name, "unknown", "no proof and no counterexample was found")


def _forecasts(classes: int | None) -> Iterator[Floats]:
    """Short forecasts, the simplest first. Of very many classes, the first dozen hold all the probability."""
    rng = np.random.default_rng(0)
    for count in [min(classes, 2000)] if classes else (2, 3, 4, 6, 12):
        for digits in (1, 2, 3):
            p = np.zeros((400, count))
            for row in p:
                support = rng.integers(1, min(count, 12) + 1)
                row[:support] = rounded(rng.dirichlet(np.full(support, rng.choice([0.3, 1, 10]))), digits)
            yield p


def refutations(entropy: Entropy, classes: int | None) -> Iterator[Premise]:
    if entropy.outer.has(ALPHA) or any(term.f.has(ALPHA) for term in entropy.terms) or (classes or 0) > 2000:
        return
    numeric = Numeric(entropy)
    for p in _forecasts(classes):
        for row in p[~np.isfinite(numeric.entropy(p))][:3]:
            if not ((value := entropy.at(_exact(row))).is_real and value.is_finite):
                yield Premise(
                    CONTINUOUS,
                    "refuted",
                    f"H is not a finite real number at {_short(row)}",
                    {"forecast": row.tolist()},
                )
                return
        nudged = p.copy()
        step = np.minimum(p[:, 0], 0.01)
        nudged[:, 0], nudged[:, 1] = p[:, 0] - step, p[:, 1] + step
        for q in (p[::-1], nudged.round(3)):
            dips = np.nan_to_num((numeric.entropy(p) + numeric.entropy(q)) / 2 - numeric.entropy((p + q) / 2))
            a, b = _exact(p[dips.argmax()]), _exact(q[dips.argmax()])
            ends = [entropy.at(a), entropy.at(b)] if dips.max() > 0 else [0, 0]
            middle = entropy.at([(x + y) / 2 for x, y in zip(a, b, strict=True)]) if dips.max() > 0 else sympy.S(0)
            if (dip := (sum(ends) / 2 - middle).evalf(50, chop=True)).is_positive and dip > 1e-30:
                pair = [[float(x) for x in forecast] for forecast in (a, b)]
                yield Premise(
                    CONCAVE,
                    "refuted",
                    f"H is {float(ends[0]):.6g} at {_short(pair[0])} and {float(ends[1]):.6g} at {_short(pair[1])}, "
                    f"but only {float(middle):.6g} halfway between them",
                    {"forecasts": pair, "entropies": [float(end) for end in ends], "halfway": float(middle)},
                )
                return


def overflows(entropy: Entropy, classes: int | None) -> bool:
    """Even printing a tower of exponentials can hang, so such an entropy goes no further."""
    numeric = Numeric(entropy)
    for count in [min(classes, 2000)] if classes else range(2, 13):
        supports = np.array([[1], [2], [count]])
        if not np.isfinite(numeric.entropy((np.arange(count) < supports) / supports)).all():
            return True
    return False


def _exact(forecast: Floats) -> list[Expr]:
    return [sympy.Rational(round(p * 1000), 1000) for p in forecast]


def _short(forecast: Any) -> str:
    return "(" + ", ".join(f"{p:g}" for p in forecast[:12]) + (", 0, ...)" if len(forecast) > 12 else ")")


def continuity(entropy: Entropy, corner: Expr) -> Premise:
    def is_smooth(expr: Expr, ranges: dict[Expr, Expr]) -> bool:
        """Every logarithm, root and divisor keeps clear of 0 inside the range."""
        inner = [(e.args[0], True) for e in expr.atoms(sympy.log)]
        inner += [
            (e.base, not e.exp.is_integer)
            for e in expr.atoms(sympy.Pow)
            if not (e.exp.is_integer and e.exp.is_positive)
        ]
        moved = [
            (sympy.factor(e.subs(ALPHA, 1 + sympy.Dummy(positive=True)).subs(ranges)), positive)
            for e, positive in inner
        ]
        return all(
            e.is_positive or sympy.expand_log(e).is_positive or (e.is_negative and not positive)
            for e, positive in moved
        )

    def own_range(term: Term) -> Expr:
        values = range_of(term)
        return values.subs(
            {symbol: sympy.Dummy(positive=True) for symbol in values.free_symbols - {term.symbol, ALPHA}}
        )

    ends = [corner, *(end for term in entropy.terms for end in term.ends)]
    if (
        not any(end.has(sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I) for end in ends)
        and all(is_smooth(term.f, {P: 1 / (1 + sympy.Dummy(positive=True))}) for term in entropy.terms)
        and is_smooth(entropy.outer, {term.symbol: own_range(term) for term in entropy.terms})
    ):
        return Premise(CONTINUOUS, "proved", "H is smooth inside the simplex and has finite limits on its edge")
    return unknown(CONTINUOUS)


def _summands(entropy: Entropy) -> tuple[Expr, list[tuple[Expr, Term]]] | None:
    """H as a constant, plus the sum of g(p) over the classes, plus functions of one sum each."""
    by_symbol = {term.symbol: term for term in entropy.terms}
    g = sympy.S(0)
    curved: dict[Expr, Expr] = {}
    for part in sympy.Add.make_args(sympy.expand_mul(entropy.outer)):
        symbols = part.free_symbols & set(by_symbol)
        if len(symbols) > 1:
            return None
        for symbol in symbols:
            if part.diff(symbol, 2) == 0:
                g += part.diff(symbol) * by_symbol[symbol].f
            else:
                curved[symbol] = curved.get(symbol, 0) + part
    return g, [(outer, by_symbol[symbol]) for symbol, outer in curved.items()]


def _bends_down(outer: Expr, term: Term) -> str | None:
    """Why G(sum f) is strictly concave. Along v its second derivative is G' sum f'' v^2 + G'' (sum f' v)^2."""
    s, values = term.symbol, range_of(term)
    rise, bend = sign(outer.diff(s), s, values), sign(term.f.diff(P, 2))
    if not rise or not bend or rise == bend:
        return None
    if sign(outer.diff(s, 2), s, values) in (0, -1):
        return (
            f"a concave {'rising' if rise > 0 else 'falling'} function of a {'convex' if bend > 0 else 'concave'} sum"
        )
    # Where f'^2 / f'' = c f, Cauchy-Schwarz bounds the second part; equality needs a v that does not sum to 0.
    c = sympy.simplify(term.f.diff(P) ** 2 / term.f.diff(P, 2) / term.f)
    if not c.has(P) and sign(term.f.diff(P)) and sign(outer.diff(s) + c * s * outer.diff(s, 2), s, values) in (0, rise):
        return "a function of one sum whose Hessian is negative on the simplex, by Cauchy-Schwarz"
    return None


def concavity(entropy: Entropy) -> list[Premise]:
    g, curved = _summands(entropy) or (None, [])
    bend = None if g is None else sign(g.diff(P, 2))
    reasons = [_bends_down(outer, term) for outer, term in curved]
    if g is None or bend not in (0, -1) or None in reasons:
        return [unknown(CONCAVE), unknown(STRICT)]
    if bend:
        reasons.insert(0, f"a sum of terms with the second derivative {sympy.factor(sympy.simplify(g.diff(P, 2)))} < 0")
    if not reasons:
        flat = Premise(STRICT, "refuted", "H is the same for every forecast", {"forecasts": [[1.0, 0.0], [0.5, 0.5]]})
        return [Premise(CONCAVE, "proved", "H is constant"), flat]
    reason = "H is " + ", plus ".join(map(str, reasons))
    return [Premise(CONCAVE, "proved", reason), Premise(STRICT, "proved", "by the same argument")]


def worst_at_corner(entropy: Entropy, worst: Expr, classes: int | None, top_k: int) -> Premise:
    """For top-k: no correct forecast scores worse than full confidence in a wrong class."""
    if worst == sympy.oo:
        return Premise(CORNER, "proved", "the score is infinite there")
    g, curved = _summands(entropy) or (None, [])
    if g is not None and not curved and sign((g - P * g.diff(P)).diff(P, 2)) in (0, 1):
        return Premise(CORNER, "proved", "S is a falling function of p_y plus a convex function of the forecast")
    if g == 0 and len(curved) == 1:
        (outer, term), s = curved[0], curved[0][1].symbol
        degree, values = sympy.simplify(P * term.f.diff(P) / term.f), range_of(term)
        rest = (outer - degree * s * outer.diff(s)).diff(s)
        if (
            not degree.has(P)
            and term.slopes[0] == 0
            and sign(outer.diff(s), s, values) == -1
            and sign(rest, s, values) in (0, 1)
        ):
            return Premise(CORNER, "proved", "S is greatest where p_y is 0 and the sum is greatest")
    if worst.is_number and (classes or 0) <= 2000:
        numeric = Numeric(entropy)
        for p in (p for p in _forecasts(classes) if p.shape[1] > top_k):
            scores = np.nan_to_num(numeric.score(p, np.sort(p)[:, -top_k]))
            if scores.max() > float(worst) + 1e-9:
                row = p[scores.argmax()]
                return Premise(
                    CORNER,
                    "refuted",
                    f"{_short(row)} scores {scores.max():.6g} when correct",
                    {"forecast": row.tolist()},
                )
    return unknown(CORNER)
