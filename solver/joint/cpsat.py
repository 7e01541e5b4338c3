"""Solving the heads of a row together with CP-SAT, one worker for each row. Import it late."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.cpsat.minimise import minimise
from decispec.solver.cpsat.workers import Workers
from decispec.solver.joint.encoding import of_shapes
from decispec.solver.joint.member import exact_total, of_options, over_parts
from decispec.solver.joint.product import Product, Sum
from decispec.solver.kernels.records import HUGE
from decispec.solver.kernels.waiting import now
from decispec.solver.search.cpsat import built_in_time, each_in_time, write_costs
from decispec.solver.search.minimise import Request


def _weighed(literals: Ints, costs: Floats, weight: float) -> tuple[Ints, Floats]:
    """A huge product is rounded by more than the small costs, so what it loses is one more term."""
    products, huge = costs * weight, np.flatnonzero(np.abs(costs) >= HUGE)
    lost = np.array([float(Fraction(costs[i]) * Fraction(weight) - Fraction(products[i])) for i in huge.tolist()])
    return np.append(literals, literals[huge]), np.append(products, lost)


class JointRowSolver:
    """Keeps the models of the shapes that it has met."""

    def __init__(self, product: Product) -> None:
        self._product = product
        self._encoding = functools.lru_cache(maxsize=16)(functools.partial(of_shapes, product, product.limits))

    def solve(self, objective: Sum, request: Request, masks: Sequence[Mask | None]) -> Answer:
        """The totals are left to the caller."""
        parts, clock = objective.parts, request.clock
        asked = [over_parts(part.objective, request.rows).within(mask) for part, mask in zip(parts, masks, strict=True)]
        costs = [of_options(each) for each in asked]
        answer = Answer.blank(len(request.rows), objective.shape[0])
        answer.method[:] = Method.CPSAT
        with_pairs = tuple(each.pairs is not None for each in costs)
        encoding = built_in_time(lambda: self._encoding(tuple(objective.shapes), with_pairs), clock, request.rows)
        if encoding is None:
            return answer
        workers = Workers(request.control)
        scale = 2.0 ** math.frexp(objective.weights.max())[1]  # weights under 1 make no cost overflow

        def solve_row(i: int, deadline: float) -> None:
            model = encoding.model.clone()
            terms: list[tuple[Ints, Floats]] = [(np.zeros(0, int), np.zeros(0))]
            typicals, offset = [1.0], Fraction()
            for part, own, each in zip(parts, encoding.heads, asked, strict=True):
                row, weight = each.take(np.array([i])), part.member.weight / scale
                if own.picks:
                    written = write_costs(part.member.space, own, model, row)
                    terms.append(_weighed(written.literals, written.values, weight))
                    typicals.append(weight * written.typical)
                    offset += written.offset * Fraction(weight)
                else:
                    offset += exact_total(row, 0, np.zeros(0, np.int32)) * Fraction(weight)
            literals, values = (np.concatenate(each) for each in zip(*terms, strict=True))
            found = minimise(workers, model, literals, values, min(typicals), deadline - now(), round(offset))
            answer.status[i], answer.bound[i] = found.status, found.bound * scale
            if found.solution is not None:
                answer.picks[i] = np.concatenate(encoding.read(found.solution))

        each_in_time(workers, solve_row, clock, request.rows)
        for part, each, picks in zip(parts, costs, objective.split(answer.picks), strict=True):
            is_sound = part.member.space.feasible(picks, part.shape) & (each.chosen(picks) < np.inf).all(1)
            if (answer.decided & ~is_sound).any():
                raise RuntimeError("CP-SAT returned an output that fails the check for feasibility")
        return answer
