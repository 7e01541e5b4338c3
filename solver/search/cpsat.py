"""Solving rows with CP-SAT, one worker for each, on all cores."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.cpsat.encoding import PickEncoding
from decispec.solver.cpsat.minimise import minimise
from decispec.solver.cpsat.spans import add_spans
from decispec.solver.cpsat.workers import Workers
from decispec.solver.objectives import BySpan, Costs
from decispec.solver.outputs.base import Space
from decispec.solver.scaling import exactly, typical_size


class _Written(NamedTuple):
    """One row's model, and the literals that cost something."""

    model: cp_model.CpModel
    literals: Ints
    values: Floats
    typical: float
    offset: int  # exact


class RowSolver:
    """Keeps the models of the shapes that it has met."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._encoding = functools.lru_cache(maxsize=16)(space.encoding)

    def solve(self, costs: Costs, control: Control, clock: Floats, owners: Ints) -> Answer:
        """Row i may use the seconds in `clock[owners[i]]`, and is charged for them."""
        encoding = self._encoding(costs.shape, costs.pairs is not None)
        quantile = 0.25 if self._space.spec.loss is None else 0.75  # most parts of an expected loss are next to 0

        def written(rows: Ints) -> _Written:
            model, literals, values = encoding.for_row(row := costs.take(rows))
            return _Written(model, literals, values, typical_size(values, quantile), row.terms(0).offset)

        return self._solve(costs, costs.total, encoding, written, control, clock, owners)

    def solve_spans(self, objective: BySpan, control: Control, clock: Floats, owners: Ints) -> Answer:
        encoding = self._encoding(objective.shape, False)

        def written(rows: Ints) -> _Written:
            row = objective.take(rows)
            model, of_tags, charges = encoding.for_row(row.tags)
            of_spans, costs = add_spans(model, encoding.literals, row)
            literals, values = np.concatenate([of_tags, of_spans]), np.concatenate([charges, costs])
            return _Written(model, literals, values, min(1.0, row.least_cost), exactly(row.offsets()[0]))

        return self._solve(objective.tags, objective.total, encoding, written, control, clock, owners)

    def _solve(
        self,
        costs: Costs,
        total: Callable[[Ints], Floats],
        encoding: PickEncoding,
        written: Callable[[Ints], _Written],
        control: Control,
        clock: Floats,
        owners: Ints,
    ) -> Answer:
        """`costs` says which options are forbidden."""
        answer = Answer.blank(len(costs), costs.shape[0])
        answer.method[:] = Method.CPSAT
        workers = Workers(control)

        def solve_row(i: int) -> None:
            started = time.monotonic()
            model, literals, values, typical, offset = written(np.array([i]))
            found = minimise(workers, model, literals, values, typical, clock[owners[i]], offset)
            clock[owners[i]] -= time.monotonic() - started
            answer.status[i], answer.bound[i] = found.status, found.bound
            if found.solution is not None:
                answer.picks[i] = encoding.read(found.solution)

        workers.map(solve_row, range(len(costs)))
        decided = answer.decided
        answer.total[decided] = total(answer.picks)[decided]
        sound = self._space.feasible(answer.picks, costs.shape) & (costs.chosen(answer.picks) < np.inf).all(1)
        if (decided & ~sound).any():
            raise RuntimeError("CP-SAT returned an output that fails the check for feasibility")
        answer.bound = np.where(answer.status == Status.OPTIMAL, answer.total, np.minimum(answer.bound, answer.total))
        return answer
