"""Whether training can have produced the probabilities that the spec declares."""

from __future__ import annotations

from decispec.spec.errors import Fault
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule

_YIELDS = {
    "hinge": "hinge loss is least at the sign of the likelier label, whatever its probability",
    "ranking": "a ranking loss is the same for any scores in the same order",
    "squared_error_on_codes": "regression on label codes learns the mean code",
    "focal": "focal loss is least at scores that are flatter than the true probabilities",
}


def _trusts_the_model(spec: Spec) -> bool:
    return spec.scores.declared.supply.has_probabilities and spec.scores.calibration is None


@rule("training-not-proper", "error", "setup")
def training_not_proper(context: Context) -> Outcomes:
    """The training loss does not yield probabilities.

    Hinge loss, ranking losses and regression on label codes are minimised by scores that are no probabilities, and a
    softmax or sigmoid on top does not make them so. Focal loss keeps the order and distorts the values, and gets a
    warning.

    Fix: run `decispec calibrate` and declare the `calibration`, or train with cross-entropy or the Brier score.
    """
    spec = context.spec
    if spec.training and spec.training.loss in _YIELDS and _trusts_the_model(spec):
        yield Fault(
            ("training", "loss"),
            f"the scores are declared as {spec.scores.kind}, but {_YIELDS[spec.training.loss]}",
            "fit a map with `decispec calibrate` and add it as `scores.calibration`",
            severity="warning" if spec.training.loss == "focal" else None,
        )


@rule("prior-not-corrected", "warning", "setup")
def prior_not_corrected(context: Context) -> Outcomes:
    """The model was trained on other class shares, and nothing corrects that.

    Class weights and resampling multiply each class's odds by its weight. A model trained at 1:1 and deployed at 2%
    positives says 0.8 where the probability is 0.0755.

    Fix: add `prior: {trained: ..., deployed: ...}` under `scores`, or calibrate on data with the real shares.
    """
    spec, training = context.spec, context.spec.training
    if training is None or spec.scores.prior or not _trusts_the_model(spec):
        return
    weights = training.class_weights
    if isinstance(weights, dict):
        weights = tuple(weights.get(label, 1.0) for label in spec.output.labels)
    if training.resampled or (len(set(weights)) > 1 if isinstance(weights, tuple) else weights):
        key, how = ("resampled", "resampling") if training.resampled else ("class_weights", "class weights")
        yield Fault(
            ("training", key),
            f"with {how}, the scores are probabilities for class shares that deployment will not have",
            "add `prior: {trained: {...}, deployed: {...}}` under `scores` (trained: share times weight), or calibrate",
        )
