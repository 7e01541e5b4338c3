"""Deciding under a large table of costs."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.scores.belief import Belief

_WORTH_A_SKETCH = 200  # labels, and as many actions


class WideTable:
    """`numbers` is (actions, labels)."""

    def __init__(self, numbers: Floats, last: bool) -> None:
        from decispec.solver.kernels.wide_choice import Sketch, rough_matrix

        self._numbers, self._last = numbers, last
        self._rough, self._may_cancel = rough_matrix(numbers), bool(numbers.min() < 0)
        self._sketch = Sketch.of(numbers) if min(numbers.shape) >= _WORTH_A_SKETCH else None

    def decide(self, belief: Belief) -> tuple[Ints, Floats]:
        """Each row's action and its risk."""
        from decispec.solver.kernels import wide_choice as kernels

        scores, is_log = belief.weights_or_logits()
        weights = np.empty(scores.shape) if is_log else scores  # numpy asks for large pages, and numba does not
        if is_log:
            kernels.fill_weights_of_logits(scores, weights)
        if self._sketch:
            picks, risks = kernels.decide_sharp(weights, self._sketch, self._numbers, self._last)
        else:
            picks, risks = np.full(len(weights), kernels.OPEN, np.int32), np.empty(len(weights))
        rows = np.flatnonzero(picks == kernels.OPEN)
        rough = kernels.rough_weights(weights, rows) @ self._rough
        picks[rows], risks[rows] = kernels.decide_rough(
            weights, rows, rough, self._numbers, self._may_cancel, self._last
        )
        return picks, risks
