"""`calibrate` and `estimate_prior`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from decispec.fitting import calibration, prior
from decispec.io.frames import as_rows
from decispec.io.heads import any_rows
from decispec.solver.joint.problem import in_head
from decispec.solver.rows import Tokens
from decispec.spec.heads import JointSpec
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec


def calibrate(
    spec: SpecLike,
    scores: Any,
    truth: Any = None,
    method: str | None = None,
    *,
    lengths: Any = None,
    inputs: Any = None,
    weights: Any = None,
    mask: Any = None,
    word_ids: Any = None,
    offsets: Any = None,
    ignore_index: int | None = None,
) -> Spec:
    """The spec with a `calibration` that is fitted on these rows, in the place of any that it had.

    `method` is "temperature", "bias", "platt" or "isotonic". The default is a temperature for a softmax over three or
    more labels, and else Platt's. A row counts as many times as its weight. A policy has to be fitted again afterwards.
    With `heads`, each is calibrated by itself: those that a mapping of `scores` names, or else all.
    """
    named = list(scores) if isinstance(scores, Mapping) else None
    given = calibration.to_calibrate(spec, named)
    read = partial(any_rows, with_truth=True, need_inputs=False, weights=weights)
    tokens = Tokens(mask, word_ids, offsets, ignore_index)
    if not isinstance(given, JointSpec):
        sound = calibration.for_scores(given)
        name = calibration.method_for(sound, method)
        rows = read(sound, scores, lengths, inputs, truth, tokens=tokens)
        return given.with_calibration(calibration.calibrate(sound, calibration.sampled(sound, [rows]), name))
    wanted = [head for head in given.heads if head in (named or ())] or list(given.heads)
    sounds = {head: calibration.for_scores(given.alone[head]) for head in wanted}
    for head, rows in read(given, scores, lengths, inputs, truth, tokens=tokens, only=wanted).heads.items():
        with in_head(head):
            name = calibration.method_for(sounds[head], method)
            fitted = calibration.calibrate(sounds[head], calibration.sampled(sounds[head], [rows]), name)
        given = given.with_calibration(fitted, [head])
    return given


def estimate_prior(
    spec: SpecLike, scores: Any, *, lengths: Any = None, weights: Any = None, mask: Any = None, word_ids: Any = None
) -> dict[str, float]:
    """Each label's share in scores that have no truth, if each class still looks as it did.

    The spec needs a calibration that records its shares, or else `prior.trained`. It warns where the estimate is poor.
    """
    sound = prior.for_estimate(spec)
    rows = as_rows(sound, scores, lengths, need_inputs=False, weights=weights, tokens=Tokens(mask, word_ids))
    found = prior.estimate(sound, [rows])
    for caution in found.cautions:
        warnings.warn(caution, stacklevel=2)
    return dict(zip(sound.output.labels, found.shares.tolist(), strict=True))
