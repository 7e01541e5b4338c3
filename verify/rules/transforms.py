"""Audits of what was done to the scores: a softmax or sigmoid left out or applied twice, or a maximum taken."""

from __future__ import annotations

import numpy as np

from decispec.spec.errors import Fault
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule
from decispec.verify.squashing import (
    column_above_half,
    looks_folded,
    score_vectors,
    sigmoid_looks_spare,
    softmax_looks_spare,
)

_KIND = ("scores", "kind")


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
    count = "all" if sample.size == sample.rows else f"{sample.size:,}"
    how = f"a random sample of {count}" if sample.is_thinned else count
    yield f"All {sample.rows:,} rows of scores were screened; the audits used {how} of them."
    kind, arrays = spec.scores.kind, score_vectors(context.head, sample)
    if spec.scores.calibration or not arrays or not all(a.min() >= 0 and a.max() <= 1 for a in arrays):
        return
    sums_to_one = all(np.abs(a.sum(1) - 1).max() <= 0.01 for a in arrays) and max(a.shape[1] for a in arrays) > 1
    if kind == "logits" and sums_to_one:
        yield Fault(_KIND, "every row of logits lies in [0, 1] and sums to 1", "declare them as `probabilities`")
    elif kind == "log_odds" and sigmoid_looks_spare(context.head, sample):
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
    rows must also crowd against the edge, or fit the truth better once a softmax is undone. Rounding is allowed for.

    Fix: remove the second softmax or sigmoid from the model's output.
    """
    scores, head, sample = context.spec.scores, context.head, context.sample
    if sample is None or scores.calibration or scores.kind not in ("marginals", "probabilities", "log_probabilities"):
        return
    if (scores.kind == "marginals" or scores.positive) and sigmoid_looks_spare(head, sample):
        message = "every probability lies in [0.5, 0.731], as the sigmoid of one does"
        yield Fault(_KIND, message, "apply the sigmoid once")
    elif scores.declared.sums_to_one and softmax_looks_spare(head, sample):
        yield Fault(_KIND, "every row is the softmax of a distribution", "apply the softmax once")


@rule("looks-like-confidence", "warning", "audit")
def looks_like_confidence(context: Context) -> Outcomes:
    """A one-column probability is never under 1/2, as if it were the winner's.

    Many pipelines return the likelier label and its confidence. Read as the probability of one label, that is wrong
    wherever the other label won. A label that is nearly always true scores high too, so the truth must speak clearly
    against the scores, or they must come down to 1/2 and stop short there with no truth in their favour.

    Fix: pass the probability of the `positive` label: the confidence where it won, and 1 minus that where it lost.
    """
    scores, head, sample = context.spec.scores, context.head, context.sample
    if sample is None or (p := column_above_half(head, sample)) is None:
        return
    never = f"the probability of {scores.positive!r} is never under 1/2 in {len(p):,} rows"
    if looks_folded(head, sample, p):
        hint = f"if it is the confidence in the predicted label, pass 1 minus it where that is not {scores.positive!r}"
        yield Fault(_KIND, f"{never}, as if it were the winner's", hint, {"least": float(p.min())})
    elif not sample.has_truth:
        yield f"Assumed: {never} because that label is common. The truth would tell if it is the winner's confidence."
