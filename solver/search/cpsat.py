"""Solving rows with CP-SAT, one worker for each, on all cores."""

from __future__ import annotations

import functools
import time

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.cpsat.minimise import minimise
from decispec.solver.cpsat.workers import Workers
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import Space
from decispec.solver.scaling import typical_size


class RowSolver:
    """Keeps the models of the shapes that it has met."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._encoding = functools.lru_cache(maxsize=16)(space.encoding)

    def solve(self, costs: Costs, control: Control, clock: Floats, owners: Ints) -> Answer:
        """Row i may use the seconds in `clock[owners[i]]`, and is charged for them."""
        encoding = self._encoding(costs.shape, costs.pairs is not None)
        answer = Answer.blank(len(costs), costs.shape[0])
        answer.method[:] = Method.CPSAT
        workers = Workers(control)
        quantile = 0.25 if self._space.spec.loss is None else 0.75  # most parts of an expected loss are next to 0

        def solve_row(i: int) -> None:
            started, row = time.monotonic(), costs.take(np.array([i]))
            model, literals, values = encoding.for_row(row)
            typical = typical_size(values, quantile)
            found = minimise(workers, model, literals, values, typical, clock[owners[i]], row.terms(0).offset)
            clock[owners[i]] -= time.monotonic() - started
            answer.status[i], answer.bound[i] = found.status, found.bound
            if found.solution is not None:
                answer.picks[i] = encoding.read(found.solution)

        workers.map(solve_row, range(len(costs)))
        decided = answer.decided
        answer.total[decided] = costs.total(answer.picks)[decided]
        sound = self._space.feasible(answer.picks, costs.shape) & (costs.chosen(answer.picks) < np.inf).all(1)
        if (decided & ~sound).any():
            raise RuntimeError("CP-SAT returned an output that fails the check for feasibility")
        answer.bound = np.where(answer.status == Status.OPTIMAL, answer.total, np.minimum(answer.bound, answer.total))
        return answer
