"""Heuristics on valid scores: whether a softmax or sigmoid was left out of the spec, or applied twice."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from decispec.solver.arrays import Floats
from decispec.spec.errors import Fault
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule

_KIND = ("scores", "kind")
_FEWEST_ROWS, _FEWEST_NUMBERS = 10, 20
_DECISIVE = 5.0  # nats. Calibrated scores lose by so much to a rival less than once in e**5 = 148 runs
_SIGMOID_OF_ONE, _ROUNDING = 0.7311, 2e-3


def _vectors(context: Context) -> list[Floats]:
    """The sampled scores, as arrays with a row for each softmax, or each set of sigmoids."""
    arrays = []
    for block in context.sample.blocks() if context.sample else ():
        is_scored = context.head.layout.scored_cells(block.values.shape[1:])
        values = block.values if is_scored.all() else block.values[:, is_scored].reshape(*block.values.shape[:2], -1)
        arrays.append(values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1))
    return arrays


@rule("looks-like-probabilities", "warning", "audit")
def looks_like_probabilities(context: Context) -> Outcomes:
    """Scores that are declared as something else look like a distribution.

    Declared logits all lie on the simplex, or log-odds in [0, 1]: a softmax or sigmoid would flatten them. Or declared
    marginals all sum to 1, as the softmax of a choice does.

    Fix: declare `probabilities` (`marginals` for log-odds); for marginals that sum to 1, make the output a `choice`.
    """
    spec, sample = context.spec, context.sample
    if sample is None:
        yield "Not run, for want of scores: the checks of their shape and range, and the audits."
        return
    how = "all" if sample.size == sample.rows else f"a random sample of {sample.size:,}"
    yield f"All {sample.rows:,} rows of scores were screened; the audits used {how} of them."
    kind, arrays = spec.scores.kind, _vectors(context)
    if spec.scores.calibration or not arrays or not all(a.min() >= 0 and a.max() <= 1 for a in arrays):
        return
    sums_to_one = all(np.abs(a.sum(1) - 1).max() <= 0.01 for a in arrays) and max(a.shape[1] for a in arrays) > 1
    if kind == "logits" and sums_to_one:
        yield Fault(_KIND, "every row of logits lies in [0, 1] and sums to 1", "declare them as `probabilities`")
    elif kind == "log_odds" and _sigmoid_looks_spare(context, arrays):
        right = "probabilities" if spec.scores.positive else "marginals"
        yield Fault(_KIND, "every one of the log-odds lies in [0, 1]", f"declare them as `{right}`")
    elif kind == "marginals" and spec.traits.has_classes and sums_to_one and sample.size >= 3:
        yield Fault(
            _KIND,
            "the marginals of every row sum to 1, as a softmax does",
            "if exactly one label is true, declare a `choice` over `probabilities`",
        )


@rule("squashed-twice", "warning", "audit")
def squashed_twice(context: Context) -> Outcomes:
    """The probabilities look like a softmax or sigmoid of probabilities.

    A second softmax keeps every ratio under e; a second sigmoid keeps every value in [0.5, 0.731]. The order survives,
    so accuracy looks fine while every expected loss is wrong. A weak model's softmax stays in that range too, so its
    rows must also crowd against the edge, or fit the truth better once a softmax is undone.

    Fix: remove the second softmax or sigmoid from the model's output.
    """
    scores = context.spec.scores
    if scores.calibration or scores.kind not in ("marginals", "probabilities", "log_probabilities"):
        return
    arrays = _vectors(context)
    if scores.kind == "marginals" or scores.positive:
        in_range = all(a.min() >= 0.5 - _ROUNDING and a.max() <= _SIGMOID_OF_ONE + _ROUNDING for a in arrays)
        if in_range and _sigmoid_looks_spare(context, arrays):
            message = "every probability lies in [0.5, 0.731], as the sigmoid of one does"
            yield Fault(_KIND, message, "apply the sigmoid once")
    elif _softmax_looks_spare(context, arrays if scores.kind == "probabilities" else [np.exp(a) for a in arrays]):
        yield Fault(_KIND, "every row is the softmax of a distribution", "apply the softmax once")


def _sigmoid_looks_spare(context: Context, arrays: list[Floats]) -> bool:
    """For scores within the range of a sigmoid of probabilities. Only the truth can speak for them."""
    if sum(a.size for a in arrays) < _FEWEST_NUMBERS or min(map(np.min, arrays)) == max(map(np.max, arrays)):
        return False
    return _evidence_for(context, lambda p: np.log(p / (1 - p)), each_alone=True) > -_DECISIVE


def _softmax_looks_spare(context: Context, arrays: list[Floats]) -> bool:
    arrays = [p for p in arrays if p.shape[1] > 1]
    if sum(map(len, arrays)) < _FEWEST_ROWS or min(map(np.min, arrays)) <= 0:
        return False
    # Undoing a softmax gives the inner distribution less its least entry, which sums to at most 1.
    spreads = np.concatenate([(np.log(p) - np.log(p.min(1, keepdims=True))).sum(1) for p in arrays])
    # How far the sums miss 1 tells how coarsely the scores were rounded. The logarithm magnifies that.
    miss, width = max(np.abs(p.sum(1) - 1).max() for p in arrays), max(p.shape[1] for p in arrays)
    if spreads.max() > 1 + min(0.005 + 3 * width**1.5 * miss, 0.3):
        return False
    return _crowd_below_one(spreads) or _evidence_for(context, _before_softmax, each_alone=False) > _DECISIVE


def _crowd_below_one(values: Floats) -> bool:
    """Whether values with a normal tail would hardly all have stayed below 1 by chance."""
    sigmas = max(1 - values.mean(), 0) / max(float(values.std()), 0.01)
    chance_of_one = (1 + math.erf(sigmas / math.sqrt(2))) / 2
    return bool(chance_of_one ** len(values) < 0.002)


def _before_softmax(p: Floats) -> Floats:
    logs = np.log(p)
    inner: Floats = logs - logs.mean(-1, keepdims=True) + 1 / p.shape[-1]
    return inner


def _evidence_for(context: Context, undo: Callable[[Floats], Floats], each_alone: bool) -> float:
    """The log-likelihood ratio of the truth, with one squashing undone against none. 0 where there is no truth."""
    spec, total = context.spec, 0.0
    if context.sample is None or spec.traits.has_heads or spec.scores.prior:
        return total
    for block, truth in context.sample.labelled():
        p = context.head.transforms.reading.belief(block.values).probabilities()
        happened = context.head.indicator(block, truth)
        if spec.scores.positive:
            happened = happened[:, spec.positive_side]
        undone = np.clip(undo(p), 1e-6, 1 - 1e-6)
        total += float((happened * np.log(undone / p)).sum())
        if each_alone:
            total += float(((1 - happened) * np.log((1 - undone) / (1 - p))).sum())
    return total
