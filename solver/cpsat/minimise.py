"""Minimising real costs with a solver that knows only integers."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.cpsat.encoding import holds
from decispec.solver.cpsat.workers import Workers
from decispec.solver.scaling import ONE, exact_sum, magnitude, nearest_float, scaled

RESOLUTION_BITS = 36  # costs are rounded to at most 2^-36 of `typical`
_FINE_BITS = 52  # the magnitudes of an objective sum to less than 2^53


@dataclass(frozen=True)
class Minimum:
    """The value of every variable in the best solution found, and a floor under the cost of any."""

    status: Status
    solution: Ints | None = None
    bound: float = -math.inf


def minimise(
    workers: Workers,
    model: cp_model.CpModel,
    literals: Ints,
    costs: Floats,
    typical: float,
    seconds: float,
    offset: int = 0,
) -> Minimum:
    """Minimise the summed costs of the literals that hold, and an exact `offset`. The model is changed.

    One scale serves when the costs are of similar size. When a huge cost would erase the small ones, the leading
    bits are minimised first. Only solutions within the rounding error of that minimum can be optimal, so the next
    round minimises their excess over it together with the following bits.
    """
    deadline = time.monotonic() + seconds
    finest = math.frexp(typical)[1] - RESOLUTION_BITS
    variables, signs = np.maximum(literals, ~literals), np.where(literals >= 0, 1, -1)
    rest = costs.copy()
    best, settled = Minimum(Status.UNKNOWN), offset
    excess: tuple[int, int, int] | None = None  # its variable, its greatest value, and the exponent of its unit
    while True:
        sizes = np.append(np.abs(rest), math.ldexp(excess[1], excess[2]) if excess else 0.0)
        top = magnitude(sizes)
        is_last = top - _FINE_BITS <= finest or not sizes.any()
        unit = top - (_FINE_BITS if is_last else max(30, len(sizes).bit_length() + 12))
        whole, rest, _ = scaled(rest, unit)
        weights = np.zeros(len(model.proto.variables), np.int64)
        np.add.at(weights, variables, whole * signs)
        if excess:
            weights[excess[0]] = 1 << (excess[2] - unit)
        constant = int(whole[signs < 0].sum())
        used = np.flatnonzero(weights)
        model.clear_objective()
        if len(used):
            _write(model.proto.objective, used, weights[used])

        status, solver = workers.solve(model, deadline - time.monotonic())
        if status > Status.FEASIBLE:
            return best if best.solution is not None else Minimum(status)
        solution = np.array(list(solver.response_proto.solution), np.int64)
        value = int(weights @ solution)
        floor = value if status is Status.OPTIMAL else math.floor(solver.best_objective_bound) - 1
        error = float(np.abs(rest).sum())
        settled += (floor + constant) * ONE << unit if unit >= 0 else (floor + constant) * ONE >> -unit
        bound = nearest_float(settled) - error
        if status is Status.OPTIMAL and (is_last or not error):
            return Minimum(status, solution, bound)
        found = [solution] if best.solution is None else [solution, best.solution]
        best = Minimum(Status.FEASIBLE, min(found, key=lambda x: exact_sum(costs[holds(literals, x) > 0])), bound)
        if status is Status.FEASIBLE:
            return best

        window = int(math.ldexp(error, -unit) * (1 + 1e-9))
        slack = model.new_int_var(0, window, "").index
        near = model.proto.constraints.add().linear
        _write(near, np.append(used, slack), np.append(weights[used], -1))
        near.domain.extend([value - window, value])
        excess = (slack, window, unit) if window else None


def _write(target: Any, variables: Ints, weights: Ints) -> None:
    target.vars.extend(variables.tolist())
    target.coeffs.extend(weights.tolist())
