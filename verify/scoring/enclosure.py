"""The cost-aware penalty of any rule, between two numbers, by branch and bound on boxes of forecasts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import sympy

from decispec.solver.arrays import Floats
from decispec.verify import budgets
from decispec.verify.scoring.base import Base
from decispec.verify.scoring.costs import Matrix
from decispec.verify.scoring.extremes import Extreme, Overlap
from decispec.verify.scoring.intervals import Interval, score_within
from decispec.verify.scoring.regions import BayesRegion
from decispec.verify.symbolic.symbols import Expr

_CLOSE_ENOUGH = 1e-8  # as a share of a score
_ROUNDING = 1e-9  # the share by which an enclosure is widened, for float64
_SLACK = 1e-14  # by which a box may miss a wall through rounding


class _Search:
    """For the least `sign * score` of one true class, where one action is the best."""

    def __init__(self, base: Base, formula: Expr, region: BayesRegion, action: int, truth: int, sign: int) -> None:
        self._base, self._formula, self._action, self._truth, self._sign = base, formula, action, truth, sign
        self._walls = np.asarray(region.walls / np.abs(region.walls).max(1, keepdims=True), float)
        self._corners = np.asarray(region.corners / region.corners.sum(1, keepdims=True), float)
        self._centre = self._corners.mean(0)
        self.least, self._point = math.inf, self._corners[0]
        self._try(self._corners)

    @property
    def found(self) -> Extreme:
        return Extreme(self._point.tolist(), self._truth, self._action, sympy.Float(self._sign * self.least))

    def _try(self, points: Floats) -> None:
        with np.errstate(divide="ignore"):
            values = self._sign * self._base(points, points[:, self._truth])
        if (is_better := values < self.least).any():
            place = np.flatnonzero(is_better)[values[is_better].argmin()]
            self.least, self._point = float(values[place]), points[place]

    def _on_the_edge(self, boxes: Interval) -> Floats:
        """Seen from the region's centre. A proper score falls on the way to the truth, so its extremes are there."""
        middles = boxes.low + boxes.high
        directions = middles / middles.sum(1, keepdims=True) - self._centre
        faces = np.vstack([self._walls, np.eye(len(self._centre))])
        speeds = (-directions @ faces.T / (faces @ self._centre)).max(1, keepdims=True)
        points = np.maximum(self._centre + directions / np.where(speeds > _ROUNDING, speeds, np.inf), 0)
        return np.asarray(points / points.sum(1, keepdims=True))

    def _shrunk(self, boxes: Interval) -> Interval:
        """To what each wall, and the sum of 1, leaves of them. The empty ones are dropped."""
        low, high = boxes
        ones = np.ones(low.shape[1])
        for wall, floor in (*((wall, 0) for wall in self._walls), (ones, 1), (-ones, -1)):
            room = high @ np.maximum(wall, 0) + low @ np.minimum(wall, 0) - floor + _SLACK
            with np.errstate(all="ignore"):
                reach = room[:, None] / np.abs(wall)
            low, high = (
                np.where(wall > 0, np.maximum(low, high - reach), low),
                np.where(wall < 0, np.minimum(high, low + reach), high),
            )
        is_left = (low <= high).all(1)
        return Interval(low[is_left], high[is_left])

    def floor(self, enough: float) -> float:
        """No forecast of the region is below it. Nothing is done to show a floor above `enough`."""
        boxes = Interval(self._corners.min(0, keepdims=True), self._corners.max(0, keepdims=True))
        floors, settled = np.array([-np.inf]), math.inf
        for _ in range(budgets.ENCLOSURE_ROUNDS):
            is_open = floors < min(enough, self.least - _CLOSE_ENOUGH * abs(self.least))
            settled = min(settled, floors[~is_open].min(initial=math.inf))
            if not is_open.any():
                break
            order = np.flatnonzero(is_open)[np.argsort(floors[is_open])]
            taken, waiting = np.split(order, [budgets.ENCLOSURE_BOXES])
            halves = self._shrunk(_halved(boxes.low[taken], boxes.high[taken]))
            if len(halves.low):
                self._try(self._on_the_edge(halves)[:: 1 + len(halves.low) // 64])
            scores = score_within(self._formula, halves, self._truth)
            floors = np.r_[floors[waiting], scores.low if self._sign > 0 else -scores.high]
            boxes = Interval(*(np.vstack([old[waiting], new]) for old, new in zip(boxes, halves, strict=True)))
        return float(min(settled, floors.min(initial=math.inf), self.least))


def _halved(low: Floats, high: Floats) -> Interval:
    """Each box, across its longest side."""
    is_cut, middle = np.arange(low.shape[1]) == (high - low).argmax(1, keepdims=True), (low + high) / 2
    return Interval(np.vstack([low, np.where(is_cut, middle, low)]), np.vstack([np.where(is_cut, middle, high), high]))


def enclosed_overlap(base: Base, formula: Expr, costs: Matrix, regions: Sequence[BayesRegion]) -> Overlap:
    """`base` and `formula` are the same rule."""
    correct = [_Search(base, formula, region, truth, truth, -1) for truth, region in enumerate(regions)]
    errors = {_Search(base, formula, regions[a], a, truth, 1): cost for (a, truth), cost in costs.errors.items()}

    def worst() -> _Search:
        return min(correct, key=lambda each: each.least)

    def needed(error: _Search) -> float:
        """By the forecasts that have been found."""
        return (-worst().least - error.least) / errors[error]

    if worst().least == -math.inf:
        return Overlap(worst().found, min(errors, key=lambda each: each.least).found, sympy.oo, (math.inf, math.inf))
    ceiling = -min(each.floor(enough=worst().least) for each in sorted(correct, key=lambda each: each.least))
    ceiling += _ROUNDING * abs(ceiling)
    high = 0.0
    for error in sorted(errors, key=needed, reverse=True) if ceiling < math.inf else ():
        floor = error.floor(enough=ceiling - high * errors[error])
        high = max(high, (ceiling - floor + _ROUNDING * abs(floor)) / errors[error])
    neediest = max(errors, key=needed)
    low = max(0.0, needed(neediest) - _ROUNDING * abs(worst().least) / errors[neediest])
    high = high if ceiling < math.inf else math.inf
    return Overlap(worst().found, neediest.found, sympy.Float(high), (low, high))
