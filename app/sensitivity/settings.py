"""The spec's decoder with a param at another value, and what it decides for some rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from decispec.sensitivity.doubts import Doubt
from decispec.solver.answer import Answer, Control
from decispec.solver.arrays import Floats, Ints
from decispec.solver.joint.member import Member
from decispec.solver.joint.problem import JointProblem
from decispec.solver.joint.product import Sum
from decispec.solver.picked import Picked
from decispec.solver.rows import Block, Rows
from decispec.solver.search.ranking import best_k
from decispec.spec.errors import DecispecError, RowError
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec


class Plan(NamedTuple):
    """A decision for every row, block by block."""

    blocks: list[list[Block]]  # each has the same rows for every head
    picks: list[Ints]  # each (rows, slots), one head after another

    @property
    def size(self) -> int:
        return sum(map(len, self.picks))

    def in_order(self, by_block: list[Floats]) -> Floats:
        """(rows,), as the rows came in."""
        values = np.empty(self.size)
        for blocks, own in zip(self.blocks, by_block, strict=True):
            values[blocks[0].rows] = own
        return values

    def differs_from(self, other: Plan) -> Floats:
        """(rows,), 1 or 0."""
        return self.in_order([(own != theirs).any(1) for own, theirs in zip(self.picks, other.picks, strict=True)])


def losses_under(objective: Sum, rows: Ints, picks: Ints) -> Floats:
    return objective.total(rows, picks, objective.totals(rows, picks))


class Setting(ABC):
    """One value of one param. A spec with one output counts as one head, which has no name."""

    def __init__(self, members: list[Member], value: float, context: str) -> None:
        self.members, self.value, self._context = members, value, context

    @abstractmethod
    def _plan(self, rows: Rows, control: Control) -> Plan: ...

    @abstractmethod
    def best(self, objective: Sum, rows: int, control: Control) -> Ints:
        """The picks of each row alone."""

    @contextmanager
    def _naming_the_value(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise type(error)(self._context + error.cause, error.row, error.code, error.place) from None

    def plan(self, rows: Rows, control: Control) -> Plan:
        """The blocks are the same at every value."""
        with rows.placing_errors(), self._naming_the_value():
            return self._plan(rows, control)

    def objective(self, blocks: list[Block]) -> Sum:
        return Sum.of(self.members, blocks)

    def losses(self, *plans: Plan) -> list[Floats]:
        """Each plan's expected losses, (rows,), if this value is the right one."""
        objectives = list(map(self.objective, plans[0].blocks))
        rows = [np.arange(len(picks)) for picks in plans[0].picks]
        return [plan.in_order(list(map(losses_under, objectives, rows, plan.picks))) for plan in plans]


class OneOutput(Setting):
    """It may have batch limits."""

    def __init__(self, spec: Spec, value: float, context: str) -> None:
        member = Member("", 1.0, spec, "plain" if spec.traits.has_actions else "auto")
        super().__init__([member], value, context)
        self._problem, self._head = member.problem, member.head

    def _plan(self, rows: Rows, control: Control) -> Plan:
        given = self._head.blocks(rows)
        (pieces,) = self._problem.decode(given, control).ranks
        picked = Picked(given.size)  # under batch limits the pieces are not the blocks
        for piece in pieces:
            picked.add(piece.rows, piece.shape, piece.answer)
        blocks = list(given)
        return Plan([[block] for block in blocks], list(map(picked, blocks)))

    def best(self, objective: Sum, rows: int, control: Control) -> Ints:
        (part,) = objective.parts
        return best_k(self._head.search, part.objective, control, 1, part.allowed)[0].picks


class SeveralHeads(Setting):
    """A row's decision is that of all its heads."""

    def __init__(self, spec: JointSpec, value: float, context: str) -> None:
        self._problem = JointProblem(spec)
        super().__init__(self._problem.members, value, context)

    def _plan(self, rows: Rows, control: Control) -> Plan:
        screened = self._problem.screen(rows)
        blocks = list(screened.aligned())
        answers = [self._solve(self.objective(each), len(each[0].rows), control) for each in blocks]
        if not all(answer.decided.all() for answer in answers):
            self._problem.decode(screened, control)  # which raises, and says why
        return Plan(blocks, [answer.picks for answer in answers])

    def best(self, objective: Sum, rows: int, control: Control) -> Ints:
        return self._solve(objective, rows, control).picks

    def _solve(self, objective: Sum, rows: int, control: Control) -> Answer:
        return self._problem.search.best_k(objective, rows, control, 1)[0]


def setting_of(doubt: Doubt, value: float) -> Setting:
    """The spec is sound at today's value, and need not be at another."""
    context, spec = "" if value == doubt.today else f"with {doubt.name} = {value:.12g}: ", doubt.spec_at(value)
    for fault in spec.faults():
        raise DecispecError(context + fault.message)
    return SeveralHeads(spec, value, context) if isinstance(spec, JointSpec) else OneOutput(spec, value, context)
