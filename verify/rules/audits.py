"""Heuristics on valid scores. Each asks for strong evidence, since a false alarm costs trust."""

from __future__ import annotations

import math

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.belief import believe, log
from decispec.solver.blocks import Block
from decispec.solver.truth import indicator, realised
from decispec.spec.definitions import violations
from decispec.spec.errors import Fault, listing
from decispec.spec.fit import Supply
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule

_KIND = ("scores", "kind")
SIGMAS = 3.3  # two-sided, one run in a thousand
MATTERS = 0.1  # of the loss
FEWEST_ROWS = 20


def _vectors(context: Context) -> list[Floats]:
    """The sampled scores, as arrays of vectors along the last axis."""
    blocks = context.sample.blocks() if context.sample else ()
    arrays = [block.values.reshape(-1, block.values.shape[-1] if block.values.ndim > 1 else 1) for block in blocks]
    if context.spec.form == "tree":  # without each word's own place, which is never read
        labels = context.program.space.label_count
        for i, values in enumerate(arrays):
            words = values.shape[1] // labels - 1
            is_other = np.arange(values.shape[1]) // labels != (np.arange(len(values)) % words + 1)[:, None]
            arrays[i] = values[is_other].reshape(len(values), -1)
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
    count = sum(map(len, arrays))
    if spec.scores.calibration or not count or not all(a.min() >= 0 and a.max() <= 1 for a in arrays):
        return
    sums_to_one = all(np.abs(a.sum(1) - 1).max() <= 0.01 for a in arrays) and max(a.shape[1] for a in arrays) > 1
    if kind == "logits" and sums_to_one:
        yield Fault(_KIND, "every row of logits lies in [0, 1] and sums to 1", "declare them as `probabilities`")
    elif kind == "log_odds" and sum(a.size for a in arrays) >= FEWEST_ROWS and _fills_unit_interval(arrays):
        right = "probabilities" if spec.scores.positive else "marginals"
        yield Fault(_KIND, "every one of the log-odds lies in [0, 1]", f"declare them as `{right}`")
    elif kind == "marginals" and spec.form == "subset" and sums_to_one and count >= 5:
        yield Fault(
            _KIND,
            "the marginals of every row sum to 1, as a softmax does",
            "if exactly one label is true, declare a `choice` over `probabilities`",
        )


def _fills_unit_interval(arrays: list[Floats]) -> bool:
    values = np.concatenate([a.ravel() for a in arrays])
    return _stops_short(values, 1) or _stops_short(-values, 0)


def _stops_short(values: Floats, wall: float, blur: float = 0.0) -> bool:
    """Whether values that stay below a wall would hardly have done so by chance, had they a normal tail."""
    z = (wall - values.mean()) / max(float(values.std()), blur, 1e-300)
    return bool(len(values) * math.log((1 + math.erf(max(z, 0) / math.sqrt(2))) / 2) < math.log(0.002))


@rule("squashed-twice", "warning", "audit")
def squashed_twice(context: Context) -> Outcomes:
    """The probabilities look like a softmax or sigmoid of probabilities.

    A second softmax keeps every ratio under e; a second sigmoid keeps every value in [0.5, 0.731]. The order survives,
    so accuracy looks fine while every expected loss is wrong. A weak model may stay in that range too, so the scores
    must also crowd against its edge.

    Fix: remove the second softmax or sigmoid from the model's output.
    """
    spec, arrays = context.spec, _vectors(context)
    is_sigmoid = spec.scores.kind == "marginals" or (spec.scores.positive and spec.scores.kind == "probabilities")
    if spec.scores.calibration or sum(map(len, arrays)) < FEWEST_ROWS // 2:
        return
    if is_sigmoid:
        p = np.concatenate([a.ravel() for a in arrays])
        if 0.5 - 2e-3 <= p.min() < p.max() <= 0.7311 + 2e-3 and _fills_unit_interval([np.log(p / (1 - p))]):
            yield Fault(
                _KIND,
                "every probability lies in [0.5, 0.731], as the sigmoid of one does",
                "apply the sigmoid once",
            )
    elif spec.scores.kind in ("probabilities", "log_probabilities"):
        logs = [
            log(np.maximum(a, 1e-300)) if spec.scores.kind == "probabilities" else np.maximum(a, -700) for a in arrays
        ]
        # Undoing a softmax gives the inner distribution less its least entry, which sums to at most 1.
        spreads = np.concatenate([(a - a.min(1, keepdims=True)).sum(1) for a in logs if a.shape[1] > 1] or [[0.0]])
        width = max(a.shape[1] for a in logs)
        rounding = min(0.005 + 3 * width**1.5 * max(np.abs(np.exp(a).sum(1) - 1).max() for a in logs), 0.3)
        if spreads.max() <= 1 + rounding and _stops_short(spreads, 1, 0.01):
            yield Fault(_KIND, "every row is the softmax of a distribution", "apply the softmax once")


