"""Scores for counterexamples: short, of the declared kind, and ready to be passed back in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.scores.belief import SURE, log
from decispec.spec.fields import for_each, in_order
from decispec.spec.fit import PROBABILITIES, Supply
from decispec.spec.model import Spec
from decispec.spec.scores import Platt, Temperature

_FLOOR = -50.0  # stands for the logarithm of 0, which JSON cannot hold


def prior_weights(spec: Spec) -> Floats:
    """The factor that the prior puts on each label's probability."""
    if spec.scores.prior is None:
        return np.ones(len(spec.output.labels))
    trained, deployed = (np.array(in_order(shares, spec.output.labels)) for _, shares in spec.scores.prior)
    weights = deployed / trained
    return np.maximum(weights / weights.max(), 1e-12)


def rounded(p: Floats, digits: int) -> Floats:
    """A distribution in so many decimals that still sums to 1."""
    units = p * 10**digits
    whole = np.floor(units + 1e-6)
    whole[np.argsort(whole - units, kind="stable")[: round(10**digits - whole.sum())]] += 1
    return whole / 10**digits


def approaches(edge: Floats, inside: Floats) -> Iterator[Floats]:
    """Distributions ever nearer to a point on a region's edge, from within it, the shortest first."""
    for digits in range(1, 14):
        for step in (0, 1, 2, 5, 10, 30, 100):
            share = min(step / 10**digits, 1)
            yield rounded((1 - share) * edge + share * inside, digits)


def declared_scores(spec: Spec, p: Floats) -> Any:
    """One row of scores that the model's probabilities `p` could have come from.

    A calibration is undone as far as it can be, so callers replay what they get.
    """
    kind, positive = spec.scores.kind, spec.scores.positive
    each_alone = positive is not None or PROBABILITIES[spec.form][0] is Supply.MARGINALS
    p = np.asarray(p[spec.output.labels.index(positive)] if positive else p)
    if kind == "samples":
        return (np.arange(20)[:, None] < np.round(p * 20)).astype(int).tolist()
    if kind in ("utilities", "costs"):
        return (np.round(p - 0.5 * each_alone, 12) * (-1 if kind == "costs" else 1)).tolist()
    if kind in ("probabilities", "marginals") and not spec.scores.calibration:
        return p.tolist()
    logits = np.clip(log(p) - log(1 - p) if each_alone else log(p), _FLOOR, -_FLOOR)
    if spec.scores.calibration:
        logits = _uncalibrated(spec, p, logits, each_alone)
    if not each_alone and kind in ("probabilities", "log_probabilities"):
        logits = logits - np.logaddexp.reduce(logits, -1, keepdims=True)
    if kind in ("probabilities", "marginals"):
        return (np.exp(-np.logaddexp(0, -logits)) if each_alone else np.exp(logits)).tolist()
    digits = max((len(np.format_float_positional(x)) for x in p.ravel()[:50]), default=3) + 1
    return (np.round(logits, digits) + 0.0).tolist()


def _uncalibrated(spec: Spec, p: Floats, logits: Floats, each_alone: bool) -> Floats:
    fitted, columns = spec.scores.calibration, spec.columns or ("",)
    assert fitted is not None
    if isinstance(fitted, Temperature):
        return logits * fitted.temperature
    width = p.shape[-1] if p.ndim else 1
    maps = (columns * width)[:width] if spec.form in ("tree", "matching") else columns
    if isinstance(fitted, Platt):
        slope, intercept = (np.array(for_each(numbers, maps)) for numbers in (fitted.slope, fitted.intercept))
        odds = np.clip(log(p) - log(1 - p), _FLOOR, -_FLOOR)
        evidence = np.clip((odds - intercept) / np.where(slope == 0, 1, slope), -SURE, SURE)
    else:
        knots = [np.transpose(each) for each in for_each(fitted.knots, maps)]
        evidence = np.stack([np.interp(np.atleast_1d(p)[..., i], y, x) for i, (x, y) in enumerate(knots)], -1)
    evidence = evidence.reshape(p.shape)
    return evidence if each_alone or spec.scores.kind in ("margins", "ranking_scores") else -np.logaddexp(0, -evidence)


def shown_scores(spec: Spec, scores: Any) -> str:
    """Of a long row, the labels that stand out from the rest."""
    if np.ndim(scores) != 1 or len(scores) <= 12:
        return shown(scores)
    ((usual, _),) = Counter(scores).most_common(1)
    others = {label: score for label, score in zip(spec.columns, scores, strict=True) if score != usual}
    return f"{shown(others)} (the others {shown(usual)})"


def shown(value: Any, most: int = 12) -> str:
    """A witness's part, short enough for a message."""
    if isinstance(value, dict):
        items = [f"{key}: {shown(item)}" for key, item in list(value.items())[:most]]
        return "{" + ", ".join(items) + (", ...}" if len(value) > most else "}")
    if isinstance(value, list):
        return "[" + ", ".join(shown(item) for item in value[:most]) + (", ...]" if len(value) > most else "]")
    return f"{value:.10g}" if isinstance(value, float) else str(value)
