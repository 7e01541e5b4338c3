"""The forecasts at which each action is the best, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property

import numpy as np

from decispec.solver.exact import Whole, in_proportion
from decispec.solver.kernels.records import TIE
from decispec.verify.rationals import meant
from decispec.verify.scoring.costs import Matrix

Point = tuple[Fraction, ...]


class BayesRegion:
    """The distributions p with `walls @ p >= 0`: no other action is cheaper there."""

    def __init__(self, costs: Matrix, action: int) -> None:
        table = in_proportion([meant(cost) for row in costs.rows for cost in row]).reshape(costs.classes, -1)
        self.classes = costs.classes
        self.walls: Whole = np.delete(table - table[action], action, 0)
        self._action, self._own = action, table[action]

    @cached_property
    def corners(self) -> Whole:
        """(corners, classes), each as any multiple of itself.

        The simplex is cut by one wall after another (the double description method; Motzkin et al., 1953).
        """
        corners = np.eye(self.classes, dtype=object)
        touched = (1 << self.classes) - 1 - (1 << np.arange(self.classes))  # for each corner, a bit for each face
        for face, wall in enumerate(self.walls, self.classes):
            heights = corners @ wall
            inner, outer = np.array([*self._edges(touched, heights), (0, 0)])[:-1].T
            cuts = corners[outer] * heights[inner, None] - corners[inner] * heights[outer, None]
            cuts = [cut // math.gcd(*cut) for cut in cuts]
            on_the_wall = np.where(heights == 0, 1 << face, 0)
            touched = np.r_[(touched | on_the_wall)[heights >= 0], touched[inner] & touched[outer] | 1 << face]
            corners = np.vstack([corners[heights >= 0], *cuts])
        return corners

    def _edges(self, touched: Whole, heights: Whole) -> Iterator[tuple[int, int]]:
        """Those that cross a wall. Two corners share an edge if no third touches all the faces that both do."""
        outer = np.flatnonzero(heights < 0)
        for inner in np.flatnonzero(heights > 0).tolist():
            shared = touched[inner] & touched[outer]
            are_near = np.bitwise_count(shared) >= self.classes - 2
            faces = shared[are_near, None]
            is_edge = ((touched & faces) == faces).sum(1) == 2
            yield from ((inner, other) for other in outer[are_near][is_edge].tolist())

    @property
    def has_inside(self) -> bool:
        """Whether the action is ever the only best one."""
        return bool((self.walls @ self.corners.sum(0) > 0).all())

    def corner(self, place: int) -> Point:
        return _in_shares(self.corners[place])

    def tie_without_own_class(self) -> Point | None:
        """A forecast that gives the action's class nothing, and at which the action ties for the best as in `score`."""
        points = self.corners * (np.arange(self.classes) != self._action)
        shortfalls = -(points @ self.walls.T).min(1)
        ties = points[(points.sum(1) > 0) & (shortfalls * round(1 / TIE) <= points @ self._own)]
        return _in_shares(ties[0]) if len(ties) else None

    def nearest(self, truth: int) -> Point:
        """To certainty in that class. It is a least-distance problem (Lawson and Hanson, 1974, chapter 23)."""
        faces = np.vstack([self.walls, np.eye(self.classes, dtype=object)])
        along = self.classes * faces - faces.sum(1, keepdims=True)  # so that a step keeps the sum at 1
        columns = np.column_stack([along, -self.classes * faces[:, truth]])
        weights = _least_squares_from_zero(columns @ columns.T, columns[:, -1])
        *step, last = weights @ columns
        return tuple(int(y == truth) + Fraction(move) / (1 - last) for y, move in enumerate(step))


def _in_shares(weights: Whole) -> Point:
    return tuple(Fraction(weight, weights.sum()) for weight in weights)


def _least_squares_from_zero(gram: Whole, targets: Whole) -> Whole:
    """The x >= 0 with the least `x @ gram @ x - 2 * targets @ x`, by Lawson and Hanson's active sets."""
    x = np.zeros(len(targets), object)
    free: list[int] = []
    while (slopes := targets - gram[:, free] @ x[free]).max() > 0:
        free.append(int(slopes.argmax()))
        while ((best := _solve(gram[np.ix_(free, free)], targets[free])) <= 0).any():
            now = x[free]
            x[free] = now + (best - now) * min(now[best <= 0] / (now - best)[best <= 0])
            free = [each for each in free if x[each]]
        x[free] = best
    return x


def _solve(matrix: Whole, targets: Whole) -> Whole:
    """In fractions, for a positive definite matrix. Every division on the way is exact (Bareiss, 1968)."""
    table, unit = np.column_stack([matrix, targets]), 1
    for i in range(len(table)):
        row = table[i]
        table = (table * row[i] - np.outer(table[:, i], row)) // unit
        table[i], unit = row, row[i]
    return np.array([Fraction(value, unit) for value in table[:, -1]], object)
