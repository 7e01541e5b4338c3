"""Solving rows with CP-SAT, one worker for each, on all cores."""

from __future__ import annotations

import functools
import time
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


class Written(NamedTuple):
    """The literals that cost something in one row's model."""

    literals: Ints
    values: Floats
    typical: float
    offset: int  # exact


def write_costs(space: Space, encoding: PickEncoding, model: cp_model.CpModel, row: Costs | BySpan) -> Written:
    """`model` is a copy of the encoding's, for this one row."""
    if isinstance(row, BySpan):
        of_tags, charges = encoding.write_row(model, row.tags)
        of_spans, costs = add_spans(model, encoding.literals, row)
        literals, values = np.concatenate([of_tags, of_spans]), np.concatenate([charges, costs])
        return Written(literals, values, min(1.0, row.least_cost), exactly(row.offsets()[0]))
    literals, values = encoding.write_row(model, row)
    quantile = 0.25 if space.spec.loss is None else 0.75  # most parts of an expected loss are next to 0
    return Written(literals, values, typical_size(values, quantile), row.terms(0).offset)


class RowSolver:
    """Keeps the models of the shapes that it has met."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._encoding = functools.lru_cache(maxsize=16)(space.encoding)

    def solve(self, objective: Costs | BySpan, control: Control, clock: Floats, owners: Ints) -> Answer:
        """Row i may use the seconds in `clock[owners[i]]`, and is charged for them."""
        costs = objective.tags if isinstance(objective, BySpan) else objective
        encoding = self._encoding(costs.shape, costs.pairs is not None)
        answer = Answer.blank(len(costs), costs.shape[0])
        answer.method[:] = Method.CPSAT
        workers = Workers(control)

        def solve_row(i: int) -> None:
            started, model = time.monotonic(), encoding.model.clone()
            literals, values, typical, offset = write_costs(self._space, encoding, model, objective.take(np.array([i])))
            found = minimise(workers, model, literals, values, typical, clock[owners[i]], offset)
            clock[owners[i]] -= time.monotonic() - started
            answer.status[i], answer.bound[i] = found.status, found.bound
            if found.solution is not None:
                answer.picks[i] = encoding.read(found.solution)

        workers.map(solve_row, range(len(costs)))
        decided = answer.decided
        answer.total[decided] = objective.total(answer.picks)[decided]
        sound = self._space.feasible(answer.picks, costs.shape) & (costs.chosen(answer.picks) < np.inf).all(1)
        if (decided & ~sound).any():
            raise RuntimeError("CP-SAT returned an output that fails the check for feasibility")
        answer.bound = np.where(answer.status == Status.OPTIMAL, answer.total, np.minimum(answer.bound, answer.total))
        return answer
