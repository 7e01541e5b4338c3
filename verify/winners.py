"""Where the decoder picks each action of a cost table, with its tolerance for ties."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.exact import EPSILON, Whole, whole
from decispec.solver.kernels.records import TIE
from decispec.verify.polytopes import Region
from decispec.verify.steps import Steps

MOST_FORGIVEN = 1e-6  # of the least difference between the costs of two actions; no proof calls more than that rounding


class Winners:
    """The decoder picks the first action, in the order for ties, whose risk is within `TIE` of the least."""

    def __init__(self, matrix: Floats, last: bool, weights: Whole | None = None) -> None:
        """`matrix` is (actions, labels), and `weights` the prior's factor on each label."""
        self.matrix, self._last, self._weights = matrix, last, weights
        self._error = (matrix.shape[1] + 4) * EPSILON  # of a risk summed in floats, as a share of its terms' sizes
        self.parts = int(1 / (TIE + 2 * self._error))  # a tie is within one part in so many
        self._outlines: dict[int, Region] = {}

    @cached_property
    def costs(self) -> Whole:
        costs, _ = whole(self.matrix)
        return costs if self._weights is None else costs * self._weights

    def before(self, action: int) -> Mask:
        """The actions that win a tie against this one."""
        places = np.arange(len(self.matrix))
        return places > action if self._last else places < action

    def level_with(self, action: int, others: Whole) -> Whole:
        """For the costs of one or more other actions: the face above which this one is as good, or tied."""
        own = self.costs[action]
        return np.asarray((others - own) * self.parts + np.maximum(np.abs(others), np.abs(own)))

    def outline(self, action: int, work: Steps) -> Region:
        """It holds all that the decoder gives to the action, and more only within the tolerance for ties."""
        if action not in self._outlines:
            work.spend(self.matrix.size)
            before = self.before(action)
            faces = np.where(before[:, None], self.costs - self.costs[action], self.level_with(action, self.costs))
            self._outlines[action] = Region(np.delete(faces, action, 0), np.delete(before, action))
        return self._outlines[action]

    def seen(self) -> set[int]:
        """The actions that win at a corner, or at a random distribution. That spares most specs any programme."""
        rng, (actions, labels) = np.random.default_rng(0), self.matrix.shape
        if len(at_corners := self._winners(self.matrix.T)) == actions:
            return at_corners
        points = np.vstack([np.ones(labels), *(rng.dirichlet(np.full(labels, spread), 500) for spread in (0.2, 1, 5))])
        return at_corners | self._winners(points @ self.matrix.T)

    def _winners(self, risks: Floats) -> set[int]:
        """`risks` is (rows, actions)."""
        actions, least = len(self.matrix), risks.min(1, keepdims=True)
        tied = risks <= least + TIE * np.abs(least)
        return set((actions - 1 - tied[:, ::-1].argmax(1) if self._last else tied.argmax(1)).tolist())

    def is_outdone(self, action: int) -> bool:
        """Whether one action that wins ties never costs more. Rounding keeps that order, so no sum is needed."""
        return bool((self.matrix[self.before(action)] <= self.matrix[action]).all(1).any())

    def can_win(self, action: int, work: Steps) -> bool:
        """False is proved. The action must be clear of those that win ties, or else tied with a better one."""
        if self.is_outdone(action):
            return False
        outline, own, before = self.outline(action, work), self.costs[action], self.before(action)
        if (point := outline.centre(work)) is None:
            return False
        leads = (self.costs[before] - own) * (4 * self.parts)
        clear = Region.above(np.vstack([leads - own, leads + own]))
        if clear.holds(point) or (outline & clear).centre(work) is not None:
            return True
        return any((outline & Region.above(own - other)).centre(work) is not None for other in self.costs[~before])

    def may_win_by_rounding(self, action: int, work: Steps) -> bool:
        """Where gains and costs cancel, the tolerance is a share of almost nothing, and rounding decides a tie."""
        is_mixed = (self.matrix < 0).any(1) & (self.matrix > 0).any(1)
        if not is_mixed.any() or self.is_outdone(action):
            return False
        work.spend(self.matrix.size)
        own, sizes = self.costs[action] * max(1, int(TIE / self._error / 4)), np.abs(self.costs[is_mixed]).max(0)
        faces = np.vstack([self.level_with(action, self.costs), sizes - own, sizes + own])
        return Region.above(faces, is_strict=False).centre(work) is not None
