"""Scores for counterexamples: short, of the declared kind, and ready to be passed back in."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.solver.outputs.probing import rounded
from decispec.solver.scores.belief import Distribution
from decispec.spec.model import Spec

Scores = Any  # one row, as nested lists of numbers
Witness = dict[str, Any]  # plain data, whose keys each rule documents


def approaches(edge: Floats, inside: Floats) -> Iterator[Floats]:
    """Distributions ever nearer to a point on a region's edge, from within it, the shortest first."""
    for digits in range(1, 14):
        for step in (0, 1, 2, 5, 10, 30, 100):
            share = min(step / 10**digits, 1)
            yield rounded((1 - share) * edge + share * inside, digits)
    for share in (0.0, *(10.0**-digits for digits in (*range(15), *range(15, 300, 5)))):  # for thinner regions
        yield (1 - share) * edge + share * inside


def declared_scores(head: Head, p: Floats) -> Scores:
    """One row of scores that the model's probabilities `p` could have come from. Callers replay what they get."""
    transforms = head.transforms
    scores = head.scores_for(p)
    if transforms.reading.is_logarithmic:  # keep about as many digits as the probabilities have
        scored = transforms.both_labels.invert(Distribution(p)).values if transforms.both_labels else p
        digits = max((len(np.format_float_positional(x)) for x in scored.ravel()[:50]), default=3) + 1
        scores = np.round(scores, digits) + 0.0  # adding 0 turns -0 into 0
    return scores.tolist()


def shown_scores(spec: Spec, scores: Scores) -> str:
    """Of a long row, the labels that stand out from the rest."""
    if np.ndim(scores) != 1 or len(scores) <= 12:
        return shown(scores)
    usual = statistics.mode(scores)
    others = {label: score for label, score in zip(spec.columns, scores, strict=True) if score != usual}
    return f"{shown(others)} (the others {shown(usual)})"


def shown(value: object, most: int = 12) -> str:
    """A witness's part, short enough for a message."""
    if isinstance(value, dict):
        items = [f"{key}: {shown(item)}" for key, item in list(value.items())[:most]]
        return "{" + ", ".join(items) + (", ...}" if len(value) > most else "}")
    if isinstance(value, list):
        return "[" + ", ".join(shown(item) for item in value[:most]) + (", ...]" if len(value) > most else "]")
    return f"{value:.10g}" if isinstance(value, float) else str(value)
