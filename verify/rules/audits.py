"""Heuristics on valid scores and their truth. Each asks for strong evidence, since a false alarm costs trust."""

from __future__ import annotations

import math

import numpy as np

from decispec.solver.answer import Answer
from decispec.solver.arrays import Floats, Ints
from decispec.solver.scores.belief import believe
from decispec.solver.scores.blocks import Block
from decispec.solver.truth import indicator, realised
from decispec.spec.arithmetic import evaluate
from decispec.spec.definitions import violations
from decispec.spec.errors import Fault, listing
from decispec.spec.fields import for_each
from decispec.spec.fit import Supply
from decispec.spec.losses import Hamming, Matrix
from decispec.verify.context import Context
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
    spec, sample, program = context.spec, context.sample, context.program
    if sample is None or not sample.has_truth:
        yield "Not run, for want of the truth: the audits of column order, calibration and feasibility."
        return
    labels = spec.output.labels
    if spec.form in ("tree", "matching") or program.supply is Supply.VALUES or len(labels) < 2:
        return
    if sample.size < FEWEST_ROWS or len(labels) > MOST_LABELS:
        yield f"Not run: the audit of column order, which needs {FEWEST_ROWS} rows and at most {MOST_LABELS:,} labels."
        return
    p = np.concatenate([_beliefs(context, block).reshape(-1, len(labels)) for block in sample.blocks()])
    y = np.concatenate([indicator(program, *pair).reshape(-1, len(labels)) for pair in sample.labelled()])
    if (columns := _better_order(p, y, labels)) is None:
        return
    order = [labels[label] for label in np.argsort(columns)]
    moved = [f"{ours!r} as {theirs!r}" for ours, theirs in zip(labels, order, strict=True) if ours != theirs]
    if spec.scores.positive:
        hint = f"write `positive: {labels[1 - labels.index(spec.scores.positive)]}`"
    elif len(order) <= 12:
        hint = f"if that is the model's order, write `labels: [{', '.join(order)}]`"
    else:
        hint = "if that is the model's order, list the labels as the witness does"
    some = ", ".join(moved[:6]) + (", ..." if len(moved) > 6 else "")
    message = f"the scores fit the truth far better with the column of {some}"
    yield Fault(("output", "labels"), message, hint, {"labels": order})


def _better_order(p: Floats, y: Floats, labels: tuple[str, ...]) -> Ints | None:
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
    if context.program.supply is not Supply.ORDER:
        return context.program.probabilities(block)
    order = believe(context.spec, block.values).values
    return 1.0 * (order == order.max(1, keepdims=True))


def _best_order(p: Floats, y: Floats) -> Ints:
    """For each label, the column that scores it best."""
    from scipy.optimize import linear_sum_assignment

    agreement = y.T @ p
    return linear_sum_assignment(agreement + 1e-9 * np.eye(len(agreement)), maximize=True)[1]


@rule("miscalibrated", "warning", "audit")
def miscalibrated(context: Context) -> Outcomes:
    """The realised loss is not what the scores predict.

    The decisions cost more, or less, than their expected loss: by over 3.3 standard errors, and by over a tenth.
    Miscalibration that does not move this loss is not reported.

    Fix: run `decispec calibrate`, and declare the `calibration`.
    """
    sample, program = context.sample, context.program
    if sample is None or not sample.has_truth or not program.has_loss:
        return
    if not sample.has_inputs:
        yield "Not run, for want of the inputs: the audit of calibration."
        return
    outcomes = [outcome for outcome in context.outcomes if len(outcome[1])]
    if (rows := sum(len(truth) for _, truth, _ in outcomes)) < FEWEST_ROWS:
        yield f"Not run: the audit of calibration, which needs {FEWEST_ROWS} decided rows."
        return
    expected = np.concatenate([program.loss(answer.total) for _, _, answer in outcomes])
    actual = np.concatenate([realised(program, block, truth, answer.picks) for block, truth, answer in outcomes])
    difference = actual - expected
    error = math.sqrt(max(difference.var(), _predicted_variance(context, outcomes, expected)) / rows)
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


def _predicted_variance(context: Context, outcomes: list[tuple[Block, Ints, Answer]], expected: Floats) -> float:
    """The variance of the loss if the scores are right. The data understate it when a rare, dear error is absent."""
    spec, program = context.spec, context.program
    if spec.loss is not None and spec.loss.kind == "zero_one":
        return float((expected * (1 - expected)).mean())
    if isinstance(spec.loss, Matrix):
        return float(np.concatenate([_table_variances(context, block, a.picks) for block, _, a in outcomes]).mean())
    # Rare errors that each cost c have a variance of about c times their mean.
    dearest = 0.25  # a typical error under the losses that end at 1
    if isinstance(spec.loss, Hamming):
        costs = (spec.loss.false_positive, spec.loss.false_negative)
        dearest = max(max(for_each(cost, spec.output.labels or ("",))) for cost in costs)
    elif program.nodes is not None and spec.loss is not None and spec.loss.kind in ("tree_distance", "lca_height"):
        dearest = 1.0
    return float(np.abs(expected).mean()) * dearest / 2


def _table_variances(context: Context, block: Block, picks: Ints) -> Floats:
    """For each row under a matrix loss, with a sequence's positions taken as independent."""
    cells, q = context.spec.cells, context.program.probabilities(block)
    q = q.reshape(*picks.shape, -1)
    costs = np.empty(q.shape)
    for action in np.unique(picks).tolist():
        rows, slots = np.nonzero(picks == action)
        inputs = {name: values[rows] for name, values in block.inputs.items()}
        for label, cell in enumerate(cells[action]):
            costs[rows, slots, label] = evaluate(cell, inputs) if isinstance(cell, str) else cell
    deviations = costs - (q * costs).sum(2, keepdims=True)
    return (q * deviations**2).sum((1, 2))


@rule("truth-infeasible", "warning", "audit")
def truth_infeasible(context: Context) -> Outcomes:
    """True outputs break the constraints.

    The decoder can never be right on those rows. That may be meant, as with a cap on a list's length; or the
    constraint, the scheme or the labels may be wrong.

    Fix: correct the constraint or the labels, or ignore this code if the constraint is a policy.
    """
    spec, program = context.spec, context.program
    if spec.is_single or context.sample is None:
        return
    count, example = 0, None
    for block, truth in context.sample.labelled():
        picks, shape = program.nodes.lineages(truth[:, 0]) if program.nodes else truth, program.shape(block)
        broken = ~program.space.feasible(picks, shape)
        count += int(broken.sum())
        if example is None and broken.any():
            example = context.output(block, picks[broken.argmax()]), shape[1] - 1
    if example:
        names = violations(spec, *example)
        yield Fault(
            ("output", "constraints") if spec.output.constraints else ("output",),
            f"{count:,} of {context.sample.size:,} true outputs are infeasible; one breaks {listing(names)}",
            "correct the constraint or the labels; if it is a policy, add `ignore: [truth-infeasible]`",
            {"truth": example[0], "broken": names},
        )
