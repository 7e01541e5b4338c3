"""Heuristics on valid scores and their truth. Each asks for strong evidence, since a false alarm costs trust."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.rows import Block
from decispec.spec.errors import Fault, listing
from decispec.spec.supply import Supply
from decispec.verify.context import Context, Decided
from decispec.verify.registry import Outcomes, rule

_KIND = ("scores", "kind")
SIGMAS = 3.3  # two-sided, one run in a thousand
MATTERS = 0.1  # of the loss
ORDER_MATTERS = 0.02  # of the Brier score
FEWEST_ROWS = 20
MOST_LABELS = 5000


@rule("columns-permuted", "warning", "audit")
def columns_permuted(context: Context) -> Outcomes:
    """Another order of the columns fits the truth far better.

    The order is found on one half of the rows and tested on the other, by the Brier score. The labels sorted,
    reversed and shifted by one are tried too, which takes fewer rows. `witness["labels"]` says which label each column
    seems to score.

    Fix: list `labels` in the model's order, or pass a frame, whose columns are matched by name.
    """
    spec, sample, head = context.spec, context.sample, context.head
    if sample is None or not sample.has_truth:
        yield "Not run, for want of the truth: the audits of column order, calibration and feasibility."
        return
    labels = spec.output.labels
    if not spec.traits.has_classes or spec.supply is Supply.VALUES or len(labels) < 2:
        return
    if sample.size < FEWEST_ROWS or len(labels) > MOST_LABELS:
        yield f"Not run: the audit of column order, which needs {FEWEST_ROWS} rows and at most {MOST_LABELS:,} labels."
        return
    p = np.concatenate([_beliefs(context, block).reshape(-1, len(labels)) for block in sample.blocks()])
    y = np.concatenate([head.indicator(*pair).reshape(-1, len(labels)) for pair in sample.labelled()])
    if (columns := _better_order(p, y, labels)) is None:
        return
    order = [labels[label] for label in np.argsort(columns)]
    moved = [f"{ours!r} as {theirs!r}" for ours, theirs in zip(labels, order, strict=True) if ours != theirs]
    if spec.scores.positive:
        hint = f"write `positive: {labels[1 - spec.positive_side]}`"
    elif len(order) <= 12:
        hint = f"if that is the model's order, write `labels: [{', '.join(order)}]`"
    else:
        hint = "if that is the model's order, list the labels as the witness does"
    some = ", ".join(moved[:6]) + (", ..." if len(moved) > 6 else "")
    message = f"the scores fit the truth far better with the column of {some}"
    yield Fault(("output", "labels"), message, hint, {"labels": order})


def _better_order(p: Floats, y: Floats, labels: Sequence[str]) -> Ints | None:
    """For each label the column that scores it, if that is clearly not its own."""
    is_even, reordered = np.arange(len(p)) % 2 == 0, np.empty(p.shape)
    for held_out in (is_even, ~is_even):  # each half tries the order that the other half favours
        reordered[held_out] = p[held_out][:, _best_order(p[~held_out], y[~held_out])]
    if _is_clear_gain(reordered - p, p, y):
        return _best_order(p, y)
    # With a row or two for each label no order can be learnt, but the usual slips can still be tried.
    own, alphabetical = np.arange(len(labels)), np.argsort(np.argsort(labels))
    slips = [alphabetical, own[::-1], np.roll(own, 1), np.roll(own, -1)]
    agreement = y.T @ p
    best = max(slips, key=lambda columns: agreement[own, columns].sum())
    return best if _is_clear_gain(p[:, best] - p, p, y) else None


def _is_clear_gain(change: Floats, p: Floats, y: Floats) -> bool:
    def is_above_zero(values: Floats, sigmas: float) -> bool:
        return bool(values.mean() > sigmas * values.std() / math.sqrt(len(values)))

    gains = 2 * (change * y).sum(1)  # in Brier score
    if gains.mean() <= ORDER_MATTERS * ((p - y) ** 2).sum(1).mean() or not is_above_zero(gains, SIGMAS):
        return False
    # Class weights favour another order too, but they do not make it follow the truth from row to row.
    return is_above_zero(((change - change.mean(0)) * (y - y.mean(0))).sum(1), 2)


def _beliefs(context: Context, block: Block) -> Floats:
    if context.spec.supply is not Supply.ORDER:
        return context.head.probabilities(block)
    order = context.head.belief(block).values
    is_first: Floats = 1.0 * (order == order.max(1, keepdims=True))
    return is_first


def _best_order(p: Floats, y: Floats) -> Ints:
    """For each label, the column that scores it best."""
    from scipy.optimize import linear_sum_assignment

    agreement = y.T @ p
    columns: Ints = linear_sum_assignment(agreement + 1e-9 * np.eye(len(agreement)), maximize=True)[1]
    return columns


@rule("miscalibrated", "warning", "audit")
def miscalibrated(context: Context) -> Outcomes:
    """The realised loss is not what the scores predict.

    The decisions cost more, or less, than their expected loss: by over 3.3 standard errors, and by over a tenth.
    Miscalibration that does not move this loss is not reported.

    Fix: run `decispec calibrate`, and declare the `calibration`.
    """
    sample, head = context.sample, context.head
    if sample is None or not sample.has_truth or not head.has_probabilities:
        return
    if not sample.has_inputs:
        yield "Not run, for want of the inputs: the audit of calibration."
        return
    decided = context.decided
    if (rows := sum(len(each.truth) for each in decided)) < FEWEST_ROWS:
        yield f"Not run: the audit of calibration, which needs {FEWEST_ROWS} decided rows."
        return
    expected = np.concatenate([head.loss.reported(each.answer.total) for each in decided])
    actual = np.concatenate([head.realised(block, truth, answer.picks) for block, truth, answer in decided])
    difference = actual - expected
    predicted_variance = np.concatenate([_predicted_variances(head, each) for each in decided]).mean()
    error = math.sqrt(max(difference.var(), predicted_variance) / rows)
    size = max(np.abs(expected).mean(), np.abs(actual).mean())
    if abs(difference.mean()) > max(SIGMAS * error, MATTERS * size):
        low, high = expected.mean() - SIGMAS * error, expected.mean() + SIGMAS * error
        yield Fault(
            _KIND,
            f"on {rows:,} rows the decisions cost {actual.mean():.4g} on average, where the scores predict "
            f"{expected.mean():.4g} ({low:.4g} to {high:.4g})",
            "fit a map with `decispec calibrate` and add it as `scores.calibration`",
            {
                "realised": float(actual.mean()),
                "expected": float(expected.mean()),
                "interval": [float(low), float(high)],
            },
        )


def _predicted_variances(head: Head, decided: Decided) -> Floats:
    """Of each row's loss, if the scores are right. The data understate it when a rare, dear error is absent."""
    block, _, answer = decided
    return head.loss.variances(head.belief(block), block.inputs, answer.picks, head.loss.reported(answer.total))


@rule("truth-infeasible", "warning", "audit")
def truth_infeasible(context: Context) -> Outcomes:
    """True outputs break the constraints.

    The decoder can never be right on those rows. That may be meant, as with a cap on a list's length; or the
    constraint, the scheme or the labels may be wrong.

    Fix: correct the constraint or the labels, or ignore this code if the constraint is a policy.
    """
    spec, head = context.spec, context.head
    if spec.is_single or context.sample is None:  # any one label can be true
        return
    count, example = 0, None
    for block, truth in context.sample.labelled():
        picks, shape = head.space.right_picks(truth), head.shape(block)
        broken = ~head.space.feasible(picks, shape)
        count += int(broken.sum())
        if example is None and broken.any():
            example = context.output(block, picks[broken.argmax()]), shape[1] - 1
    if example:
        names = spec.output.violations(*example)
        yield Fault(
            ("output", "constraints") if spec.output.constraints else ("output",),
            f"{count:,} of {context.sample.size:,} true outputs are infeasible; one breaks {listing(names)}",
            "correct the constraint or the labels; if it is a policy, add `ignore: [truth-infeasible]`",
            {"truth": example[0], "broken": names},
        )
