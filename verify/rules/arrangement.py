"""Audits of how the scores are arranged: whether the truth fits another order of their columns, or of their axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.rows import Block
from decispec.spec.errors import Fault
from decispec.spec.supply import Supply
from decispec.verify.budgets import MOST_PERMUTED_LABELS
from decispec.verify.context import Context
from decispec.verify.evidence import FEWEST_ROWS, SIGMAS
from decispec.verify.registry import Outcomes, rule
from decispec.verify.squashing import column_above_half

ORDER_MATTERS = 0.02  # of the Brier score
AXES_MATTER = 0.1  # of the rivals that outscore a true part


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
        yield "Not run, for want of the truth: the audits of column order, axes, calibration and feasibility."
        return
    labels = spec.classes if spec.scores.over else spec.output.labels
    if not (spec.traits.has_classes or spec.scores.over) or spec.supply is Supply.VALUES or len(labels) < 2:
        return
    if sample.size < FEWEST_ROWS or len(labels) > MOST_PERMUTED_LABELS:
        needs = f"{FEWEST_ROWS} rows and at most {MOST_PERMUTED_LABELS:,} labels"
        yield f"Not run: the audit of column order, which needs {needs}."
        return
    p = np.concatenate([_beliefs(context, block).reshape(-1, len(labels)) for block in sample.blocks()])
    y = np.concatenate([head.indicator(*pair).reshape(-1, len(labels)) for pair in sample.labelled()])
    if (columns := _better_order(p, y, labels)) is None:
        return
    order = [labels[label] for label in np.argsort(columns)]
    moved = [f"{ours!r} as {theirs!r}" for ours, theirs in zip(labels, order, strict=True) if ours != theirs]
    if spec.scores.positive:
        hint = f"write `positive: {labels[1 - spec.positive_side]}`"
        if column_above_half(head, sample) is not None:  # a confidence looks flipped where the other label mostly wins
            hint = f"first make sure that the score is not the winner's confidence; if it is not, {hint}"
    elif spec.scores.over:
        hint = "put the columns in the order of `Decoder.names`, or pass a frame, whose columns are matched by name"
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


@rule("axes-transposed", "warning", "scores")  # beside the errors that a transposed mask causes in some rows
def axes_transposed(context: Context) -> Outcomes:
    """A square array of arcs or pairs fits the truth far better when it is transposed.

    Its shape cannot show this. Each true arc or pair is ranked among its rivals, in the array as it is and with its
    axes swapped. Only the order counts, so utilities and costs are audited too.

    Fix: swap the axes. A tree reads `scores[dependent, head]`, and a matching `scores[left, right]`.
    """
    if not (ranked := list(_ranks_both_ways(context))):
        return
    given, swapped = (np.concatenate([each[way].ravel() for each in ranked]) for way in (0, 1))
    if not (parts := int(np.isfinite(given).sum())):
        return
    as_given, transposed = float(np.nanmean(given)), float(np.nanmean(swapped))
    # Scores that are upside down gain from any shuffle, so the transposed array must beat chance too.
    is_clear = _is_above_zero([b - a for a, b in ranked]) and _is_above_zero([b - 0.5 for _, b in ranked])
    if is_clear and transposed - as_given > AXES_MATTER * (1 - as_given):
        yield Fault(
            ("scores", "kind"),
            f"the scores fit the truth far better when transposed: {parts:,} true parts then outscore "
            f"{transposed:.0%} of their rivals, against {as_given:.0%} now",
            f"swap the two axes; each row is read as `scores[{', '.join(context.head.layout.square_axes)}]`",
            {"as_given": as_given, "transposed": transposed},
        )


def _ranks_both_ways(context: Context) -> Iterator[tuple[Floats, Floats]]:
    """For each block that is square: the ranks of its true parts, as it is and transposed."""
    head = context.head
    for block, truth in context.sample.labelled() if context.sample else ():
        if (scores := head.layout.square(block.values)) is None:
            continue
        is_scored = np.broadcast_to(head.layout.scored_cells(block.values.shape[1:]), block.values.shape)
        is_true, is_rival = (head.layout.square(marks) for marks in (head.indicator(block, truth), 1.0 * is_scored))
        assert is_true is not None and is_rival is not None
        # Not the belief: normalising along the wrong axis would spoil the order along the right one.
        merits = -scores if head.transforms.reading.impossible > 0 else scores
        marks = is_true * is_rival > 0, is_rival > is_true
        yield _true_ranks(merits, *marks), _true_ranks(merits.swapaxes(1, 2), *marks)


def _true_ranks(merits: Floats, is_true: Mask, is_rival: Mask) -> Floats:
    """(rows, items): the share of its rivals that an item's true part outscores, a tie as half. NaN if it has none."""
    within = 2, 3
    true = np.where(is_true, merits, -np.inf).max(within, keepdims=True)
    wins = (is_rival & (true > merits)).sum(within) + (is_rival & (true == merits)).sum(within) / 2
    rivals = is_rival.sum(within) * is_true.any(within)
    return np.where(rivals > 0, wins / np.maximum(rivals, 1), np.nan)


def _is_above_zero(gains: list[Floats]) -> bool:
    """Each array is (rows, items). The error is the larger of that over items, and that over rows."""
    totals = np.concatenate([np.nansum(each, 1) for each in gains])
    counts = np.concatenate([np.isfinite(each).sum(1) for each in gains])
    over_items = sum(float(np.nansum(each**2)) for each in gains)
    over_rows = ((totals - counts * totals.sum() / counts.sum()) ** 2).sum()
    return bool(totals.sum() > SIGMAS * math.sqrt(max(over_items, over_rows)))
