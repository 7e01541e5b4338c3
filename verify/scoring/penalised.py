"""`scale * S + penalty * [wrong]`, row by row (after Ahmadian, Ghatee and Wahlström). Lower is better."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.solver.scores.blocks import as_array
from decispec.spec.errors import ScoreError
from decispec.spec.loading.reading import load
from decispec.verify.scoring.base import base_score
from decispec.verify.scoring.costs import Costs, Matrix, Pair, Ties, is_amount, mistakes
from decispec.verify.symbolic.catalogue import Definition, RuleError

_JUST_BELOW = 1 - 1e-14  # by more than the rounding of a forecast


def wrongness(p: Floats, truth: Ints, ties: Ties, top_k: int = 1) -> Floats:
    """1 where the true class is not among the top k, 0 where it is, and a share on a split tie.

    p: (rows, classes).
    truth: (rows,), column indices.
    Returns (rows,).
    """
    rows, classes = p.shape
    own = p[np.arange(rows), truth][:, None]
    ahead = (p > own).astype(np.float32) @ np.ones(classes, np.float32)  # a product counts faster than a sum
    is_level = p == own
    if ties == "correct" or np.count_nonzero(is_level) == rows:
        return np.where(ahead >= top_k, 1.0, 0.0)
    tied: Ints = is_level.sum(1)  # with the true class
    if ties == "split":
        places_left = top_k - ahead.astype(float)
        chance_of_a_place: Floats = np.clip(places_left / tied, 0, 1)
        return 1 - chance_of_a_place
    tied_before = (is_level & (np.arange(classes) < truth[:, None])).sum(1)
    lost_ties = {"first": tied_before, "last": tied - 1 - tied_before, "incorrect": tied - 1}[ties]
    return np.where(ahead + lost_ties >= top_k, 1.0, 0.0)


class Parts(NamedTuple):
    """Each is (rows,)."""

    plain: Floats  # the rule with no penalty or scale
    wrong: Floats
    charged: Floats  # what the penalty is multiplied by: `wrong`, or under costs the cost of the Bayes action
    scores: Floats


class Misranked(NamedTuple):
    """Of all pairs of a correct and an incorrect forecast, those in which the correct one scores no better."""

    pairs: int
    out_of: int


@dataclass(frozen=True)
class Metric:
    """A scoring rule with its penalty, and what counts as a wrong forecast. It checks its own settings."""

    definition: Definition
    penalty: float | Literal["published"] = 0.0
    scale: float = 1.0
    ties: Ties = "first"
    top_k: int = 1
    costs: Costs | None = None

    def __post_init__(self) -> None:
        if self.penalty != "published" and not is_amount(self.penalty):
            raise RuleError(f"the penalty must be 'published' or a finite number of at least 0, not {self.penalty!r}")
        if not (is_amount(self.scale) and self.scale):
            raise RuleError(f"the scale must be a number above 0, not {self.scale!r}")
        if self.ties not in get_args(Ties):
            raise RuleError(f"ties must be first, last, split, correct or incorrect, not {self.ties!r}")
        if not isinstance(self.top_k, int | np.integer) or self.top_k < 1:
            raise RuleError(f"top_k must be a whole number of at least 1, not {self.top_k!r}")
        if self.costs is not None and self.top_k > 1:
            raise RuleError("costs do not go with top_k")

    def uniform_score(self, support: int, classes: int) -> float:
        """The entropy of a forecast that is uniform on some of the classes."""
        p = (np.arange(classes) < support)[None] / support
        return float(base_score(self.definition, classes)(p, p[:, 0])[0])

    def penalty_at(self, classes: int) -> float:
        """The penalty as a number."""
        if self.penalty != "published":
            return float(self.penalty)
        if isinstance(self.costs, Matrix):
            return self._published_under_matrix(self.costs)
        if self.top_k == 1:
            spread = self.uniform_score(classes, classes) - self.uniform_score(1, classes)
            return spread if self.costs is None else self._published_under_costs(spread, *sorted(self.costs))
        with np.errstate(divide="ignore"):  # a correct forecast may give the true class nothing
            worst = float(base_score(self.definition, classes)(np.eye(1, classes), np.zeros(1))[0])
        if not math.isfinite(worst):
            raise RuleError("no finite penalty makes this rule superior for top-k")
        return worst - self.uniform_score(1, classes)

    def _published_under_matrix(self, costs: Matrix) -> float:
        from decispec.verify.scoring.under_costs import bounds_under  # sympy is slow to load

        penalty = float(bounds_under(self.definition, costs).published_penalty)
        if not math.isfinite(penalty):
            raise RuleError("no finite penalty is known to make this rule superior under these costs")
        return penalty

    def _published_under_costs(self, spread: float, cheaper: float, dearer: float) -> float:
        """The cheaper error pays for the overlap at the cut-off, and for `spread` besides, as it does without costs."""
        odds = float(cheaper) / float(dearer) * _JUST_BELOW  # at a kink, the steeper side counts
        forecast = np.array([odds, 1.0]) / (1 + odds)
        with np.errstate(divide="ignore"):
            if_unlikely, if_likely = base_score(self.definition, 2)(np.array([forecast, forecast]), forecast).tolist()
        penalty: float = (if_unlikely - if_likely + spread) / float(cheaper)
        if not math.isfinite(penalty):
            raise RuleError("the published penalty is beyond float64 at these costs")
        return penalty

    def _mistakes(self, p: Floats, truth: Ints) -> tuple[Floats, Floats]:
        """Each row's wrongness, and what the penalty is multiplied by."""
        if isinstance(self.costs, Matrix):
            return mistakes(self.costs, p, truth, self.ties)
        if isinstance(self.costs, Pair):
            wrong = wrongness(p * self.costs, truth, self.ties)
            return wrong, wrong * np.array(self.costs)[truth]
        wrong = wrongness(p, truth, self.ties, self.top_k)
        return wrong, wrong

    def parts(self, probabilities: Any, truth: Any) -> Parts:
        """Of each row's score.

        probabilities: (rows, classes).
        truth: (rows,), column indices.
        """
        p, y = as_array(probabilities, "probabilities"), as_array(truth, "true classes")
        if p.ndim != 2 or p.shape[1] < 2 or y.shape != p.shape[:1]:
            raise ScoreError(
                f"expected probabilities (rows, 2 or more classes) and truth (rows,); found {p.shape} and {y.shape}"
            )
        classes = p.shape[1]
        is_index = (y >= 0) & (y < classes) & (y == np.round(y))
        if not is_index.all():
            row = int(is_index.argmin())
            raise ScoreError(f"the truth is {y[row]}, not a column index from 0 to {classes - 1}", row)
        if self.costs is not None and classes != self.costs.classes:
            raise RuleError(f"the costs are for {self.costs.classes} classes, and the probabilities have {classes}")
        output = {"kind": "choice", "labels": [f"column {i}" for i in range(classes)]}
        spec = load({"decispec": 1, "scores": {"kind": "probabilities"}, "output": output})
        y, base, head = y.astype(np.intp), base_score(self.definition, classes), Head(spec)
        plain, wrong, charged = np.empty((3, len(p)))
        for block in head.screen.passed(head.blocks(Rows(p))):
            rows, q = slice(block.rows[0], block.rows[-1] + 1), np.maximum(block.values, 0)
            wrong[rows], charged[rows] = self._mistakes(q, y[rows])
            q /= np.einsum("rk->r", q)[:, None]
            with np.errstate(divide="ignore"):
                plain[rows] = base(q, q[np.arange(len(q)), y[rows]])
        if np.isnan(plain).any():
            row = int(np.isnan(plain).argmax())
            raise RuleError(f"the entropy {self.definition.entropy} gives no real score at row {row}")
        return Parts(plain, wrong, charged, float(self.scale) * plain + self.penalty_at(classes) * charged)

    def misranked(self, probabilities: Any, truth: Any) -> Misranked:
        """Takes what `parts` does."""
        _, wrong, _, scores = self.parts(probabilities, truth)
        correct = scores[wrong == 0]
        incorrect = np.sort(scores[wrong == 1])
        as_good = np.searchsorted(incorrect, correct, side="right")  # how many, for each correct forecast
        return Misranked(int(as_good.sum()), len(correct) * len(incorrect))
