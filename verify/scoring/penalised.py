"""`scale * S + penalty * [wrong]`, row by row (after Ahmadian, Ghatee and Wahlström). Lower is better."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, SupportsFloat, get_args

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.solver.scores.blocks import as_array
from decispec.spec.errors import ScoreError
from decispec.spec.loading.reading import load
from decispec.verify.symbolic.catalogue import Definition, RuleError

Ties = Literal["first", "last", "split", "correct", "incorrect"]
# From forecasts, (rows, classes), and the true class's probability, (rows,), to scores, (rows,).
Base = Callable[[Floats, Floats], Floats]

_JUST_BELOW = 1 - 1e-14  # by more than the rounding of a forecast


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


def _is_amount(value: object) -> bool:
    """Whether it is a finite number of at least 0."""
    return isinstance(value, SupportsFloat) and not isinstance(value, str) and 0 <= float(value) < math.inf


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
    costs: tuple[float, float] | None = None  # of a false positive and a false negative

    def __post_init__(self) -> None:
        if self.penalty != "published" and not _is_amount(self.penalty):
            raise RuleError(f"the penalty must be 'published' or a finite number of at least 0, not {self.penalty!r}")
        if not (_is_amount(self.scale) and self.scale):
            raise RuleError(f"the scale must be a number above 0, not {self.scale!r}")
        if self.ties not in get_args(Ties):
            raise RuleError(f"ties must be first, last, split, correct or incorrect, not {self.ties!r}")
        if not isinstance(self.top_k, int | np.integer) or self.top_k < 1:
            raise RuleError(f"top_k must be a whole number of at least 1, not {self.top_k!r}")
        if self.costs is not None:
            are_valid = len(self.costs) == 2 and all(_is_amount(cost) and cost for cost in self.costs)
            if not are_valid or self.top_k > 1:
                raise RuleError("costs are (false positive, false negative), both above 0, and do not go with top_k")

    def uniform_score(self, support: int, classes: int) -> float:
        """The entropy of a forecast that is uniform on some of the classes."""
        p = (np.arange(classes) < support)[None] / support
        return float(base_score(self.definition, classes)(p, p[:, 0])[0])

    def penalty_at(self, classes: int) -> float:
        """The penalty as a number."""
        if self.penalty != "published":
            return float(self.penalty)
        if self.top_k == 1:
            spread = self.uniform_score(classes, classes) - self.uniform_score(1, classes)
            return spread if self.costs is None else self._published_under_costs(spread, *sorted(self.costs))
        with np.errstate(divide="ignore"):  # a correct forecast may give the true class nothing
            worst = float(base_score(self.definition, classes)(np.eye(1, classes), np.zeros(1))[0])
        if not math.isfinite(worst):
            raise RuleError("no finite penalty makes this rule superior for top-k")
        return worst - self.uniform_score(1, classes)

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

    def parts(self, probabilities: Any, truth: Any) -> tuple[Floats, Floats, Floats]:
        """Each row's base score, its wrongness, and its penalised score, as (rows,) each.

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
        if self.costs is not None and classes != 2:
            raise RuleError("costs are for two classes")
        output = {"kind": "choice", "labels": [f"column {i}" for i in range(classes)]}
        spec = load({"decispec": 1, "scores": {"kind": "probabilities"}, "output": output})
        y, base, head = y.astype(np.intp), base_score(self.definition, classes), Head(spec)
        plain, wrong = np.empty(len(p)), np.empty(len(p))
        for block in head.screen.passed(head.blocks(Rows(p))):
            rows, q = slice(block.rows[0], block.rows[-1] + 1), np.maximum(block.values, 0)
            wrong[rows] = wrongness(q if self.costs is None else q * self.costs, y[rows], self.ties, self.top_k)
            q /= np.einsum("rk->r", q)[:, None]
            with np.errstate(divide="ignore"):
                plain[rows] = base(q, q[np.arange(len(q)), y[rows]])
        if np.isnan(plain).any():
            row = int(np.isnan(plain).argmax())
            raise RuleError(f"the entropy {self.definition.entropy} gives no real score at row {row}")
        charged = wrong if self.costs is None else wrong * np.array(self.costs)[y]
        return plain, wrong, float(self.scale) * plain + self.penalty_at(classes) * charged

    def misranked(self, probabilities: Any, truth: Any) -> Misranked:
        """Takes what `parts` does."""
        _, wrong, scores = self.parts(probabilities, truth)
        correct = scores[wrong == 0]
        incorrect = np.sort(scores[wrong == 1])
        as_good = np.searchsorted(incorrect, correct, side="right")  # how many, for each correct forecast
        return Misranked(int(as_good.sum()), len(correct) * len(incorrect))
