"""Regions of the probability simplex. Floats may suggest an answer about one; integers always give it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.exact import Whole, whole
from decispec.verify import budgets
from decispec.verify.simplex import Programme, maximise
from decispec.verify.steps import Steps

_SMALL = 64  # cells; up to here, integers alone are quicker


@dataclass(frozen=True)
class Region:
    """The distributions q with `faces @ q >= 0`, and `> 0` on the strict faces. A point is any multiple of one."""

    faces: Whole  # (faces, labels)
    is_strict: Mask  # (faces,)

    @staticmethod
    def above(faces: Whole, is_strict: bool = True) -> Region:
        """From one face or several, all strict or none."""
        faces = np.atleast_2d(faces)
        return Region(faces, np.full(len(faces), is_strict))

    def __and__(self, other: Region) -> Region:
        return Region(np.vstack([self.faces, other.faces]), np.r_[self.is_strict, other.is_strict])

    def holds(self, point: Whole) -> bool:
        used = np.flatnonzero(point)
        heights = self.faces[:, used] @ point[used]
        return bool(len(used) and (heights >= 0).all() and (heights[self.is_strict] > 0).all())

    def is_refuted_by(self, prices: Whole) -> bool:
        """Whether this mix of the faces is one that no distribution obeys (Motzkin's transposition theorem)."""
        used = np.flatnonzero(prices)
        mix = prices[used] @ self.faces[used]
        return bool((mix <= 0).all() and (self.is_strict[used].any() or (mix < 0).all()))

    def is_plainly_below(self, gains: Whole, work: Steps) -> bool:
        """True only if `gains @ q <= 0` throughout. A gain that just one face limits is priced away by that face."""
        for column, face in self._sole_limits:
            if gains[column] > 0:
                work.spend(3 + len(gains) / 8)
                gains = gains * -face[column] + face * gains[column]
        return bool((gains <= 0).all())

    @cached_property
    def _sole_limits(self) -> list[tuple[int, Whole]]:
        """The faces that raise the most other gains come first."""
        limits = self.faces < 0
        sole = [(int(y), self.faces[limits[:, y].argmax()]) for y in np.flatnonzero(limits.sum(0) == 1)]
        return sorted(sole, key=lambda each: -np.count_nonzero(each[1] > 0))

    def centre(self, work: Steps) -> Whole | None:
        """A point of the region, off its faces where it can be. None only if it is empty, however thin it may be."""
        rows: list[int] = []
        columns: list[int] = []
        if self.faces.size > _SMALL and (guess := self._guess(work)):
            point, prices = guess
            if self.holds(point):
                return point
            if self.is_refuted_by(prices):
                return None
            rows, columns = np.flatnonzero(prices).tolist(), np.flatnonzero(point).tolist()
        if (found := self._furthest(self.is_strict, work, rows, columns)) is None:
            return None
        inner = self._furthest(np.count_nonzero(self.faces, 1) > 0, work, rows, np.flatnonzero(found).tolist())
        return found if inner is None else inner

    @cached_property
    def _sizes(self) -> Whole:
        return np.asarray(np.abs(self.faces).max(1, initial=1))

    def _furthest(self, kept_off: Mask, work: Steps, rows: list[int], columns: list[int]) -> Whole | None:
        """The point with the greatest margin from these faces, if that is above 0. The margin is one more column."""
        count, labels = self.faces.shape
        faces = np.ones((count + 1, labels + 1), object)  # the last face keeps the point away from 0
        faces[:-1, :-1], faces[:-1, -1], faces[-1, -1] = self.faces, np.where(kept_off, -self._sizes, 0), -1
        gains = np.zeros(labels + 1, object)
        gains[-1] = 1
        best = maximise(Programme(gains, faces, np.ones(labels + 1, object)), work, [*rows, count], [*columns, labels])
        return best.point[:-1] if best.value else None

    def _guess(self, work: Steps) -> tuple[Whole, Whole] | None:
        """A likely point and likely prices of the faces: the two sides of a matrix game, solved in floats."""
        work.spend(1000 + self.faces.size * (1 + min(self.faces.shape) / 100))
        faces = np.asarray(self.faces / self._sizes[:, None], float)
        # A region is a cone, so its axes can be stretched: one that a huge cost makes thin is then in plain view.
        stretch = np.maximum(np.abs(faces).max(0), 1e-100)
        heights = np.maximum(np.abs(faces / stretch).max(1), 1e-100)
        if (solved := _game(faces / stretch / heights[:, None])) is None:
            return None
        point, prices = solved
        common = 1 << (max(self._sizes).bit_length() + 64)
        return whole(point / stretch)[0], whole(prices / heights)[0] * (common // self._sizes)


def _game(faces: Floats) -> tuple[Floats, Floats] | None:
    """The distribution q with the greatest `min(faces @ q)`, and the dual prices, from OR-Tools' GLOP."""
    from ortools.linear_solver.python import model_builder_helper as glop
    from scipy.sparse import csr_matrix

    count, labels = faces.shape
    model, solver = glop.ModelBuilderHelper(), glop.ModelSolverHelper("glop")
    model.fill_model_from_sparse_data(
        np.r_[np.zeros(labels), -2.0],
        np.full(labels + 1, 2.0),
        np.r_[np.zeros(labels), 1.0],
        np.r_[np.zeros(count), 1.0],
        np.r_[np.full(count, np.inf), 1.0],
        csr_matrix(np.block([[faces, -np.ones((count, 1))], [np.ones(labels), np.zeros(1)]])),
    )
    model.set_maximize(True)
    solver.set_solver_specific_parameters(
        "primal_feasibility_tolerance: 1e-11 dual_feasibility_tolerance: 1e-11 use_preprocessing: false "
        f"max_number_of_iterations: {budgets.PIVOTS_FOR_EACH_LINE * (count + labels)}"
    )
    solver.solve(model)
    if solver.status() != glop.SolveStatus.OPTIMAL:
        return None
    return np.maximum(solver.variable_values()[:labels], 0), np.abs(solver.dual_values()[:count])
