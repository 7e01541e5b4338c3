"""The marks that a spare sigmoid, softmax or maximum leaves on probabilities, and what the truth says of each."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.verify.evidence import DECISIVE, FEWEST_ROWS
from decispec.verify.rounding import rounding_of
from decispec.verify.sample import Sample

_FEWEST_VECTORS, _FEWEST_NUMBERS = 10, 20
_SIGMOID_RANGE = 0.498, 0.7331  # of a probability, with room for any rounding
_SOFTMAX_EDGE = 1.005  # with room for float32 arithmetic
_BY_CHANCE = 0.002
_MOST_REPEATS = 10  # a row that comes more often is a leaf of the model, and tells nothing new
_HEDGE = 0.02  # of the scores as they are, in a rival: rounding or overconfidence must not make it certain
_WINNING_SHARES = (0.05, 0.25, 0.5, 0.75, 0.9)  # of the rows, for the positive label


def score_vectors(head: Head, sample: Sample) -> list[Floats]:
    """The sampled scores, as arrays with a row for each softmax, or each set of sigmoids."""
    return [each for block in sample.blocks() for each in head.layout.vectors(block.values)]


# A sigmoid.


def sigmoid_looks_spare(head: Head, sample: Sample) -> bool:
    """Whether the probabilities are all within the range of a sigmoid of probabilities, and no truth clears them."""
    if sum(block.values.size for block in sample.blocks()) < _FEWEST_NUMBERS:
        return False
    arrays = [head.transforms.reading.belief(values).probabilities() for values in score_vectors(head, sample)]
    if not _SIGMOID_RANGE[0] <= min(map(np.min, arrays)) < max(map(np.max, arrays)) <= _SIGMOID_RANGE[1]:
        return False
    evidence = _evidence_for(head, sample, lambda p: np.clip(np.log(p / (1 - p)), 0, 1), each_alone=True)
    return evidence is None or evidence > -DECISIVE


# A softmax.


def softmax_looks_spare(head: Head, sample: Sample) -> bool:
    """Whether every row can be the softmax of a distribution, and a weak model would hardly have given them."""
    given = score_vectors(head, sample)
    if head.spec.scores.positive:
        given = [np.hstack([1 - p, p]) for p in given]
    given = [values for values in given if values.shape[1] > 1]
    are_logs = head.transforms.reading.is_logarithmic
    arrays = [np.exp(values) for values in given] if are_logs else given
    if sum(map(len, arrays)) < _FEWEST_VECTORS or any((p.max(1) >= 10 * p.min(1)).any() for p in arrays):
        return False
    slacks = _slacks(arrays, given if are_logs else None)
    least = np.concatenate([_least_spreads(p, slack) for p, slack in zip(arrays, slacks, strict=True)])
    if least.max() > _SOFTMAX_EDGE:
        return False
    spreads = np.clip(np.concatenate([_leads(p) for p in arrays]), least, _SOFTMAX_EDGE)
    distinct = len({row.tobytes() for p in arrays for row in p})
    if head.spec.scores.positive:  # one column in so narrow a range is too common to be judged by its tail
        evidence = _evidence_for(head, sample, lambda p: np.clip(0.5 + np.log(p / (1 - p)) / 2, 0, 1), each_alone=True)
    elif _chance_of_no_crossing(1 - spreads.mean(), spreads.std(), len(spreads), distinct) < _BY_CHANCE:
        return True
    else:
        evidence = _evidence_for(head, sample, _before_softmax, each_alone=False)
    # A few distinct rows have no tail to judge by, but they would hardly all lie just inside the edge.
    hugs_the_edge = max(1 - float(np.median(spreads)), 0) ** min(distinct, 4) < _BY_CHANCE
    return (evidence or 0) > (-DECISIVE if hugs_the_edge else DECISIVE)


def _slacks(arrays: list[Floats], logs: list[Floats] | None) -> list[Floats]:
    """How far rounding may have moved each probability, before or after any logarithm was taken."""
    if any(rounding := rounding_of(arrays)):
        return [rounding.slack(p) for p in arrays]
    if logs and any(rounding := rounding_of(logs)):
        return [p * np.expm1(rounding.slack(values)) for p, values in zip(arrays, logs, strict=True)]
    # In any other format, how far the sums miss 1 tells how coarse it is.
    step = max(2 * np.abs(p.sum(1) - 1).max() / math.sqrt(p.shape[1]) for p in arrays)
    return [np.full(p.shape, step) for p in arrays]


def _least_spreads(p: Floats, slack: Floats) -> Floats:
    """Undoing a softmax gives the inner distribution less its least entry. Its sum, the spread, is at most 1."""
    floor = (p + slack).min(1, keepdims=True)
    spreads: Floats = np.log(np.maximum(p - slack, floor) / floor).sum(1)
    return spreads


def _leads(p: Floats) -> Floats:
    """Of the greatest logarithm over the mean of the others. It is at most the spread, and rounding moves it little."""
    logs = np.log(p)
    leads: Floats = (logs.max(1) - logs.mean(1)) * p.shape[1] / (p.shape[1] - 1)
    return leads


def _before_softmax(p: Floats) -> Floats:
    logs = np.log(p)
    inner = np.maximum(logs - logs.mean(-1, keepdims=True) + 1 / p.shape[-1], 0)
    normalised: Floats = inner / inner.sum(-1, keepdims=True)
    return normalised


# A maximum.


def column_above_half(head: Head, sample: Sample) -> Floats | None:
    """The probabilities, where they are one column that varies and is never under 1/2, with no sigmoid to blame."""
    scores = head.spec.scores
    if scores.positive is None or scores.calibration or not head.has_probabilities or sample.size < FEWEST_ROWS:
        return None
    p = np.concatenate([head.transforms.reading.belief(block.values).probabilities() for block in sample.blocks()])
    return p if 0.5 <= p.min() < p.max() and not sigmoid_looks_spare(head, sample) else None


def looks_folded(head: Head, sample: Sample, p: Floats) -> bool:
    """Whether that column is the greater of the two labels' probabilities."""
    rivals = [_evidence_for(head, sample, partial(_unfolded, share), each_alone=True) for share in _WINNING_SHARES]
    if known := [evidence for evidence in rivals if evidence is not None]:
        evidence = float(np.logaddexp.reduce(known)) - math.log(len(known))
        if not 0 < evidence <= DECISIVE:  # where the truth only leans that way, the scores must bear it out
            return evidence > 0
    capped = np.minimum(p, 0.999)
    log_odds = np.log(capped / (1 - capped))
    distinct = np.unique(log_odds)
    comes_down_to_half = distinct[0] <= distinct[:10][-1] - distinct[0]  # by less than the next few lie apart
    lower, middle = np.quantile(log_odds, [0.16, 0.5]).tolist()  # a long upper tail says nothing of the lower one
    return bool(comes_down_to_half) and _chance_of_no_crossing(middle, middle - lower, len(p), len(distinct)) < 0.01


