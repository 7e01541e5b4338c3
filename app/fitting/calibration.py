"""Fitting a map from scores to probabilities, and measuring it on held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from decispec.fitting.bias import fit_bias
from decispec.solver.answer import Control, cores
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.belief import Marginals
from decispec.solver.scores.calibrations import cases_of
from decispec.solver.weights import weights_of
from decispec.spec.errors import DecispecError, ScoreError, SpecError, dotted, missing_extra
from decispec.spec.fields import PerLabel
from decispec.spec.fitted_on import FittedOn
from decispec.spec.heads import JointSpec
from decispec.spec.loading.reading import SpecLike, read
from decispec.spec.model import Spec
from decispec.spec.scores import Bias, Calibration, Isotonic, Knots, Platt, Temperature
from decispec.spec.supply import Supply
from decispec.verify.label_shares import worth
from decispec.verify.run import sound_spec
from decispec.verify.sample import Sample

T = TypeVar("T")
FOLDS = 5
FEWEST_ROWS = 20
MOST_ROWS = 200_000
_LEAST_LOG = np.log(1e-300)  # so that one truth of probability 0 leaves the mean finite
NEUTRAL = Temperature(temperature=1.0)


class Part(NamedTuple):
    """Labelled rows of one shape."""

    block: Block
    truth: Ints
    weights: Floats

    def take(self, rows: Mask) -> Part:
        return Part(self.block.take(rows), self.truth[rows], self.weights[rows])

    def total(self, values: Floats) -> float:
        """The weighted sum of values whose first axis is the rows."""
        return float(self.weights @ values.reshape(len(self.weights), -1).sum(1))

    def weights_like(self, values: Floats) -> Floats:
        return np.broadcast_to(self.weights.reshape(-1, *[1] * (values.ndim - 1)), values.shape)


Labelled = list[Part]


@dataclass(frozen=True)
class Gain:
    """Each measure is a mean over held-out rows: log loss, Brier score, and the realised loss of the decisions."""

    before: Floats
    after: Floats
    ruled_out: int  # true labels to which the fitted map still gives probability 0


def to_calibrate(given: SpecLike, heads: Collection[str] | None = None) -> Spec:
    """The spec with a neutral map in the place of its own. Neither that map's file nor the policy's need be there.

    Of several heads, those named get it, or else all. `for_scores` finds the faults of the one that is fitted.
    """
    spec, findings = read(given, NEUTRAL, heads=heads)
    if isinstance(spec, JointSpec):
        own = {dotted(("heads", name, *fault.keys)) for name, alone in spec.alone.items() for fault in alone.faults()}
        own |= {f"heads.{name}.scores.kind" for name in spec.heads}
        findings = [finding for finding in findings if finding.path not in own]
    findings = [finding for finding in findings if finding.path.partition(".")[0] != "policy"]
    if spec is None or findings:
        raise SpecError(findings)
    return spec


def for_scores(spec: Spec) -> Spec:
    """Without what is fitted or tested after the scores are mended. Raises SpecError if the rest is not sound."""
    return sound_spec(spec.replace(expect=(), guarantee=None, policy=None))


def _head(spec: Spec, calibration: Calibration | None) -> Head:
    """A map comes before the prior and says nothing of a batch, so it is fitted and judged without them."""
    scores = spec.scores.model_copy(update={"calibration": calibration, "prior": None})
    return Head(spec.replace(scores=scores, batch=()))


def method_for(spec: Spec, asked: str | None) -> str:
    is_softmax = spec.supply is Supply.DISTRIBUTION
    if asked is None:
        return "temperature" if is_softmax and len(spec.classes) not in (1, 2) else "platt"
    if asked not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {asked!r}")
    if asked == "bias" and is_softmax and not spec.traits.has_classes:
        raise DecispecError(f"`bias` has an offset for each class, and a {spec.form} has none; use `temperature`")
    return asked


def sampled(spec: Spec, parts: Iterable[Rows]) -> Sample:
    """The rows to fit on. Raises ScoreError if they will not do."""

    def weighted(rows: Rows) -> Rows:
        if rows.weights is None:
            weights_of(spec, rows, 0)  # it refuses rows that lack the weights which the spec names
        return rows

    sample = Sample(_head(spec, NEUTRAL), map(weighted, parts), MOST_ROWS)
    for error, _ in sample.errors.values():
        raise error
    if not sample.has_truth:
        raise ScoreError("the truth is missing: name its column with `table.truth`, or pass it (--truth, or `truth=`)")
    if sample.size < FEWEST_ROWS:
        which = " whose weight is not 0" if sample.has_weights else ""
        raise ScoreError(f"a calibration needs at least {FEWEST_ROWS} labelled rows{which}; there are {sample.size}")
    if len(np.unique(np.concatenate([truth.ravel() for _, truth in sample.labelled()]))) < 2:
        raise ScoreError("every row has the same truth, so there is nothing to fit a map to")
    return sample


def _labelled(sample: Sample) -> Labelled:
    """The fits lean on a prior as if of a row or two. So weights that average under 1 are scaled up."""
    mean = min(1, sum(weights.sum() for weights in sample.weights()) / sample.size)
    return [Part(*pair, weights / mean) for pair, weights in zip(sample.labelled(), sample.weights(), strict=True)]


def calibrate(spec: Spec, sample: Sample, method: str) -> Calibration:
    data = _labelled(sample)
    fitted = _fit(spec, data, method)
    return fitted.model_copy(update={"fitted_on": _record(_head(spec, fitted), data, sample)})


def as_stored(fitted: Calibration) -> dict[str, Any]:
    """The map first, for whoever opens the file."""
    return dict(sorted(fitted.model_dump().items(), key=lambda item: item[0] == "fitted_on"))


def _record(head: Head, data: Labelled, sample: Sample) -> FittedOn:
    labels = head.spec.output.labels

    def means(of: Callable[[Part], Floats]) -> dict[str, float] | None:
        if not head.spec.traits.has_classes:
            return None
        sums, cases = np.zeros(len(labels)), 0.0
        for part in data:
            values = head.layout.without_overhang(of(part)).reshape(len(part.weights), -1, len(labels))
            sums += part.weights @ values.sum(1)
            cases += part.weights.sum() * values.shape[1]
        return {label: float(f"{mean:.6g}") for label, mean in zip(labels, sums / cases, strict=True)}

    return FittedOn(
        rows=round(worth(np.concatenate([part.weights for part in data]))),
        shares=means(lambda part: head.indicator(part.block, part.truth)),
        mean_probabilities=means(lambda part: head.probabilities(part.block)),
        digest=sample.digest.stored(),
    )


def held_out_gain(spec: Spec, sample: Sample, fitted: Calibration) -> Gain:
    data = _labelled(sample)
    folds = sample.dealt(np.random.default_rng(0).permutation(sample.size) % FOLDS)

    def some(fold: int, held_out: bool) -> Labelled:
        masks = ((own == fold) == held_out for own in folds)
        return [part.take(kept) for part, kept in zip(data, masks, strict=True) if kept.any()]

    after: Floats = np.zeros(3)
    for fold in range(FOLDS):
        after += _sums(_head(spec, _fit(spec, some(fold, held_out=False), fitted.kind)), some(fold, held_out=True))
    before, total = _sums(_head(spec, NEUTRAL), data), sum(part.weights.sum() for part in data)
    ruled_out = sum(int(np.isneginf(_log_chances(_head(spec, fitted), part)).sum()) for part in data)
    return Gain(before / total, after / total, ruled_out)


def _log_chances(head: Head, part: Part) -> Floats:
    """Of what happened, for each slot or each part that stands alone. The other options of a slot get 0."""
    belief, happened = head.belief(part.block), head.indicator(part.block, part.truth) > 0
    return np.where(happened, belief.logs(), belief.negated().logs() if isinstance(belief, Marginals) else 0)


def _log_loss(head: Head, part: Part) -> float:
    return -part.total(np.maximum(_log_chances(head, part), _LEAST_LOG))


def _sums(head: Head, data: Labelled) -> Floats:
    sums = np.zeros(3)
    for part in data:
        block, truth, _ = part
        answer = head.solve(block, Control(jobs=cores()))[0]
        sums += (
            _log_loss(head, part),
            part.total(np.square(head.probabilities(block) - head.indicator(block, truth))),
            part.total(np.where(answer.decided, head.realised(block, truth, answer.picks), 0)),
        )
    return sums


def _fit_temperature(spec: Spec, data: Labelled) -> Temperature:
    from scipy.optimize import minimize_scalar

    def log_loss(log_temperature: float) -> float:
        head = _head(spec, Temperature(temperature=np.exp(log_temperature)))
        return sum(_log_loss(head, part) for part in data)

    centre = 0.0
    if spec.scores.declared.supply is Supply.ORDER:  # margins come in any unit
        margins = data[0].block.values
        centre = np.log(np.abs(margins[np.isfinite(margins)]).mean() or 1)
    best = minimize_scalar(log_loss, bounds=(centre - 6, centre + 6), method="bounded", options={"xatol": 1e-6})
    return Temperature(temperature=float(np.exp(best.x)))


def _has_one_map(spec: Spec) -> bool:
    return not spec.traits.has_classes or len(spec.classes) == 1


def _happened(head: Head, part: Part) -> Floats:
    """The truth, laid out as the scores."""
    happened = head.indicator(part.block, part.truth)
    return happened[:, head.spec.positive_side] if head.spec.scores.positive else happened


def _cases(spec: Spec, data: Labelled) -> Iterator[tuple[Floats, ...]]:
    """For each map to be fitted: the evidence of each case, whether that was true, and its weight."""
    head = _head(spec, NEUTRAL)
    maps = 1 if _has_one_map(spec) else len(spec.classes)
    found = []
    for part in data:
        belief = head.transforms.uncalibrated(part.block.values)
        arrays = [belief.evidence(), _happened(head, part), part.weights_like(belief.values)]
        if maps == 1:
            is_case = cases_of(belief, head.layout)
            arrays = [each[is_case] for each in arrays]
        else:
            arrays = [head.layout.without_overhang(each) for each in arrays]
        found.append([each.reshape(-1, maps) for each in arrays])
    return zip(*(np.concatenate(each).T for each in zip(*found, strict=True)), strict=True)


def _by_label(spec: Spec, values: Sequence[T]) -> PerLabel[T]:
    return values[0] if _has_one_map(spec) else dict(zip(spec.classes, values, strict=True))


def _fit_bias(spec: Spec, data: Labelled) -> Bias:
    head = _head(spec, NEUTRAL)
    maps = 1 if _has_one_map(spec) else len(spec.classes)
    found = []
    for part in data:
        logits = head.transforms.uncalibrated(part.block.values).logits()
        arrays = logits, _happened(head, part), part.weights_like(logits)
        found.append([head.layout.without_overhang(each).reshape(-1, maps) for each in arrays])
    logits, happened, weights = (np.concatenate(each) for each in zip(*found, strict=True))
    is_softmax = spec.supply is Supply.DISTRIBUTION and not spec.scores.positive
    has_unit = spec.scores.declared.supply is not Supply.ORDER
    temperature, offsets = fit_bias(logits, happened, weights[:, 0], is_softmax, has_unit)
    return Bias(temperature=temperature, offset=_by_label(spec, offsets.tolist()))


def _fit_platt(spec: Spec, data: Labelled) -> Platt:
    slopes, intercepts = zip(*(_platt(*case) for case in _cases(spec, data)), strict=True)
    return Platt(slope=_by_label(spec, slopes), intercept=_by_label(spec, intercepts))


def _fit_isotonic(spec: Spec, data: Labelled) -> Isotonic:
    return Isotonic(knots=_by_label(spec, [_isotonic(*case) for case in _cases(spec, data)]))


METHODS: dict[str, Callable[[Spec, Labelled], Calibration]] = {
    "temperature": _fit_temperature,
    "bias": _fit_bias,
    "platt": _fit_platt,
    "isotonic": _fit_isotonic,
}


def _fit(spec: Spec, data: Labelled, method: str) -> Calibration:
    try:
        return METHODS[method](spec, data)
    except ImportError:
        raise missing_extra("sklearn", f"fitting a {method} map") from None


def _platt(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """Platt's targets stop short of 0 and 1, so that the fit is finite even where the classes part cleanly."""
    from sklearn.linear_model import LogisticRegression

    positives, negatives, centre = weights @ y, weights @ (1 - y), x.mean()
    scale = x.std() if np.ptp(x) else 1.0  # the deviation of equal numbers is rounding noise
    targets = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    model = LogisticRegression(C=1e8, tol=1e-8, max_iter=1000)
    counts = np.r_[weights * targets, weights * (1 - targets)] / weights.mean()
    model.fit(np.tile((x - centre) / scale, 2)[:, None], np.repeat([1, 0], len(x)), counts)
    slope = float(model.coef_[0, 0] / scale)
    return slope, float(model.intercept_[0] - slope * centre)


def _isotonic(x: Floats, y: Floats, weights: Floats) -> Knots:
    from sklearn.isotonic import IsotonicRegression

    least = max(1 / (weights.sum() + 2), 1e-15)  # a finite sample proves no certainty
    model = IsotonicRegression(y_min=least, y_max=1 - least).fit(x, y, weights)
    return list(zip(model.X_thresholds_.tolist(), model.y_thresholds_.tolist(), strict=True))
