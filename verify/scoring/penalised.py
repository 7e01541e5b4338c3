"""`scale * S + penalty * [wrong]`, row by row. Lower is better."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.scores.blocks import Batch, as_array
from decispec.solver.scores.screening import Screen
from decispec.spec.errors import ScoreError
from decispec.spec.loading.reading import load
from decispec.verify.symbolic.catalogue import Definition, RuleError

Ties = Literal["first", "last", "split", "correct", "incorrect"]
Base = Callable[[Floats, Floats], Floats]  # (the forecasts, the true class's probability) -> scores


def base_score(definition: Definition, classes: int) -> Base:
    if definition.is_open:
        raise RuleError(f"{definition.name} needs `alpha`")
    if definition.name is None:
        from decispec.verify.symbolic.derivation import derive
        from decispec.verify.symbolic.numeric import Numeric

        return Numeric(derive(definition, classes, 1).entropy).score
    a = float(definition.alpha or 2)

    def norm(p: Floats) -> Floats:
        top = p.max(1)  # so that a high power does not underflow
        return top * ((p / top[:, None]) ** a).sum(1) ** (1 / a)

    rules: dict[str, Base] = {
        "brier": lambda p, own: 1 - 2 * own + np.einsum("rk,rk->r", p, p),
        "log": lambda p, own: 0.0 - np.log(own),
        "spherical": lambda p, own: 1 - own / np.sqrt(np.einsum("rk,rk->r", p, p)),
        "tsallis": lambda p, own: (1 - a * own ** (a - 1)) / (a - 1) + (p**a).sum(1),
        "pseudospherical": lambda p, own: 1 - (own / norm(p)) ** (a - 1),
    }
    return rules[definition.name]


def wrongness(p: Floats, truth: Ints, ties: Ties, top_k: int = 1) -> Floats:
    """1 where the true class is not among the top k, 0 where it is, and a share on a split tie."""
    own = p[np.arange(len(p)), truth][:, None]
    ones = np.ones(p.shape[1], np.float32)
    ahead, level = (p > own) @ ones, p == own
    wrong = (ahead >= top_k) * 1.0
    if ties == "correct" or np.count_nonzero(level) == len(p):
        return wrong
    tied = level.sum(1)
    if ties == "split":
        return 1 - np.clip((top_k - ahead.astype(float)) / tied, 0, 1)
    before = (level & (np.arange(p.shape[1]) < truth[:, None])).sum(1)
    losing = {"first": before, "last": tied - 1 - before, "incorrect": tied - 1}[ties]
    return (ahead + losing >= top_k) * 1.0


class Misranked(NamedTuple):
    """Of all pairs of a correct and an incorrect forecast, those in which the correct one scores no better."""

    pairs: int
    out_of: int


@dataclass(frozen=True)
class Metric:
    definition: Definition
    penalty: float | Literal["published"] = 0.0
    scale: float = 1.0
    ties: Ties = "first"
    top_k: int = 1
    costs: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        def is_number(value: Any) -> bool:
            return not isinstance(value, str) and hasattr(value, "__float__") and 0 <= float(value) < math.inf

        if self.penalty != "published" and not is_number(self.penalty):
            raise RuleError(f"the penalty must be 'published' or a finite number of at least 0, not {self.penalty!r}")
        if not (is_number(self.scale) and self.scale):
            raise RuleError(f"the scale must be a number above 0, not {self.scale!r}")
        if self.ties not in ("first", "last", "split", "correct", "incorrect"):
            raise RuleError(f"ties must be first, last, split, correct or incorrect, not {self.ties!r}")
        if not isinstance(self.top_k, int | np.integer) or self.top_k < 1:
            raise RuleError(f"top_k must be a whole number of at least 1, not {self.top_k!r}")
        if self.costs is not None and (
            len(self.costs) != 2 or not all(is_number(c) and c for c in self.costs) or self.top_k > 1
        ):
            raise RuleError("costs are (false positive, false negative), both above 0, and do not go with top_k")

    def uniform_score(self, support: int, classes: int) -> float:
        """The entropy of a forecast that is uniform on some of the classes."""
        p = (np.arange(classes) < support)[None] / support
        return float(base_score(self.definition, classes)(p, p[:, 0])[0])

    def penalty_at(self, classes: int) -> float:
        if self.penalty != "published":
            return float(self.penalty)
        if self.top_k == 1:
            return self.uniform_score(classes, classes) - self.uniform_score(1, classes)
        with np.errstate(divide="ignore"):  # a correct forecast may give the true class nothing
            worst = float(base_score(self.definition, classes)(np.eye(1, classes), np.zeros(1))[0])
        if not math.isfinite(worst):
            raise RuleError("no finite penalty makes this rule superior for top-k")
        return worst - self.uniform_score(1, classes)

    def parts(self, probabilities: Any, truth: Any) -> tuple[Floats, Floats, Floats]:
        """Each row's base score, its wrongness, and its penalised score."""
        p, y = as_array(probabilities, "probabilities"), as_array(truth, "true classes")
        if p.ndim != 2 or p.shape[1] < 2 or y.shape != p.shape[:1]:
            raise ScoreError(
                f"expected probabilities (rows, 2 or more classes) and truth (rows,); found {p.shape} and {y.shape}"
            )
        classes = p.shape[1]
        if (unknown := ~((y >= 0) & (y < classes) & (y == np.round(y)))).any():
            raise ScoreError(
                f"the truth is {y[unknown.argmax()]}, not a column index from 0 to {classes - 1}",
                int(unknown.argmax()),
            )
        if self.costs and classes != 2:
            raise RuleError("costs are for two classes")
        output = {"kind": "choice", "labels": [f"column {i}" for i in range(classes)]}
        spec = load({"decispec": 1, "scores": {"kind": "probabilities"}, "output": output})
        y, base, screen = y.astype(np.intp), base_score(self.definition, classes), Screen(spec)
        plain, wrong = np.empty(len(p)), np.empty(len(p))
        for block in Batch(spec, p):
            if flaws := screen.flaws(block):
                raise flaws[0].error(block, int(flaws[0].rows.argmax()))
            rows, q = slice(block.rows[0], block.rows[-1] + 1), np.maximum(block.values, 0)
            wrong[rows] = wrongness(q * self.costs if self.costs else q, y[rows], self.ties, self.top_k)
            q /= np.einsum("rk->r", q)[:, None]
            with np.errstate(divide="ignore"):
                plain[rows] = base(q, q[np.arange(len(q)), y[rows]])
        charged = wrong * np.array(self.costs)[y] if self.costs else wrong
        return plain, wrong, float(self.scale) * plain + self.penalty_at(classes) * charged

    def misranked(self, probabilities: Any, truth: Any) -> Misranked:
        _, wrong, scores = self.parts(probabilities, truth)
        correct, incorrect = scores[wrong == 0], np.sort(scores[wrong == 1])
        return Misranked(int(np.searchsorted(incorrect, correct, side="right").sum()), len(correct) * len(incorrect))
