"""Penalised scoring rules: their bounds, and their values on arrays."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Literal

from decispec.solver.arrays import Floats
from decispec.verify.scoring.costs import Ties, costs_of
from decispec.verify.scoring.penalised import Metric, Misranked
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
    costs: Any = None,
) -> Bounds:
    """Derive a rule's superiority endpoints and its infimal penalty.

    `costs` are a square matrix with a row for each action and a zero diagonal, or (false positive, false negative).
    Raises RuleError, with a witness, for an entropy that is not concave.
    """
    from decispec.verify.scoring.under_costs import bounds_under  # sympy is slow to load
    from decispec.verify.symbolic.bounds import bounds_of

    metric = Metric(define(rule, entropy, alpha), top_k=top_k, costs=costs_of(costs))
    try:
        classes = None if classes is None else operator.index(classes)
    except TypeError:
        raise RuleError(f"classes must be a whole number, not {classes!r}") from None
    if metric.costs is None:
        return bounds_of(metric.definition, classes, int(top_k), None)
    if classes not in (None, metric.costs.classes):
        raise RuleError(f"the costs are for {metric.costs.classes} classes, not for {classes}")
    return bounds_under(metric.definition, metric.costs)


def _metric(
    rule: str,
    penalty: float | Literal["published"],
    entropy: str | None = None,
    alpha: float | None = None,
    costs: Any = None,
    **options: Any,
) -> Metric:
    """An entropy takes the place of the default rule."""
    name = None if entropy is not None and rule == "brier" else rule
    return Metric(define(name, entropy, alpha), penalty, costs=costs_of(costs), **options)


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
    costs: Any = None,
) -> Floats:
    """`scale * S + penalty * [wrong]` for each row; lower is better.

    `probabilities` is (rows, classes), and `truth`, (rows,), holds column indices. Returns (rows,).
    With `costs`, as for `bounds`, the penalty is multiplied by what the Bayes action costs.
    Nothing is clipped: under `log`, a true class with probability 0 scores infinity.
    """
    metric = _metric(rule, penalty, entropy, alpha, scale=scale, ties=ties, top_k=top_k, costs=costs)
    return metric.parts(probabilities, truth).scores


def misranked_pairs(
    probabilities: Any,
    truth: Any,
    rule: str = "brier",
    penalty: float | Literal["published"] = 0.0,
    **options: Any,
) -> Misranked:
    """How many pairs of a correct and an incorrect forecast the rule ranks the wrong way. Takes `score`'s options."""
    return _metric(rule, penalty, **options).misranked(probabilities, truth)
