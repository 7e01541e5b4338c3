"""Estimating the labels' shares from scores that have no truth."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from decispec.fitting.calibration import MOST_ROWS, for_scores
from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.spec.errors import Fault, ScoreError, SpecError
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike, read
from decispec.spec.model import Spec
from decispec.verify.evidence import ODDS_MATTER
from decispec.verify.label_shares import Forecasts, base_of, odds_apart, shares_in
from decispec.verify.sample import Sample

_SIGMAS = 1.96
_VAGUE = 0.25  # half of an interval that is too wide to act on


@dataclass(frozen=True)
class Estimate:
    """Each array has an entry for each label."""

    rows: int
    trained: Floats  # the shares under which the calibrated probabilities hold
    shares: Floats
    margins: Floats  # half of a 95% interval
    cautions: list[str]


def apart_from_policy(given: SpecLike) -> Spec:
    spec, findings = read(given, with_policy=False)
    if spec is None or findings:
        raise SpecError(findings)
    return spec


def for_estimate(given: SpecLike) -> Spec:
    """A spec whose scores can tell the shares. Its policy may be stale, or its file not there yet."""
    spec = for_scores(one_output(apart_from_policy(given), "`estimate_prior`"))
    if fault := _unfit(spec):
        raise SpecError([spec.finding("invalid-spec", "error", fault)])
    return spec


def _unfit(spec: Spec) -> Fault | None:
    if not spec.traits.has_classes:
        return Fault(
            ("output", "kind"), f"a {spec.form} has no classes, so it has no shares", "declare an output with classes"
        )
    if not spec.scores.declared.supply.can_be_calibrated:
        return Fault(("scores", "kind"), f"{spec.scores.kind} take no prior", "pass the model's probabilities")
    if base_of(spec) is None:
        return Fault(
            ("scores",),
            "an estimate starts from the class shares that the scores were calibrated for, and the spec has none",
            "fit a calibration with `decispec calibrate`, which records them; or give them as `prior.trained`",
        )
    return None


def estimate(spec: Spec, parts: Iterable[Rows]) -> Estimate:
    """The deployed shares that the spec declares play no part."""
    base, head = base_of(spec), Head(spec.scores_alone().replace(scores=spec.scores.model_copy(update={"prior": None})))
    assert base
    sample = Sample(head, (replace(rows, truth=None) for rows in parts), MOST_ROWS)
    for error, _ in sample.errors.values():
        raise error
    if not sample.size:
        raise ScoreError("there are no rows to estimate the shares from")
    forecasts = Forecasts(head, sample, base)
    shares = forecasts.estimate()
    margins = (_SIGMAS * forecasts.errors(shares)).clip(max=1)
    cautions = []
    if margins.max() > _VAGUE:
        label = spec.output.labels[int(margins.argmax())]
        cautions.append(f"these scores say little of the shares: that of {label!r} may be off by {margins.max():.2g}")
    if _misses_its_shares(spec, base.shares):
        cautions.append(
            "the calibration misses the class shares of its own rows, so the estimate is off too; use the method `bias`"
        )
    return Estimate(sample.size, base.shares, shares, margins, cautions)


def _misses_its_shares(spec: Spec, means: Floats) -> bool:
    record = spec.scores.calibration and spec.scores.calibration.fitted_on
    if not (record and record.shares):
        return False
    true = shares_in(spec, record.shares)
    is_clear = record.rows * (true - means) ** 2 > 9 * (true + means) / 2
    return bool((is_clear & (odds_apart(true, means) >= ODDS_MATTER)).any())


def as_declared(spec: Spec, found: Estimate) -> dict[str, dict[str, float]]:
    """A spec's `prior`. No label is ruled out, or made sure, on the word of a sample."""
    least = 1 / (2 * found.rows + 2)
    sides = {"trained": found.trained.clip(1e-9, 1 - 1e-6), "deployed": found.shares.clip(least, 1 - least)}
    return {
        key: {label: float(f"{share:.6g}") for label, share in zip(spec.output.labels, side, strict=True)}
        for key, side in sides.items()
    }
