"""What people do with two labels: one threshold on the score, tuned for the loss by cross-validation.

Each row is decided by the threshold that was best on the other folds. The scores are put in fixed bins, so that one
pass over the rows, in fixed memory, gives the loss of every threshold.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from decispec.evaluation.cases import Cases
from decispec.evaluation.decisions import only
from decispec.evaluation.limits import Limits
from decispec.evaluation.lineup import Lineup
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines import baseline_of, usual_shortcuts
from decispec.solver.baselines.base import Decider
from decispec.solver.baselines.choice import LabelPicker
from decispec.solver.head import Head
from decispec.solver.problem import Problem
from decispec.solver.rows import Block

FOLDS = 5
FEWEST_ROWS = 20
_BINS = 1 << 16
_TRIED = 32  # thresholds that are held against the batch limits, before those between them are


def _bins_of(head: Head, block: Block) -> Ints:
    """In the order of the second label's odds, which they keep to about three digits."""
    belief = head.transforms.before_prior(block.values)
    merits = belief.logs() if head.has_probabilities else belief.merits()
    with np.errstate(invalid="ignore"):
        margins = np.arcsinh(np.nan_to_num(merits[:, 1] - merits[:, 0])).astype(np.float16)
    sizes = np.abs(margins).view(np.uint16).astype(np.int64)  # floats of one sign are in the order of their bits
    return _BINS // 2 + np.where(margins < 0, -sizes, sizes)


def _folds_of(rows: Ints) -> Ints:
    """Evenly spread, by the golden ratio, so that no period in the file falls into one fold."""
    return (rows * 0.6180339887498949 % 1 * FOLDS).astype(np.int64)


@dataclass(frozen=True)
class Savings:
    """Some labelled rows, and what each saves under the second label's action in place of the first's."""

    folds: Ints
    bins: Ints
    amounts: Floats
    keeps_to_limits: Callable[[int], bool] | None  # of the first bin that gets the second action


class Tuner:
    """`savings` may run in any thread; `add` takes them in the order of the rows."""

    def __init__(self, problem: Problem, actions: Ints) -> None:
        self._problem, self._actions = problem, actions
        self._lineup = Lineup(problem.head, ())
        self._savings, self._rows = np.zeros((FOLDS, _BINS)), np.zeros(_BINS, np.int64)
        self._keeps_to_limits: Callable[[int], bool] | None = None

    @staticmethod
    def of(problem: Problem) -> Tuner | None:
        """None unless there are two labels, which lead to two actions."""
        head = problem.head
        if not (head.spec.is_binary and head.spec.loss):
            return None
        argmax = baseline_of(head, usual_shortcuts(head)["argmax"])
        assert isinstance(argmax, LabelPicker)
        return Tuner(problem, argmax.action_of_region) if len(set(argmax.action_of_region)) == 2 else None

    def savings(self, cases: Cases) -> Savings:
        head, size = self._problem.head, cases.size
        bins, actions, amounts = np.zeros(size, np.int64), np.zeros((size, 2), np.int32), np.zeros(size)
        has_action = np.ones(size, bool)
        for block in head.screen.passed(cases.blocks):
            if (allowed := head.allowed(block)) is not None:
                has_action[block.rows] = allowed[:, 0].any(1)
            bins[block.rows] = _bins_of(head, block)
            actions[block.rows] = self._lineup.permitted(block, np.broadcast_to(self._actions, (len(block.rows), 2)))
            if len((block := only(block, cases.is_labelled)).rows):
                objective, own = head.objective_given(block, cases.truth(block)), actions[block.rows]
                amounts[block.rows] = head.expected(objective, own[:, :1]) - head.expected(objective, own[:, 1:])
        rows = np.flatnonzero(cases.is_labelled & has_action & (cases.weights > 0))
        limits = Limits(self._problem, cases.blocks, has_action) if head.spec.batch and size else None
        keeps = (lambda cut: limits.hold(np.where(bins >= cut, actions[:, 1], actions[:, 0]))) if limits else None
        return Savings(_folds_of(cases.first + rows), bins[rows], (amounts * cases.weights)[rows], keeps)

    def add(self, part: Savings) -> None:
        np.add.at(self._savings.reshape(-1), part.folds * _BINS + part.bins, part.amounts)
        np.add.at(self._rows, part.bins, 1)
        self._keeps_to_limits = part.keeps_to_limits  # under limits there is one part

    def tuned(self) -> Callable[[Cases], Decider] | None:
        """None if the rows are too few."""
        if self._rows.sum() < FEWEST_ROWS:
            return None
        bins = np.flatnonzero(self._rows)
        cuts = np.r_[0, bins[1:], _BINS]
        is_open = _within_limits(cuts, self._keeps_to_limits) if self._keeps_to_limits else np.ones(len(cuts), bool)
        chosen = np.zeros(FOLDS, np.int64)
        for fold in range(FOLDS):
            others = np.delete(self._savings[:, bins], fold, 0).sum(0)
            saved = np.where(is_open, np.r_[others[::-1].cumsum()[::-1], 0], -np.inf)
            best = np.flatnonzero(saved == saved.max())
            chosen[fold] = cuts[best[len(best) // 2]]

        def decide(first: int, block: Block) -> Ints:
            is_over = _bins_of(self._problem.head, block) >= chosen[_folds_of(first + block.rows)]
            return np.asarray(np.where(is_over[:, None], self._actions[1], self._actions[0]))

        return lambda cases: lambda block: decide(cases.first, block)


def _within_limits(cuts: Ints, keeps: Callable[[int], bool]) -> Mask:
    """The cuts that are found to keep to the limits, with those between two that do. If none does, all."""
    tried = np.unique(np.linspace(0, len(cuts) - 1, _TRIED).astype(int)).tolist()
    is_open = np.zeros(len(cuts), bool)
    is_open[tried] = [keeps(int(cuts[at])) for at in tried]
    for low, high in pairwise(tried):
        while is_open[low] != is_open[high] and high - low > 1:
            middle = (low + high) // 2
            is_open[middle] = keeps(int(cuts[middle]))
            if is_open[middle] == is_open[low]:
                is_open[low:middle], low = is_open[low], middle
            else:
                is_open[middle:high], high = is_open[high], middle
        is_open[low + 1 : high] = is_open[low] and is_open[high]
    return is_open if is_open.any() else ~is_open
