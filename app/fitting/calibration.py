"""Fitting a map from scores to probabilities, and measuring it on held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from decispec.solver.answer import Control, cores
from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.belief import Marginals
from decispec.solver.scores.calibrations import cases_of
from decispec.spec.errors import ScoreError, missing_extra
from decispec.spec.fields import PerLabel
from decispec.spec.model import Spec
from decispec.spec.scores import Calibration, Isotonic, Knots, Platt, Temperature
from decispec.spec.supply import Supply
from decispec.verify.sample import Sample

T = TypeVar("T")
FOLDS = 5
FEWEST_ROWS = 20
MOST_ROWS = 200_000
_LEAST_LOG = np.log(1e-300)  # so that one truth of probability 0 leaves the mean finite
NEUTRAL = Temperature(temperature=1.0)
Labelled = list[tuple[Block, Ints]]


@dataclass(frozen=True)
class Fit:
    """Each measure is a mean over held-out rows: log loss, Brier score, and the realised loss of the decisions."""

    calibration: Calibration
    rows: int
    before: Floats
    after: Floats
    ruled_out: int  # true labels to which the fitted map still gives probability 0


def _head(spec: Spec, calibration: Calibration | None) -> Head:
    """A map comes before the prior and says nothing of a batch, so it is fitted and judged without them."""
    scores = spec.scores.model_copy(update={"calibration": calibration, "prior": None})
    return Head(spec.replace(scores=scores, batch=()))


def default_method(spec: Spec) -> str:
    is_softmax = _head(spec, NEUTRAL).spec.supply is Supply.DISTRIBUTION and len(spec.columns) not in (1, 2)
    return "temperature" if is_softmax else "platt"


def calibrate(spec: Spec, parts: Iterable[Rows], method: str) -> Fit:
    sample = Sample(_head(spec, NEUTRAL), parts, MOST_ROWS)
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

    after: Floats = np.zeros(3)
    for fold in range(FOLDS):
        fitted = _fit(spec, part(fold, held_out=False), method)
        after += _sums(_head(spec, fitted), part(fold, held_out=True))
    before = _sums(_head(spec, NEUTRAL), data)
    fitted = _fit(spec, data, method)
    ruled_out = sum(int(np.isneginf(_log_chances(_head(spec, fitted), *pair)).sum()) for pair in data)
    return Fit(fitted, sample.size, before / sample.size, after / sample.size, ruled_out)


def _log_chances(head: Head, block: Block, truth: Ints) -> Floats:
    """Of what happened, for each slot or each part that stands alone."""
    belief, happened = head.belief(block), head.indicator(block, truth) > 0
    if isinstance(belief, Marginals):
        return np.where(happened, belief.logs(), belief.negated().logs())
    return belief.logs()[happened]


def _log_loss(head: Head, block: Block, truth: Ints) -> float:
    return -float(np.maximum(_log_chances(head, block, truth), _LEAST_LOG).sum())


def _sums(head: Head, data: Labelled) -> Floats:
    sums = np.zeros(3)
    for block, truth in data:
        answer = head.solve(block, Control(jobs=cores()))[0]
        sums += (
            _log_loss(head, block, truth),
            np.square(head.probabilities(block) - head.indicator(block, truth)).sum(),
            head.realised(block, truth, answer.picks)[answer.decided].sum(),
        )
    return sums


def _fit_temperature(spec: Spec, data: Labelled) -> Temperature:
    from scipy.optimize import minimize_scalar

    def log_loss(log_temperature: float) -> float:
        head = _head(spec, Temperature(temperature=np.exp(log_temperature)))
        return sum(_log_loss(head, *pair) for pair in data)

    centre = 0.0
    if spec.scores.declared.supply is Supply.ORDER:  # margins come in any unit
        margins = data[0][0].values
        centre = np.log(np.abs(margins[np.isfinite(margins)]).mean() or 1)
    best = minimize_scalar(log_loss, bounds=(centre - 6, centre + 6), method="bounded", options={"xatol": 1e-6})
    return Temperature(temperature=float(np.exp(best.x)))


def _has_one_map(spec: Spec) -> bool:
    return not spec.traits.has_classes or len(spec.columns) == 1


def _cases(spec: Spec, data: Labelled) -> Iterator[tuple[Floats, Floats]]:
    """For each map to be fitted: the evidence of each case, and whether that was true."""
    head = _head(spec, NEUTRAL)
    maps = 1 if _has_one_map(spec) else len(spec.columns)
    evidence, happened = [], []
    for block, truth in data:
        belief = head.transforms.uncalibrated(block.values)
        x, y = belief.evidence(), head.indicator(block, truth)
        if spec.scores.positive:
            y = y[:, spec.positive_side]
        if maps == 1:
            is_case = cases_of(belief, head.layout)
            x, y = x[is_case], y[is_case]
        evidence.append(x.reshape(-1, maps))
        happened.append(y.reshape(-1, maps))
    return zip(np.concatenate(evidence).T, np.concatenate(happened).T, strict=True)


def _by_label(spec: Spec, values: Sequence[T]) -> PerLabel[T]:
    return values[0] if _has_one_map(spec) else dict(zip(spec.columns, values, strict=True))


def _fit_platt(spec: Spec, data: Labelled) -> Platt:
    slopes, intercepts = zip(*(_platt(x, y) for x, y in _cases(spec, data)), strict=True)
    return Platt(slope=_by_label(spec, slopes), intercept=_by_label(spec, intercepts))


def _fit_isotonic(spec: Spec, data: Labelled) -> Isotonic:
    return Isotonic(knots=_by_label(spec, [_isotonic(x, y) for x, y in _cases(spec, data)]))


METHODS: dict[str, Callable[[Spec, Labelled], Calibration]] = {
    "temperature": _fit_temperature,
    "platt": _fit_platt,
    "isotonic": _fit_isotonic,
}


def _fit(spec: Spec, data: Labelled, method: str) -> Calibration:
    try:
        return METHODS[method](spec, data)
    except ImportError:
        raise missing_extra("sklearn", f"fitting a {method} map") from None


def _platt(x: Floats, y: Floats) -> tuple[float, float]:
    """Platt's targets stop short of 0 and 1, so that the fit is finite even where the classes part cleanly."""
    from sklearn.linear_model import LogisticRegression

    positives, centre = y.sum(), x.mean()
    scale = x.std() if np.ptp(x) else 1.0  # the deviation of equal numbers is rounding noise
    targets = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (len(y) - positives + 2))
    model = LogisticRegression(C=1e8, tol=1e-8, max_iter=1000)
    model.fit(np.tile((x - centre) / scale, 2)[:, None], np.repeat([1, 0], len(x)), np.r_[targets, 1 - targets])
    slope = float(model.coef_[0, 0] / scale)
    return slope, float(model.intercept_[0] - slope * centre)


def _isotonic(x: Floats, y: Floats) -> Knots:
    from sklearn.isotonic import IsotonicRegression

    least = 1 / (len(y) + 2)  # a finite sample proves no certainty
    model = IsotonicRegression(y_min=least, y_max=1 - least).fit(x, y)
    return list(zip(model.X_thresholds_.tolist(), model.y_thresholds_.tolist(), strict=True))
