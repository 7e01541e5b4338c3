"""One head among several."""

from __future__ import annotations

import numpy as np

from decispec.solver.answer import Answer
from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.constraints.checking import tally
from decispec.solver.objectives import BySpan, Costs, Objective, Risks, Ties
from decispec.solver.problem import Problem
from decispec.solver.scaling import exactly
from decispec.solver.search.minimise import Engine, Request
from decispec.spec.heads import labels_of_head
from decispec.spec.kinds import UnknownKindError
from decispec.spec.model import Spec

Additive = Risks | Costs | BySpan  # what can be added to another head's objective


class Member:
    """A head with its name and weight. To the others it is only how often each of its labels occurs."""

    def __init__(self, name: str, weight: float, alone: Spec, engine: Engine) -> None:
        self.name, self.weight, self.spec = name, weight, alone
        self.problem = Problem(alone, engine)
        self.head, self.space = self.problem.head, self.problem.head.space
        self.labels = labels_of_head(alone)

    def occurrences(self, shape: Shape) -> Ints:
        """(slots, options): the label that each pick is an occurrence of, or -1. An action is a label here."""
        return np.arange(shape[1])[None] if self.spec.is_single else self.space.occurrences(shape)

    def counts(self, picks: Ints, shape: Shape) -> Ints:
        """(rows, labels)"""
        return tally(picks, shape[1]) if self.spec.is_single else self.space.seen(picks, shape).counts

    def additive(self, objective: Objective) -> Additive:
        if not isinstance(objective, Additive):
            raise UnknownKindError(f"the loss of the head {self.name!r} is not a sum over parts")
        return objective

    def solve(self, objective: Additive, request: Request) -> Answer:
        """Its best outputs, whatever the other heads decide."""
        if not isinstance(objective, Risks):
            return self.head.search.minimise(objective, request)
        risks = objective.table[request.rows]
        if request.allowed is not None:
            risks = np.where(request.allowed[:, 0], risks, np.inf)
        return objective.ties.pick(risks)


def over_parts(objective: Additive, rows: Ints) -> Costs | BySpan:
    """For some rows. An action is the one part of a single decision."""
    return Costs.of(objective.table[rows, None]) if isinstance(objective, Risks) else objective.take(rows)


def of_options(objective: Costs | BySpan) -> Costs:
    """What is paid for the options themselves, and so which of them are forbidden."""
    return objective.tags if isinstance(objective, BySpan) else objective


def exact_total(objective: Additive, row: int, picks: Ints) -> int:
    """In the units of `scaling`. `picks` is (slots,)."""
    own = over_parts(objective, np.array([row]))
    return exactly(own.total(picks[None])[0]) if isinstance(own, BySpan) else own.terms(0).total(picks)


def indifferent(objective: Additive) -> tuple[Additive, Mask]:
    """For the first row: an objective that prefers nothing and forbids the same, and (slots, options) what that is."""
    costs = of_options(over_parts(objective, np.arange(1)))
    forbidden = costs.table == np.inf
    return as_objective(np.where(forbidden, np.inf, 0.0), costs.shape, isinstance(objective, Risks)), forbidden[0]


def as_objective(table: Floats, shape: Shape, is_single: bool) -> Additive:
    """From (rows, slots, options)."""
    return Risks(lambda: table[:, 0], lambda: None, Ties(False, 0.0)) if is_single else Costs.of(table, shape=shape)
