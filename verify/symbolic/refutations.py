"""Searching for forecasts that refute a premise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.solver.outputs.probing import rounded
from decispec.verify.symbolic.entropy import Entropy
from decispec.verify.symbolic.numeric import Numeric
from decispec.verify.symbolic.precise import sign_of_number
from decispec.verify.symbolic.premises import CONCAVE, CONTINUOUS, CORNER, Premise
from decispec.verify.symbolic.smoothness import singularities
from decispec.verify.symbolic.symbols import Expr, P

_MAX_CLASSES = 2000  # of a forecast that is written out
_MAX_SUPPORT = 12
_SAMPLES = 400
_MARGIN = 1e-6  # relative; far above the error of a score


def refute_entropy(entropy: Entropy, classes: int | None) -> Premise | None:
    """Continuity or concavity, refuted. Floats find the candidates, and exact arithmetic confirms them."""
    if (classes or 0) > _MAX_CLASSES:
        return None
    numeric = Numeric(entropy)
    for p in _forecasts(classes):
        for row in p[~np.isfinite(numeric.entropy(p))][:3]:
            if refuted := _not_finite(entropy, row):
                return refuted
        for q in (p[::-1], _neighbours(p)):
            chords = (numeric.entropy(p) + numeric.entropy(q)) / 2
            dips = np.nan_to_num(chords - numeric.entropy((p + q) / 2))
            deepest = dips.argmax()
            if dips[deepest] > 0 and (refuted := _below_chord(entropy, _exact(p[deepest]), _exact(q[deepest]))):
                return refuted
    for a, b in _across_kinks(entropy, classes or 2):
        if refuted := _below_chord(entropy, a, b):
            return refuted
    return None


def refute_corner(entropy: Entropy, worst: Expr, classes: int | None, top_k: int) -> Premise | None:
    """A forecast that is correct for top-k, and scores above `worst`."""
    if not worst.is_number or (classes or 0) > _MAX_CLASSES:
        return None
    numeric = Numeric(entropy)
    for p in _forecasts(classes):
        if p.shape[1] <= top_k:
            continue
        least_correct = np.sort(p)[:, -top_k]
        scores = np.nan_to_num(numeric.score(p, least_correct))
        if scores.max() > float(worst) + _MARGIN * np.abs(scores).max():
            forecast = p[scores.argmax()].tolist()
            reason = f"{_short(forecast)} scores {scores.max():.6g} when correct"
            return Premise(CORNER, "refuted", reason, {"forecast": forecast})
    return None


def overflows(entropy: Entropy, classes: int | None) -> bool:
    """Even printing a tower of exponentials can hang, so such an entropy goes no further."""
    numeric = Numeric(entropy)
    counts = [min(classes, _MAX_CLASSES)] if classes else range(2, _MAX_SUPPORT + 1)
    for count in counts:
        supports = np.array([[1], [2], [count]])
        uniform = (np.arange(count) < supports) / supports
        if numeric.overflows(uniform):
            return True
    return False


def is_finite_and_real(value: Expr) -> bool:
    """A formula in K or alpha gets the benefit of the doubt."""
    if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
        return False
    return not value.is_number or bool(value.evalf(50, chop=True).is_real)


def _forecasts(classes: int | None) -> Iterator[Floats]:
    """Seeded samples, (rows, classes), the shortest decimals first. The first few classes hold all the probability."""
    rng = np.random.default_rng(0)
    for count in [classes] if classes else (2, 3, 4, 6, _MAX_SUPPORT):
        for digits in (1, 2, 3):
            p = np.zeros((_SAMPLES, count))
            for row in p:
                support = rng.integers(1, min(count, _MAX_SUPPORT) + 1)
                concentration = rng.choice([0.3, 1, 10])
                row[:support] = rounded(rng.dirichlet(np.full(support, concentration)), digits)
            yield p


def _neighbours(p: Floats) -> Floats:
    """Each forecast of (rows, classes), with a little moved from the first class to the second."""
    moved = p.copy()
    step = np.minimum(p[:, 0], 0.01)
    moved[:, 0] -= step
    moved[:, 1] += step
    return moved.round(3)


def _across_kinks(entropy: Entropy, classes: int) -> Iterator[tuple[list[Expr], list[Expr]]]:
    """Ever closer pairs of forecasts, on either side of each kink at the root of a polynomial.

    A faint kink shows only in a pair that is closer than any sample.
    """
    zeros = [sympy.S(0)] * (classes - 2)
    for kink in _kinks(entropy):
        for digits in range(2, 14):
            centre = sympy.Rational(round(kink * 10 ** (digits + 1)), 10 ** (digits + 1))
            step = sympy.Rational(1, 10**digits)
            low, high = centre - step, centre + step
            if low > 0 and high < 1:
                yield [low, 1 - low, *zeros], [high, 1 - high, *zeros]


def _kinks(entropy: Entropy) -> list[float]:
    roots = set()
    for term in entropy.terms:
        for singularity in singularities(term.f):
            polynomial = singularity.argument.as_poly(P)
            if polynomial is not None and (polynomial.domain.is_QQ or polynomial.domain.is_ZZ):
                intervals = polynomial.intervals(inf=0, sup=1, eps=sympy.Rational(1, 10**16))
                roots |= {float(low) for (low, _), _ in intervals}
    return sorted(roots)


def _not_finite(entropy: Entropy, forecast: Floats) -> Premise | None:
    """Continuity, if this forecast, (classes,), refutes it."""
    if is_finite_and_real(entropy.at(_exact(forecast))):
        return None
    reason = f"H is not a finite real number at {_short(forecast.tolist())}"
    return Premise(CONTINUOUS, "refuted", reason, {"forecast": forecast.tolist()})


def _below_chord(entropy: Entropy, a: list[Expr], b: list[Expr]) -> Premise | None:
    """Concavity, if H is lower halfway between two forecasts than its mean at them."""
    at_a, at_b = entropy.at(a), entropy.at(b)
    halfway = entropy.at([(x + y) / 2 for x, y in zip(a, b, strict=True)])
    dip = (at_a + at_b) / 2 - halfway
    if sign_of_number(dip) != 1:
        return None
    first, second = list(map(float, a)), list(map(float, b))
    digits = 6 if float(dip) > 1e-4 * abs(float(halfway)) else 17  # enough to show the dip
    reason = (
        f"H is {float(at_a):.{digits}g} at {_short(first)} and {float(at_b):.{digits}g} at {_short(second)}, "
        f"but only {float(halfway):.{digits}g} halfway between them"
    )
    witness = {"forecasts": [first, second], "entropies": [float(at_a), float(at_b)], "halfway": float(halfway)}
    return Premise(CONCAVE, "refuted", reason, witness)


def _exact(forecast: Floats) -> list[Expr]:
    """The thousandths that a sampled forecast, (classes,), stands for."""
    return [sympy.Rational(round(p * 1000), 1000) for p in forecast]


def _short(forecast: Sequence[float]) -> str:
    shown = ", ".join(f"{p:.15g}" for p in forecast[:_MAX_SUPPORT])
    return f"({shown}, 0, ...)" if len(forecast) > _MAX_SUPPORT else f"({shown})"