@rule("columns-permuted", "warning", "audit")
def columns_permuted(context: Context) -> Outcomes:
    """Another order of the columns fits the truth far better.

    The order is found on one half of the rows and tested on the other, by the Brier score. `witness["labels"]` says
    which label each column seems to score.

    Fix: list `labels` in the model's order, or pass a frame, whose columns are matched by name.
    """
    spec, sample, program = context.spec, context.sample, context.program
    if sample is None or not sample.has_truth:
        yield "Not run, for want of the truth: the audits of column order, calibration and feasibility."
        return
    labels = spec.output.labels
    if (
        spec.form in ("tree", "matching")
        or program.supply is Supply.VALUES
        or not 1 < len(labels) <= 5000
        or sample.size < FEWEST_ROWS
    ):
        return
    p = np.concatenate([_beliefs(context, block).reshape(-1, len(labels)) for block in sample.blocks()])
    y = np.concatenate([indicator(program, *pair).reshape(-1, len(labels)) for pair in sample.labelled()])
    is_first = np.arange(len(p)) % 2 == 0
    gains, centred = np.empty(len(p)), np.empty(len(p))
    for half in (is_first, ~is_first):
        change = p[~half][:, _best_order(p[half], y[half])] - p[~half]
        gains[~half] = (change * y[~half]).sum(1)
        centred[~half] = ((change - change.mean(0)) * (y[~half] - y[~half].mean(0))).sum(1)
    # Class weights favour another order too, but they do not make it follow the truth from row to row.
    follows = centred.mean() > 2 * centred.std() / math.sqrt(len(p))
    matters = 2 * gains.mean() > MATTERS / 5 * ((p - y) ** 2).sum(1).mean()
    if follows and matters and gains.mean() > SIGMAS * gains.std() / math.sqrt(len(p)):
        order = [labels[label] for label in np.argsort(_best_order(p, y))]
        moved = [f"{ours!r} as {theirs!r}" for ours, theirs in zip(labels, order, strict=True) if ours != theirs]
        fix = f"`labels: [{', '.join(order)}]`" if len(order) <= 12 else "the labels in the witness's order"
        yield Fault(
            ("output", "labels"),
            f"the scores fit the truth far better with the column of {', '.join(moved[:6])}{', ...' * (len(moved) > 6)}",
            f"write `positive: {labels[1 - labels.index(spec.scores.positive)]}`"
            if spec.scores.positive
            else f"if that is the model's order, write {fix}",
            {"labels": order},
        )


def _beliefs(context: Context, block: Block) -> Floats:
    if context.program.supply is not Supply.ORDER:
        return context.program.probabilities(block)
    order = believe(context.spec, block.values).values
    return 1.0 * (order == order.max(1, keepdims=True))


def _best_order(p: Floats, y: Floats) -> Floats:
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
        return
    expected = np.concatenate([program.loss(answer.total) for _, _, answer in outcomes])
    actual = np.concatenate([realised(program, block, truth, answer.picks) for block, truth, answer in outcomes])
    difference = actual - expected
    error = math.sqrt(max(difference.var(), _predicted_variance(context, expected)) / rows)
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


def _predicted_variance(context: Context, expected: Floats) -> float:
    """The variance of the loss if the scores are right. The data understate it when a rare, dear error is absent."""
    if context.matrix is None:
        is_bounded = context.spec.loss is not None and context.spec.loss.kind == "zero_one"
        return (
            float((expected * (1 - expected)).mean()) if is_bounded else min(float(np.abs(expected).mean()), 0.01) / 2
        )
    squares = [
        (context.program.probabilities(block) * context.matrix[answer.picks[:, 0]] ** 2).sum(1)
        for block, _, answer in context.outcomes
    ]
    return float((np.concatenate(squares) - expected**2).mean())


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
