"""The costs that a penalty can be multiplied by. A forecast is then correct if its Bayes action is the true class."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, SupportsFloat

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.kernels.records import TIE
from decispec.verify.symbolic.catalogue import RuleError

Ties = Literal["first", "last", "split", "correct", "incorrect"]
_FORMS = "costs are (false positive, false negative), or a square matrix with a row for each action"


def is_amount(value: object) -> bool:
    """Whether it is a finite number of at least 0."""
    return isinstance(value, SupportsFloat) and not isinstance(value, str) and 0 <= float(value) < math.inf


class Pair(NamedTuple):
    """For two classes, of which the second is the positive."""

    false_positive: float
    false_negative: float

    @property
    def classes(self) -> int:
        return 2


@dataclass(frozen=True)
class Matrix:
    """`rows[action][truth]`, with 0 on the diagonal."""

    rows: tuple[tuple[float, ...], ...]

    @property
    def classes(self) -> int:
        return len(self.rows)

    @property
    def errors(self) -> dict[tuple[int, int], float]:
        """The cells off the diagonal."""
        return {(a, y): cost for a, row in enumerate(self.rows) for y, cost in enumerate(row) if a != y}


Costs = Pair | Matrix


def costs_of(given: Any) -> Costs | None:
    """Check what the user gave. Raises RuleError."""
    if given is None or isinstance(given, Matrix):
        return given
    try:
        table = np.asarray(given, float)
    except (TypeError, ValueError, OverflowError):
        raise RuleError(_FORMS) from None
    if table.shape == (2,):
        if not all(is_amount(cost) and cost for cost in given):
            raise RuleError("the costs of a false positive and a false negative must both be above 0")
        return Pair(*given)
    if table.ndim != 2 or not 2 <= table.shape[0] == table.shape[1]:
        raise RuleError(f"{_FORMS}; found the shape {table.shape}")
    is_right = np.eye(len(table), dtype=bool)
    for is_bad, rule in (
        (~np.isfinite(table) | (table < 0), "a cost must be a finite number of at least 0"),
        (is_right & (table != 0), "the right action must cost 0; subtract that cell from its whole column"),
    ):
        for action, truth in np.argwhere(is_bad):
            raise RuleError(f"costs[{action}][{truth}] is {table[action, truth]:g}, and {rule}")
    if len(table) == 2 and table[~is_right].all():
        return Pair(float(table[1, 0]), float(table[0, 1]))
    return Matrix(tuple(map(tuple, table.tolist())))


def mistakes(costs: Matrix, p: Floats, truth: Ints, ties: Ties) -> tuple[Floats, Floats]:
    """Whether each row's Bayes action is wrong, and what it costs. Risks tie where they do for a decoder.

    p: (rows, classes).
    truth: (rows,), column indices.
    """
    table, actions = np.array(costs.rows), np.arange(costs.classes)
    risks = np.einsum("ry,ay->ra", p, table)
    is_best, is_right = risks <= risks.min(1, keepdims=True) * (1 + TIE), actions == truth[:, None]
    if ties in ("correct", "incorrect"):
        is_preferred = is_best & (is_right if ties == "correct" else ~is_right)
        is_best = np.where(is_preferred.any(1, keepdims=True), is_preferred, is_best)
    if ties != "split":
        taken = actions[-1] - is_best[:, ::-1].argmax(1) if ties == "last" else is_best.argmax(1)
        is_best = actions == taken[:, None]
    count = is_best.sum(1)
    return (is_best & ~is_right).sum(1) / count, (is_best * table.T[truth]).sum(1) / count
