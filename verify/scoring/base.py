"""Proper scoring rules on arrays, with no penalty."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decispec.solver.arrays import Floats
from decispec.verify.symbolic.catalogue import Definition, RuleError

# From forecasts, (rows, classes), and the true class's probability, (rows,), to scores, (rows,).
Base = Callable[[Floats, Floats], Floats]


def base_score(definition: Definition, classes: int) -> Base:
    """The rule S with no penalty. Gneiting and Raftery (2007) survey the built-in ones."""
    if definition.is_open:
        raise RuleError(f"{definition.name} needs `alpha`")
    if definition.name is None:  # only a user's formula needs sympy, which is slow to load
        from decispec.verify.symbolic.derivation import derive
        from decispec.verify.symbolic.numeric import Numeric

        return Numeric(derive(definition, classes, 1).entropy).score
    alpha = float(definition.alpha or 2)
    excess = float((definition.alpha or 2) - 1)
    rules: dict[str, Base] = {
        "brier": lambda p, own: 1 - 2 * own + np.einsum("rk,rk->r", p, p),
        "log": lambda p, own: 0.0 - np.log(own),
        "spherical": lambda p, own: 1 - own / np.sqrt(np.einsum("rk,rk->r", p, p)),
        "tsallis": lambda p, own: _one_less_power(own, excess) / excess - own**excess + (p**alpha).sum(1),
        "pseudospherical": lambda p, own: _one_less_power(own / _norm(p, alpha), excess),
    }
    return rules[definition.name]


def _one_less_power(x: Floats, exponent: float) -> Floats:
    """1 - x**exponent, entry by entry. It keeps its digits where the exponent is near 0."""
    with np.errstate(divide="ignore"):
        return 0.0 - np.expm1(exponent * np.log(x))


def _norm(p: Floats, order: float) -> Floats:
    """Of each row, from (rows, classes) to (rows,)."""
    top = p.max(1)  # so that a high power does not underflow
    norms: Floats = top * ((p / top[:, None]) ** order).sum(1) ** (1 / order)
    return norms
