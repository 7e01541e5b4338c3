"""An entropy and its scoring rule on arrays of forecasts."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.verify.symbolic.entropy import Entropy, Expr, P


class _Curve:
    """A function of one probability, which takes its limits at 0 and 1."""

    def __init__(self, f: Expr, limits: tuple[Expr, Expr]) -> None:
        self._inside: Callable[[Floats], Floats] = sympy.lambdify(P, f, "numpy")
        self._at_0, self._at_1 = map(_to_float, limits)

    def __call__(self, p: Floats) -> Floats:
        """Entry by entry, for any shape."""
        return np.where(p == 0, self._at_0, np.where(p == 1, self._at_1, self._inside(p)))


def _to_float(value: Expr) -> float:
    return float(value) if value.is_extended_real and value.is_number else np.nan


class Numeric:
    """An entropy in float64. It was built from the grammar's own nodes, so no text of the user's is compiled."""

    def __init__(self, entropy: Entropy) -> None:
        symbols = [term.symbol for term in entropy.terms]
        self._outer = sympy.lambdify(symbols, entropy.outer, "numpy")
        self._gradient = sympy.lambdify(symbols, [entropy.outer.diff(symbol) for symbol in symbols], "numpy")
        self._values = [_Curve(term.f, term.ends) for term in entropy.terms]
        self._slopes = [_Curve(term.f.diff(P), term.slopes) for term in entropy.terms]

    def _sums(self, p: Floats) -> list[Floats]:
        """From (rows, classes), an array (rows,) for each term."""
        return [f(p).sum(1) for f in self._values]

    def entropy(self, p: Floats) -> Floats:
        """H of each forecast, from (rows, classes) to (rows,). NaN where it is not real."""
        with np.errstate(all="ignore"):
            value = self._outer(*self._sums(p)) + np.zeros(len(p))
        return np.where(np.imag(value) == 0, np.real(value), np.nan)

    def score(self, p: Floats, own: Floats) -> Floats:
        """S(p, y) = H + dH/dp_y - sum_j p_j dH/dp_j.

        p: (rows, classes).
        own: (rows,), the probability of the true class.
        Returns (rows,).
        """
        with np.errstate(all="ignore"):
            change = np.zeros(len(p))
            for weight, slope in zip(self._gradient(*self._sums(p)), self._slopes, strict=True):
                mean_slope = np.where(p == 0, 0, p * slope(p)).sum(1)
                change += weight * (slope(own) - mean_slope)
            return self.entropy(p) + np.where(own == 1, 0, change)
