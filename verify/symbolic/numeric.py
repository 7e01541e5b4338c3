"""An entropy and its scoring rule on arrays of forecasts: in float64, and to many digits where that falls short."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

import mpmath
import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.verify.symbolic.entropy import Entropy
from decispec.verify.symbolic.powers import Exponent
from decispec.verify.symbolic.precise import evaluate
from decispec.verify.symbolic.symbols import Expr, P

_JITTER = 1e-12  # a relative change to a forecast that is enough to round everything anew
_TOLERANCE = 1e-9  # a score that moves by more than this share under the jitter is not trusted
_DIGITS = 400  # enough for 1 - p at the least float
_NUDGE = 1e-30  # off a kink


def _compiled(symbols: list[Expr], expr: Expr) -> Callable[..., Floats]:
    """The expression was built from the grammar's own nodes, so no text of the user's is compiled."""
    decimals = {exponent: exponent.evalf(20) for exponent in expr.atoms(Exponent)}
    function: Callable[..., Floats] = sympy.lambdify(symbols, expr.xreplace(decimals), "numpy")
    return function


def _to_float(value: Expr) -> float:
    return float(value) if value.is_extended_real and value.is_number else np.nan


class _Curve:
    """A function of one probability, which takes its limits at 0 and 1."""

    def __init__(self, f: Expr, limits: tuple[Expr, Expr]) -> None:
        self._f = f
        self._limits = limits
        self._inside = _compiled([P], f)
        self._at_0, self._at_1 = map(_to_float, limits)

    def __call__(self, p: Floats) -> Floats:
        """Entry by entry, for any shape."""
        return np.where(p == 0, self._at_0, np.where(p == 1, self._at_1, self._inside(p)))

    def precisely(self, p: mpmath.mpf, context: mpmath.MPContext) -> mpmath.mpf:
        return evaluate(self._limits[int(p)] if p in (0, 1) else self._f, context, {P: p})


class Numeric:
    """An entropy H, and its rule S(p, y) = H + dH/dp_y - sum_j p_j dH/dp_j."""

    def __init__(self, entropy: Entropy) -> None:
        self._symbols = [term.symbol for term in entropy.terms]
        self._outer = entropy.outer
        self._gradient = [entropy.outer.diff(symbol) for symbol in self._symbols]
        self._fast_outer = _compiled(self._symbols, self._outer)
        self._fast_gradient = [_compiled(self._symbols, weight) for weight in self._gradient]
        self._values = [_Curve(term.f, term.ends) for term in entropy.terms]
        self._slopes = [_Curve(term.f.diff(P), term.slopes) for term in entropy.terms]
        self._context = mpmath.MPContext()
        self._context.dps = _DIGITS

    def entropy(self, p: Floats) -> Floats:
        """H in float64, from (rows, classes) to (rows,). NaN where it is not real, or rounding made it so."""
        with np.errstate(all="ignore"):
            return _real(self._fast_outer(*self._sums(p)) + np.zeros(len(p)))

    def overflows(self, p: Floats) -> bool:
        """Whether H is too large for float64 at any of the forecasts, (rows, classes)."""
        with np.errstate(all="ignore"):  # in complex numbers, the root of a rounding error below 0 is finite
            return not np.isfinite(self._fast_outer(*self._sums(p.astype(complex)))).all()

    def score(self, p: Floats, own: Floats) -> Floats:
        """S, or NaN where H is not real.

        At a kink floats give 0 / 0, and beside it noise. Such rows show themselves when they are scored twice, with
        other rounding errors, and are then scored to many digits.

        p: (rows, classes).
        own: (rows,), the probability of the true class.
        Returns (rows,).
        """
        with np.errstate(all="ignore"):
            scores = self._fast_score(p, own)
            again = self._fast_score(_jittered(p), _jittered(own))
            tolerance = _TOLERANCE * (np.abs(scores) + self._scale(p.shape[1]))
            is_steady = np.isfinite(scores) & (np.abs(scores - again) <= tolerance)
        is_rightly_infinite = (own == 0) & (scores == np.inf) & (again == np.inf)
        doubtful = ~(is_steady | is_rightly_infinite)
        cases = np.column_stack([own[doubtful], np.sort(p[doubtful])])
        distinct, which = np.unique(cases, axis=0, return_inverse=True)
        precise = np.array([self._precise_score(case[1:].tolist(), float(case[0])) for case in distinct])
        scores[doubtful] = precise[which.ravel()]
        return scores

    def _sums(self, p: Floats) -> list[Floats]:
        """From (rows, classes), an array (rows,) for each term."""
        return [f(p).sum(1) for f in self._values]

    def _scale(self, classes: int) -> float:
        """A typical size of H, against which an error in a score near 0 is judged."""
        p = np.zeros((2, classes))
        p[0, 0] = 1.0
        p[1, :2] = 0.5
        return float(np.abs(np.nan_to_num(self.entropy(p), posinf=0, neginf=0)).max())

    def _fast_score(self, p: Floats, own: Floats) -> Floats:
        """As `score`, in float64 alone."""
        sums = self._sums(p)
        change = np.zeros(len(p))
        for weight, slope in zip(self._fast_gradient, self._slopes, strict=True):
            mean_slope = np.where(p == 0, 0, p * slope(p)).sum(1)
            change = change + weight(*sums) * (slope(own) - mean_slope)
        return _real(self._fast_outer(*sums) + np.where(own == 1, 0, change))

    def _precise_score(self, forecast: list[float], own: float) -> float:
        score = self._score_beside(forecast, own)
        if math.isnan(score) and own == 0:  # infinite slopes clash, so watch the score as `own` nears 0
            others = sorted(forecast)[1:]
            near, nearer = (self._score_beside([tiny, *others], tiny) for tiny in (1e-75, 1e-150))
            return math.inf if nearer - near > _TOLERANCE * (1 + abs(near)) else nearer
        return score

    def _score_beside(self, forecast: list[float], own: float) -> float:
        """The score just beside the forecast, which at a kink is that of one side. Any side keeps the rule proper.

        The step treats equal probabilities alike and keeps zeros, so the rule stays symmetric.
        """
        context = self._context
        counts = Counter(forecast)
        weights = {p: p * (1 + context.mpf(_NUDGE) * math.exp(p)) for p in counts}
        total = context.fsum(weights[p] * count for p, count in counts.items())
        moved = {p: weight / total for p, weight in weights.items()}
        support = [p for p in counts if p]
        try:
            sums = {
                symbol: context.fsum(count * f.precisely(moved[p], context) for p, count in counts.items())
                for symbol, f in zip(self._symbols, self._values, strict=True)
            }
            score = evaluate(self._outer, context, sums)
            if support != [own]:  # else the step went nowhere, and by symmetry S is H
                for weight, slope in zip(self._gradient, self._slopes, strict=True):
                    mean_slope = context.fsum(
                        counts[p] * moved[p] * slope.precisely(moved[p], context) for p in support
                    )
                    score += evaluate(weight, context, sums) * (slope.precisely(moved[own], context) - mean_slope)
        except (ArithmeticError, ValueError):
            return math.nan
        return float(score.real) if abs(score.imag) < _NUDGE else math.nan


def _jittered(p: Floats) -> Floats:
    """Entry by entry. Both p and 1 - p change by a small share of themselves."""
    return p + _JITTER * p * (1 - p)


def _real(values: Floats) -> Floats:
    """Entry by entry, with NaN for a complex number."""
    return np.where(np.imag(values) == 0, np.real(values), np.nan)
