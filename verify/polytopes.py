"""Regions of the probability simplex, and linear programmes over them with OR-Tools' GLOP."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.outputs.base import UndecidedError
from decispec.verify import budgets

NEGLIGIBLE = 1e-9


def normalised(matrix: Floats) -> Floats:
    """The same decisions at every distribution, with costs from 0 to 1."""
    regrets = matrix - matrix.min(0)
    scaled: Floats = regrets / (regrets.max() or 1)
    return scaled


@dataclass(frozen=True)
class Region:
    """The distributions q with `faces @ q >= 0`, and `> 0` on the strict faces."""

    faces: Floats
    is_strict: Mask

    def __and__(self, other: Region) -> Region:
        return Region(np.vstack([self.faces, other.faces]), np.r_[self.is_strict, other.is_strict])

    def maximise(self, gains: Floats) -> Floats | None:
        """A point of the region's closure with the greatest `gains @ q`."""
        return self._solve(gains / (np.abs(gains).max() or 1), np.zeros(len(self.faces)))

    def centre(self) -> Floats | None:
        """A point of the region, as far from its faces as can be. None if the region is empty."""
        # A region is a cone, so its axes can be stretched: one that a huge cost makes thin is not taken for empty.
        stretch = np.abs(self._unit_faces()).max(0, initial=0)
        stretch[stretch == 0] = 1
        stretched = Region(self.faces / stretch, self.is_strict)
        faces = stretched._unit_faces()
        for kept_off in (faces.any(1) | self.is_strict, self.is_strict):
            point = stretched._solve(np.zeros(faces.shape[1]), kept_off * 1.0)
            if point is None:
                return None
            if (faces[kept_off] @ point > NEGLIGIBLE).all():
                centre: Floats = point / stretch / (point / stretch).sum()
                return centre
        return None

    def _unit_faces(self) -> Floats:
        sizes = np.abs(self.faces).max(1, keepdims=True, initial=0)
        return self.faces / np.where(sizes > 0, sizes, 1)

    def _solve(self, gains: Floats, margins: Floats) -> Floats | None:
        """Maximise `gains @ q + m`, where `faces @ q >= margins * m` and 0 <= m <= 1."""
        from ortools.linear_solver.python import model_builder_helper as glop
        from scipy.sparse import csr_matrix

        faces, labels = self._unit_faces(), self.faces.shape[1]
        rows = np.block([[faces, -margins[:, None]], [np.ones(labels), np.zeros(1)]])
        model, solver = glop.ModelBuilderHelper(), glop.ModelSolverHelper("glop")
        model.fill_model_from_sparse_data(
            np.zeros(labels + 1),
            np.ones(labels + 1),
            np.r_[gains, 1.0],
            np.r_[np.zeros(len(faces)), 1.0],
            np.r_[np.full(len(faces), np.inf), 1.0],
            csr_matrix(rows),
        )
        model.set_maximize(True)
        solver.set_solver_specific_parameters(
            "primal_feasibility_tolerance: 1e-11 dual_feasibility_tolerance: 1e-11 use_preprocessing: false"
        )
        solver.set_time_limit_in_seconds(budgets.PROGRAMME_SECONDS)
        solver.solve(model)
        if solver.status() == glop.SolveStatus.INFEASIBLE:
            return None
        if solver.status() != glop.SolveStatus.OPTIMAL:
            raise UndecidedError
        point = np.maximum(solver.variable_values()[:labels], 0)
        distribution: Floats = point / point.sum()
        return distribution
