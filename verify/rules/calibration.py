"""The audit of calibration: whether the truth bears out the expected loss, and the probabilities themselves."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.spec.errors import Fault
from decispec.spec.model import Spec
from decispec.spec.supply import Supply
from decispec.verify.context import Context, Decided
from decispec.verify.evidence import FEWEST_ROWS, SIGMAS
from decispec.verify.registry import Outcomes, rule
from decispec.verify.reliability import Gap, clearest_gap

_KIND = ("scores", "kind")
MATTERS = 0.1  # of the loss


class _Losses(NamedTuple):
    """The mean loss of the decisions, and where it would lie if the scores were right."""

    rows: int
    realised: float
    expected: float
    low: float
    high: float
    is_off: bool

    @property
    def witness(self) -> dict[str, object]:
        return {"realised": self.realised, "expected": self.expected, "interval": [self.low, self.high]}


@rule("miscalibrated", "warning", "audit")
def miscalibrated(context: Context) -> Outcomes:
    """The truth does not bear out the probabilities.

    Either the decisions cost more, or less, than their expected loss: by over 3.3 standard errors, and by over a tenth.
    Or a label, or the parts in some range of probability, are true far more or less often than the scores say. That
    finds what the loss hides, as when every row goes to a review at a flat cost.

    Fix: run `decispec calibrate`, and declare the `calibration`.
    """
    sample, head = context.sample, context.head
    if sample is None or not sample.has_truth or not head.has_probabilities:
        return
    if sample.has_weights:
        context = Context(context.spec, sample := sample.by_weight())
        yield f"The audit of calibration used {sample.size:,} rows, drawn by their weights."
    if sample.size < FEWEST_ROWS:
        yield f"Not run: the audit of calibration, which needs {FEWEST_ROWS} rows."
        return
    losses = _losses(head, context.decided) if sample.has_inputs else None
    if losses is None:
        want = f"{FEWEST_ROWS} decided rows" if sample.has_inputs else "the inputs"
        yield f"Not run, for want of {want}: the audit of the expected loss. The probabilities were audited."
    if losses and losses.is_off:
        whose = "the decisions without the policy's prices" if context.spec.policy else "the decisions"
        message = (
            f"on {losses.rows:,} rows {whose} cost {losses.realised:.4g} on average, where the scores predict "
            f"{losses.expected:.4g} ({losses.low:.4g} to {losses.high:.4g})"
        )
        yield Fault(_KIND, message, _hint(context.spec), losses.witness)
    elif gap := clearest_gap(head, sample):
        witness = {"label": gap.label, "range": [gap.low, gap.high], "mean": gap.mean, "rate": gap.rate}
        # One temperature cannot move one label's share.
        hint = _hint(context.spec, " --method platt" if gap.label else "")
        yield Fault(_KIND, _words(gap, context.spec), hint, witness | (losses.witness if losses else {}))


def _hint(spec: Spec, option: str = "") -> str:
    if not spec.scores.declared.supply.can_be_calibrated:
        return f"calibrate the model itself; {spec.scores.kind} take no `calibration`"
    return f"fit a map with `decispec calibrate{option}` and add it as `scores.calibration`"


def _words(gap: Gap, spec: Spec) -> str:
    of = "" if gap.label is None else f" of {gap.label!r}"
    within = "" if (gap.low, gap.high) == (0, 1) else f" from {gap.low:g} to {gap.high:g}"
    how = " (with the truth as one more draw)" if spec.supply is Supply.DRAWS else ""
    return f"{gap.parts:,} probabilities{of}{within}{how} average {gap.mean:.3g}, but the true rate is {gap.rate:.3g}"


def _losses(head: Head, decided: list[Decided]) -> _Losses | None:
    if (rows := sum(len(each.truth) for each in decided)) < FEWEST_ROWS:
        return None
    expected = np.concatenate([head.loss.reported(each.answer.total) for each in decided])
    scored = head.space.scored_part  # no calibration could foresee the rest
    actual = np.concatenate([head.realised(block, scored(truth), answer.picks) for block, truth, answer in decided])
    difference = actual - expected
    predicted_variance = np.concatenate([_predicted_variances(head, each) for each in decided]).mean()
    error = math.sqrt(max(difference.var(), predicted_variance) / rows)
    size = max(np.abs(expected).mean(), np.abs(actual).mean())
    is_off = bool(abs(difference.mean()) > max(SIGMAS * error, MATTERS * size))
    mean = float(expected.mean())
    return _Losses(rows, float(actual.mean()), mean, mean - SIGMAS * error, mean + SIGMAS * error, is_off)


def _predicted_variances(head: Head, decided: Decided) -> Floats:
    """Of each row's loss, if the scores are right. The data understate it when a rare, dear error is absent."""
    block, _, answer = decided
    return head.loss.variances(head.belief(block), block.inputs, answer.picks, head.loss.reported(answer.total))