def _unfolded(winning_share: float, confidence: Floats) -> Floats:
    return winning_share * confidence + (1 - winning_share) * (1 - confidence)


# Evidence.


def _chance_of_no_crossing(distance: float, deviation: float, count: int, distinct: int) -> float:
    """That normal values, centred at this distance from an edge, would all have stayed on their side."""
    sigmas = max(distance, 0) / max(deviation, 0.01)
    return ((1 + math.erf(sigmas / math.sqrt(2))) / 2) ** min(count, _MOST_REPEATS * distinct)


def _evidence_for(head: Head, sample: Sample, undo: Callable[[Floats], Floats], each_alone: bool) -> float | None:
    """The log-likelihood ratio of the truth, with the step undone against not. None where no truth can tell."""
    spec, total = head.spec, 0.0
    if not sample.has_truth or spec.traits.has_heads or spec.scores.prior or spec.classes != spec.columns:
        return None
    for block, truth in sample.labelled():
        p = np.clip(head.transforms.reading.belief(block.values).probabilities(), 1e-6, 1 - 1e-6)
        happened = head.indicator(block, truth)
        if spec.scores.positive:
            happened = happened[:, spec.positive_side]
        undone = (1 - _HEDGE) * undo(p) + _HEDGE * p
        total += float((happened * np.log(undone / p)).sum())
        if each_alone:
            total += float(((1 - happened) * np.log((1 - undone) / (1 - p))).sum())
    return total
