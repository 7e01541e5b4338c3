"""Ranking checkpoints by a penalised scoring rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.solver.truth import Truth
from decispec.spec.errors import ScoreError
from decispec.verify.scoring.penalised import Metric


@dataclass(frozen=True)
class Checkpoint:
    """One model's means over the rows."""

    name: str
    score: float  # the spec's metric
    plain: float  # the rule with no penalty or scale
    accuracy: float
    macro_f1: float


def assess(head: Head, metric: Metric, name: str, rows: Rows) -> Checkpoint:
    if rows.truth is None:
        raise ScoreError("the truth is missing: name it with `table.truth`, or pass --truth", place=name)
    with rows.placing_errors():
        given = head.blocks(Rows(rows.scores, inputs=head.spec.usual_inputs()))
        truth = Truth(head, rows.truth, given.size)
        blocks = list(head.screen.passed(given))
        if not blocks:
            raise ScoreError("there are no rows", place=name)
        y = np.concatenate([truth.picks(block)[:, 0] for block in blocks])
    p = np.concatenate([head.probabilities(block) for block in blocks])
    plain, wrong, scores = metric.parts(p, y)
    guesses = p.shape[1] - 1 - p[:, ::-1].argmax(1) if metric.ties == "last" else p.argmax(1)
    hits, guessed, true = (np.bincount(each, minlength=p.shape[1]) for each in (y[guesses == y], guesses, y))
    seen = guessed + true > 0
    f1 = (2 * hits[seen] / (guessed + true)[seen]).mean()
    return Checkpoint(name, float(scores.mean()), float(plain.mean()), float(1 - wrong.mean()), float(f1))


def winner(checkpoints: Sequence[Checkpoint], penalty: float) -> Checkpoint:
    """Under this effective penalty. Among equals, the more accurate and then the first."""
    return min(checkpoints, key=lambda each: (each.plain + penalty * (1 - each.accuracy), -each.accuracy))


def switches(checkpoints: Sequence[Checkpoint], limit: float) -> Iterator[tuple[float, Checkpoint]]:
    """Each penalty up to the limit from which another checkpoint wins. A mean score is a line in the penalty."""
    penalty, best = 0.0, winner(checkpoints, 0.0)
    while penalty <= limit:
        yield penalty, best
        rivals = [each for each in checkpoints if each.accuracy > best.accuracy and np.isfinite(each.plain)]
        if not rivals:
            return
        crossings = [((each.plain - best.plain) / (each.accuracy - best.accuracy), each) for each in rivals]
        penalty, best = min(crossings, key=lambda crossing: (crossing[0], -crossing[1].accuracy))
