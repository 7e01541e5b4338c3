"""Whether the class shares that a spec assumes are those of its calibration, and of the scores."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats
from decispec.spec.errors import Fault
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.evidence import FEWEST_ROWS
from decispec.verify.label_shares import (
    Base,
    Forecasts,
    are_exclusive,
    base_of,
    decisive,
    most_surely_off,
    nats_against,
    odds_apart,
    share_tests,
    shares_in,
)
from decispec.verify.registry import Outcomes, rule

_FIT_AGAIN = "as the calibration does not record its class shares; `decispec calibrate` writes one that does"


def _by_name(spec: Spec, shares: Floats) -> dict[str, float]:
    return dict(zip(spec.output.labels, shares.tolist(), strict=True))


def _mistrained(spec: Spec) -> Fault | None:
    prior, record = spec.scores.prior, spec.scores.calibration and spec.scores.calibration.fitted_on
    if not (prior and record and record.shares):
        return None
    stated, true = shares_in(spec, prior.trained), shares_in(spec, record.shares)
    means = shares_in(spec, record.mean_probabilities or record.shares)
    apart = np.minimum(odds_apart(stated, true), odds_apart(stated, means))  # `estimate-prior` advises the means
    if (at := most_surely_off(spec, nats_against(stated, true, record.rows), apart)) is None:
        return None
    return Fault(
        ("scores", "prior", "trained"),
        f"`trained` gives {spec.output.labels[at]!r} a share of {stated[at]:.3g}, but the prior follows a calibration "
        f"that was fitted on rows where it is {true[at]:.3g}",
        "set `trained` to the calibration's `fitted_on.shares`; if deployment has those shares too, remove `prior`",
        {"trained": _by_name(spec, stated), "calibrated_on": _by_name(spec, true)},
    )


@rule("corrected-twice", "warning", "advice")
def corrected_twice(context: Context) -> Outcomes:
    """The prior corrects a shift that the calibration has corrected already.

    A calibration moves the probabilities towards the class shares of its own rows, whatever the model was trained on.
    The `prior` comes after it, so `trained` must be the shares of those rows. The warning needs a label's odds to be
    1.3 times off, and further than the number of rows can explain.

    Fix: set `prior.trained` to the calibration's `fitted_on.shares`. If deployment has those too, remove the `prior`.
    """
    scores = context.spec.scores
    if fault := _mistrained(context.spec):
        yield fault
    elif scores.prior and scores.calibration and not scores.calibration.fitted_on:
        yield "Assumed: `prior.trained` has the class shares of the rows that the calibration was fitted on."


def _assumed(spec: Spec, base: Base) -> Floats:
    """What the corrected probabilities average if the spec is right."""
    if (prior := spec.scores.prior) is None:
        return base.shares
    trained, deployed = shares_in(spec, prior.trained), shares_in(spec, prior.deployed)
    if _mistrained(spec):  # that has a finding of its own
        return deployed
    moved = base.shares * deployed / trained
    total = moved.sum() if are_exclusive(spec) else moved + (1 - base.shares) * (1 - deployed) / (1 - trained)
    shares: Floats = moved / np.maximum(total, 1e-300)
    return shares


@rule("prior-shifted", "warning", "audit")
def prior_shifted(context: Context) -> Outcomes:
    """Scores with no truth point to other class shares than the spec assumes.

    The spec assumes `prior.deployed`, or else the shares of the rows that fitted its calibration. If they hold, the
    probabilities average them. The warning needs a gap that chance in neither set of rows explains, and estimated odds
    that are 1.3 times off. `witness["estimated"]` has the shares. They are right if each class still looks as it did;
    a change in the model's inputs moves the scores too, and only labelled rows tell the two apart.

    Fix: declare the `prior` that `decispec estimate-prior` prints, or calibrate again on recent rows.
    """
    spec, sample = context.spec, context.sample
    if sample is None or sample.has_truth or not spec.traits.has_classes:
        return
    if (base := base_of(spec)) is None:
        if spec.scores.calibration:
            yield f"Not run: the audit of the class shares, {_FIT_AGAIN}."
        return
    if sample.size < FEWEST_ROWS:
        yield f"Not run: the audit of the class shares, which needs {FEWEST_ROWS} rows."
        return
    forecasts, assumed = Forecasts(context.head, sample, base), _assumed(spec, base)
    nats = forecasts.evidence_against(assumed)
    estimated = forecasts.estimate() if nats.max() > decisive(share_tests(spec)) else assumed
    if (at := most_surely_off(spec, nats, odds_apart(estimated, assumed))) is None:
        yield "The scores show no clear shift from the class shares that the spec assumes."
        return
    yield Fault(
        ("scores", "prior", "deployed") if spec.scores.prior else ("scores", "calibration"),
        f"the scores point to a share of {estimated[at]:.3g} for {spec.output.labels[at]!r}, "
        f"where the spec assumes {assumed[at]:.3g}",
        "declare the `prior` that `decispec estimate-prior` prints; if more than the shares changed, calibrate again",
        {"label": spec.output.labels[at], "estimated": _by_name(spec, estimated), "assumed": _by_name(spec, assumed)},
    )
