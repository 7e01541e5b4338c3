"""An entropy and its scoring rule on arrays of forecasts."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.verify.symbolic.entropy import Entropy, Expr, P


def _number(value: Expr) -> float:
    return float(value) if value.is_extended_real and value.is_number else np.nan


class Numeric:
    """The expressions were built from the grammar's own nodes, so no text of the user's is compiled."""

    def __init__(self, entropy: Entropy) -> None:
        symbols = [term.symbol for term in entropy.terms]
        self._outer = sympy.lambdify(symbols, entropy.outer, "numpy")
        self._gradient = sympy.lambdify(symbols, [entropy.outer.diff(symbol) for symbol in symbols], "numpy")
        self._values: list[Any] = [(sympy.lambdify(P, t.f, "numpy"), *map(_number, t.ends)) for t in entropy.terms]
        self._slopes: list[Any] = [
            (sympy.lambdify(P, t.f.diff(P), "numpy"), *map(_number, t.slopes)) for t in entropy.terms
        ]

    def _sums(self, p: Floats) -> list[Floats]:
        return [np.where(p == 0, zero, np.where(p == 1, one, f(p))).sum(-1) for f, zero, one in self._values]

    def entropy(self, p: Floats) -> Floats:
        with np.errstate(all="ignore"):
            value = self._outer(*self._sums(p)) + np.zeros(p.shape[:-1])
        return np.where(np.imag(value) == 0, np.real(value), np.nan)

    def score(self, p: Floats, own: Floats) -> Floats:
        """S(p, y) = H + dH/dp_y - sum_j p_j dH/dp_j."""
        with np.errstate(all="ignore"):
            change = np.zeros(len(p))
            for weight, (slope, zero, one) in zip(self._gradient(*self._sums(p)), self._slopes, strict=True):
                mean = np.where(p == 0, 0, np.where(p == 1, one, p * slope(p))).sum(1)
                change += weight * (np.where(own == 0, zero, slope(own)) - mean)
            return self.entropy(p) + np.where(own == 1, 0, change)
