"""Fitting a map from scores to probabilities, and measuring it on held-out rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from decispec.solver.answer import Control, cores
from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Program
from decispec.solver.scores.belief import declared
from decispec.solver.scores.blocks import Block
from decispec.solver.truth import indicator, realised
from decispec.spec.errors import ScoreError, missing_extra
from decispec.spec.fit import SUPPLIES, Supply
from decispec.spec.model import Spec
from decispec.spec.scores import Calibration, Isotonic, Platt, Temperature
from decispec.verify.sample import Data, Sample

FOLDS = 5
FEWEST_ROWS = 20
MOST_ROWS = 200_000
NEUTRAL = Temperature(kind="temperature", temperature=1.0)
Labelled = list[tuple[Block, Ints]]


@dataclass(frozen=True)
class Fit:
    """Each measure is a mean over held-out rows: log loss, Brier score, and the realised loss of the decisions."""

    calibration: Calibration
    rows: int
    before: Floats
    after: Floats


def _program(spec: Spec, calibration: Calibration | None) -> Program:
    """A map comes before the prior and says nothing of a batch, so it is fitted and judged without them."""
    scores = spec.scores.model_copy(update={"calibration": calibration, "prior": None})
    return Program(spec.replace(scores=scores, batch=()))


def default_method(spec: Spec) -> str:
    is_softmax = _program(spec, NEUTRAL).supply is Supply.DISTRIBUTION and len(spec.columns) not in (1, 2)
    return "temperature" if is_softmax else "platt"


def calibrate(spec: Spec, parts: Iterable[Data], method: str) -> Fit:
    sample = Sample(_program(spec, NEUTRAL), parts, MOST_ROWS)
    for error, _ in sample.errors.values():
        raise error
    if not sample.has_truth:
        raise ScoreError("the truth is missing: name its column with `table.truth`, or pass --truth")
    if sample.size < FEWEST_ROWS:
        raise ScoreError(f"a calibration needs at least {FEWEST_ROWS} labelled rows; there are {sample.size}")
    data = list(sample.labelled())
    if len(np.unique(np.concatenate([truth.ravel() for _, truth in data]))) < 2:
        raise ScoreError("every row has the same truth, so there is nothing to fit a map to")
    starts = np.cumsum([0, *(len(truth) for _, truth in data)])
    folds = np.split(np.random.default_rng(0).permutation(starts[-1]) % FOLDS, starts[1:-1])

    def part(fold: int, held_out: bool) -> Labelled:
        masks = ((own == fold) == held_out for own in folds)
        return [(block.take(kept), truth[kept]) for (block, truth), kept in zip(data, masks, strict=True) if kept.any()]

    after = sum(_sums(_program(spec, _fit(spec, part(fold, False), method)), part(fold, True)) for fold in range(FOLDS))
    before = _sums(_program(spec, NEUTRAL), data)
    return Fit(_fit(spec, data, method), sample.size, before / sample.size, after / sample.size)


def _log_loss(program: Program, block: Block, truth: Ints) -> tuple[float, float]:
    """With the Brier score, summed over the rows."""
    p, y = program.probabilities(block), indicator(program, block, truth)
    chances = np.where(y, p, 1 - p) if program.supply is Supply.MARGINALS else p[y > 0]
    return -np.log(np.maximum(chances, 1e-300)).sum(), ((p - y) ** 2).sum()


def _sums(program: Program, data: Labelled) -> Floats:
    sums = np.zeros(3)
    for block, truth in data:
        answer = program.solve(block, Control(jobs=cores()))[0]
        sums += (
            *_log_loss(program, block, truth),
            realised(program, block, truth, answer.picks)[answer.decided].sum(),
        )
    return sums


def _fit(spec: Spec, data: Labelled, method: str) -> Calibration:
    if method == "temperature":
        from scipy.optimize import minimize_scalar

        def log_loss(log_temperature: float) -> float:
            program = _program(spec, Temperature(kind="temperature", temperature=np.exp(log_temperature)))
            return sum(_log_loss(program, *pair)[0] for pair in data)

        centre = 0.0
        if SUPPLIES[spec.scores.kind] is Supply.ORDER:  # margins come in any unit
            margins = data[0][0].values
            centre = np.log(np.abs(margins[np.isfinite(margins)]).mean() or 1)
        best = minimize_scalar(log_loss, bounds=(centre - 6, centre + 6), method="bounded", options={"xatol": 1e-6})
        return Temperature(kind="temperature", temperature=float(np.exp(best.x)))

    program, is_shared = _program(spec, NEUTRAL), spec.form in ("tree", "matching") or len(spec.columns) == 1
    width = 1 if is_shared else len(spec.columns)
    x = np.concatenate([declared(spec, block.values).evidence().reshape(-1, width) for block, _ in data])
    marks = (indicator(program, *pair) for pair in data)
    side = spec.output.labels.index(spec.scores.positive) if spec.scores.positive else slice(None)
    y = np.concatenate([each[..., side].reshape(-1, width) for each in marks])
    if spec.form == "tree":  # a word as its own head is no case
        never = 0 if spec.scores.kind == "probabilities" else -np.inf
        possible = np.concatenate([(block.values > never).ravel() for block, _ in data])
        x, y = x[possible], y[possible]
    try:
        maps = [(_platt if method == "platt" else _isotonic)(x[:, i], y[:, i]) for i in range(width)]
    except ImportError:
        raise missing_extra("sklearn", f"fitting a {method} map") from None

    def by_label(values: Any) -> Any:
        return values[0] if is_shared else dict(zip(spec.columns, values, strict=True))

    if method == "platt":
        slopes, intercepts = zip(*maps, strict=True)
        return Platt(kind="platt", slope=by_label(slopes), intercept=by_label(intercepts))
    return Isotonic(kind="isotonic", knots=by_label(maps))


def _platt(x: Floats, y: Floats) -> Any:
    """Platt's targets stop short of 0 and 1, so that the fit is finite even where the classes part cleanly."""
    from sklearn.linear_model import LogisticRegression

    positives, centre = y.sum(), x.mean()
    scale = x.std() if np.ptp(x) else 1.0  # the deviation of equal numbers is rounding noise
    targets = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (len(y) - positives + 2))
    model = LogisticRegression(C=1e8, tol=1e-8, max_iter=1000)
    model.fit(np.tile((x - centre) / scale, 2)[:, None], np.repeat([1, 0], len(x)), np.r_[targets, 1 - targets])
    slope = float(model.coef_[0, 0] / scale)
    return slope, float(model.intercept_[0] - slope * centre)


def _isotonic(x: Floats, y: Floats) -> Any:
    from sklearn.isotonic import IsotonicRegression

    least = 1 / (len(y) + 2)  # a finite sample proves no certainty
    model = IsotonicRegression(y_min=least, y_max=1 - least).fit(x, y)
    return list(zip(model.X_thresholds_.tolist(), model.y_thresholds_.tolist(), strict=True))
