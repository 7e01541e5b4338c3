"""Solving rows with CP-SAT, one worker for each, on all cores."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.answer import Answer, Control, Method
from decispec.solver.arrays import Floats, Ints
from decispec.solver.clock import Clock
from decispec.solver.cpsat.encoding import PickEncoding
from decispec.solver.cpsat.minimise import minimise
from decispec.solver.cpsat.model import building_until
from decispec.solver.cpsat.spans import add_spans
from decispec.solver.cpsat.workers import Workers
from decispec.solver.kernels.waiting import now
from decispec.solver.objectives import BySpan, Costs
from decispec.solver.outputs.base import Space
from decispec.solver.scaling import exactly, typical_size

T = TypeVar("T")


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


def built_in_time(build: Callable[[], T], clock: Clock, owners: Ints) -> T | None:
    """The model that some rows share, or None if it takes all the time that they have."""
    built = None
    with building_until(clock.shared_deadline(owners)):
        built = build()
    clock.charge(owners)
    return built


def each_in_time(workers: Workers, solve: Callable[[int, float], None], clock: Clock, owners: Ints) -> None:
    """Calls `solve(i, deadline)` on the time of row `owners[i]`."""

    def timed(i: int) -> None:
        with clock.alone(owners[i]) as deadline, building_until(deadline):
            solve(i, deadline)

    workers.map(timed, range(len(owners)))


class RowSolver:
    """Keeps the models of the shapes that it has met."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._encoding = functools.lru_cache(maxsize=16)(space.encoding)

    def solve(self, objective: Costs | BySpan, control: Control, clock: Clock, owners: Ints) -> Answer:
        """Row i may use the time of row `owners[i]` on the clock, and is charged for it."""
        costs = objective.tags if isinstance(objective, BySpan) else objective
        answer = Answer.blank(len(costs), costs.shape[0])
        answer.method[:] = Method.CPSAT
        encoding = built_in_time(lambda: self._encoding(costs.shape, costs.pairs is not None), clock, owners)
        if encoding is None:
            return answer
        workers = Workers(control)

        def solve_row(i: int, deadline: float) -> None:
            model = encoding.model.clone()
            literals, values, typical, offset = write_costs(self._space, encoding, model, objective.take(np.array([i])))
            found = minimise(workers, model, literals, values, typical, deadline - now(), offset)
            answer.status[i], answer.bound[i] = found.status, found.bound
            if found.solution is not None:
                answer.picks[i] = encoding.read(found.solution)

        each_in_time(workers, solve_row, clock, owners)
        decided = answer.decided
        answer.total[decided] = objective.total(answer.picks)[decided]
        sound = self._space.feasible(answer.picks, costs.shape) & (costs.chosen(answer.picks) < np.inf).all(1)
        if (decided & ~sound).any():
            raise RuntimeError("CP-SAT returned an output that fails the check for feasibility")
        return answer.with_tight_bounds()
