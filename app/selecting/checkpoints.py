"""What one checkpoint scores, and which of several wins at each penalty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.solver.truth import Truth
from decispec.solver.weights import weights_of
from decispec.spec.errors import ScoreError
from decispec.verify.scoring.penalised import Metric

_BINS = 15


@dataclass(frozen=True)
class Checkpoint:
    """One model's means over the rows."""

    name: str
    score: float  # the spec's metric
    plain: float  # the rule with no penalty or scale
    accuracy: float
    macro_f1: float
    calibration_error: float
    charged: float  # what the penalty is multiplied by: the share that is wrong, or the cost of the Bayes action


def assess(head: Head, metric: Metric, name: str, rows: Rows) -> tuple[Checkpoint, int]:
    """And the number of its rows."""
    if rows.truth is None:
        raise ScoreError(
            "the truth is missing: name it with `table.truth`, or pass --truth (`truth` in Python)", place=name
        )
    with rows.placing_errors():
        given = head.blocks(Rows(rows.scores))
        truth = Truth(head, rows.truth, given.size)
        blocks = list(head.screen.passed(given))
        if not blocks:
            raise ScoreError("there are no rows", place=name)
        y = np.concatenate([truth.picks(block)[:, 0] for block in blocks])
        weights = weights_of(head.spec, rows, given.size)
    if weights is not None and not weights.any():
        raise ScoreError("every row has a weight of 0", place=name)
    p = np.concatenate([head.probabilities(block) for block in blocks])
    weights = np.ones(len(y)) if weights is None else weights
    counts = weights > 0  # the others may score infinity, which a weight of 0 would not cancel
    p, y, weights = p[counts], y[counts], weights[counts]
    plain, wrong, charged, scores = (float(np.average(each, weights=weights)) for each in metric.parts(p, y))
    guesses = p.shape[1] - 1 - p[:, ::-1].argmax(1) if metric.ties == "last" else p.argmax(1)
    f1, error = _macro_f1(guesses, y, weights), _calibration_error(p.max(1), guesses == y, weights)
    return Checkpoint(name, scores, plain, 1 - wrong, f1, error, charged), given.size


def _macro_f1(guesses: Ints, truth: Ints, weights: Floats) -> float:
    """Over the classes that are ever guessed or true."""
    hits = np.bincount(truth, weights * (guesses == truth), guesses.max() + 1)
    totals = np.bincount(np.r_[guesses, truth], np.r_[weights, weights])
    return float((2 * hits[totals > 0] / totals[totals > 0]).mean())


def _calibration_error(confidence: Floats, is_right: Mask, weights: Floats) -> float:
    """The mean gap between the two, in bins of equal width (Guo, Pleiss, Sun and Weinberger, 2017)."""
    bins = np.ceil(confidence * _BINS).astype(int)
    return float(np.abs(np.bincount(bins, weights * (confidence - is_right))).sum() / weights.sum())


def winner(checkpoints: Sequence[Checkpoint], penalty: float) -> Checkpoint:
    """Under this effective penalty. Among equals, the one that is charged less and then the first."""
    return min(checkpoints, key=lambda each: (each.plain + penalty * each.charged, each.charged))


def switches(checkpoints: Sequence[Checkpoint], limit: float) -> Iterator[tuple[float, Checkpoint]]:
    """Each penalty up to the limit from which another checkpoint wins. A mean score is a line in the penalty."""
    penalty, best = 0.0, winner(checkpoints, 0.0)
    while penalty <= limit:
        yield penalty, best
        rivals = [each for each in checkpoints if each.charged < best.charged and np.isfinite(each.plain)]
        if not rivals:
            return
        crossings = [((each.plain - best.plain) / (best.charged - each.charged), each) for each in rivals]
        penalty, best = min(crossings, key=lambda crossing: (crossing[0], crossing[1].charged))
