"""Penalised scoring rules: their bounds, and their values on arrays."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Literal

from decispec.solver.arrays import Floats
from decispec.verify.scoring.penalised import Metric, Misranked, Ties
from decispec.verify.symbolic.catalogue import RuleError, define

if TYPE_CHECKING:
    from decispec.verify.symbolic.bounds import Bounds


def bounds(
    rule: str | None = None,
    classes: int | None = None,
    *,
    entropy: str | None = None,
    alpha: float | None = None,
    top_k: int = 1,
    costs: tuple[float, float] | None = None,
) -> Bounds:
    """Derive a rule's superiority endpoints and its infimal penalty.

    `costs` are (false positive, false negative), for two classes. Raises RuleError, with a witness, for an entropy
    that is not concave.
    """
    from decispec.verify.symbolic.bounds import bounds_of  # sympy is slow to load

    metric = Metric(define(rule, entropy, alpha), top_k=top_k, costs=costs)
    try:
        classes = None if classes is None else operator.index(classes)
    except TypeError:
        raise RuleError(f"classes must be a whole number, not {classes!r}") from None
    if costs is not None and classes not in (None, 2):
        raise RuleError("costs are for two classes")
    return bounds_of(metric.definition, classes if costs is None else 2, int(top_k), costs)


def _metric(
    rule: str,
    penalty: float | Literal["published"],
    entropy: str | None = None,
    alpha: float | None = None,
    **options: Any,
) -> Metric:
    """An entropy takes the place of the default rule."""
    name = None if entropy is not None and rule == "brier" else rule
    return Metric(define(name, entropy, alpha), penalty, **options)


def score(
    probabilities: Any,
    truth: Any,
    rule: str = "brier",
    penalty: float | Literal["published"] = 0.0,
    *,
    entropy: str | None = None,
    alpha: float | None = None,
    scale: float = 1.0,
    ties: Ties = "first",
    top_k: int = 1,
    costs: tuple[float, float] | None = None,
) -> Floats:
    """`scale * S + penalty * [wrong]` for each row; lower is better.

    `probabilities` is (rows, classes), and `truth`, (rows,), holds column indices. Returns (rows,).
    Nothing is clipped: under `log`, a true class with probability 0 scores infinity.
    """
    metric = _metric(rule, penalty, entropy, alpha, scale=scale, ties=ties, top_k=top_k, costs=costs)
    _, _, scores = metric.parts(probabilities, truth)
    return scores


def misranked_pairs(
    probabilities: Any,
    truth: Any,
    rule: str = "brier",
    penalty: float | Literal["published"] = 0.0,
    **options: Any,
) -> Misranked:
    """How many pairs of a correct and an incorrect forecast the rule ranks the wrong way. Takes `score`'s options."""
    return _metric(rule, penalty, **options).misranked(probabilities, truth)
