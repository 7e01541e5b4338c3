"""Minimising a sum of heads: each alone, then branching where they clash, and CP-SAT for the rows that are left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status, joint_status
from decispec.solver.arrays import Ints, Mask
from decispec.solver.joint.branching import CELLS_AT_ONCE, Branching, Nodes
from decispec.solver.joint.ceilings import Ceilings
from decispec.solver.joint.member import Member
from decispec.solver.joint.product import Product, Sum, linked
from decispec.solver.kernels.waiting import loading
from decispec.solver.objectives import Risks
from decispec.solver.search.minimise import Engine, Request
from decispec.solver.search.partition import Ranking
from decispec.solver.search.ranking import best_outputs, bound_key
from decispec.spec.heads import JointSpec

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.joint.cpsat import JointRowSolver

Masks = Sequence[Mask | None]  # for each head, (rows of the request, slots, options)


def _some(masks: Masks, which: Ints) -> Masks:
    return [None if mask is None else mask[which] for mask in masks]


def _side_by_side(objective: Sum, rows: Ints, answers: Sequence[Answer]) -> Answer:
    """One answer from one for each head."""
    joined = Answer.blank(len(rows), 0)
    joined.picks = np.hstack([answer.picks for answer in answers])
    joined.status[:] = joint_status(np.array([answer.status for answer in answers]))
    joined.method[:] = Method.HEADS_ALONE
    joined.bound = objective.floor(np.column_stack([answer.bound for answer in answers]))
    decided, totals = joined.decided, np.column_stack([answer.total for answer in answers])
    joined.total[decided] = objective.total(rows[decided], joined.picks[decided], totals[decided])
    return joined.with_tight_bounds()


def _rescored(objective: Sum, rows: Ints, answer: Answer) -> Answer:
    decided = answer.decided
    rows, picks = rows[decided], answer.picks[decided]
    answer.total[decided] = objective.total(rows, picks, objective.totals(rows, picks))
    return answer.with_tight_bounds()


class Group:
    """Solves heads that constraints join, or one head that none does."""

    def __init__(self, product: Product, engine: Engine) -> None:
        self.product, self._engine = product, engine

    @cached_property
    def _ceilings(self) -> Ceilings:
        return Ceilings(self.product)

    @cached_property
    def _cpsat(self) -> JointRowSolver:
        with loading():
            from decispec.solver.joint.cpsat import JointRowSolver

        return JointRowSolver(self.product)

    def minimise(self, objective: Sum, request: Request, masks: Masks) -> Answer:
        rows: Ints = np.arange(len(request.rows))
        if self._engine == "cpsat":
            answer = Answer.blank(len(rows), objective.shape[0])
        else:
            answer, rows = self._without_joining(objective, request, masks)
        if len(rows) and not request.kernels_only:
            some = request.take(rows)
            found = _rescored(objective, some.rows, self._cpsat.solve(objective, some, _some(masks, rows)))
            answer.put(rows, answer.take(rows).improved_by(found))
        for head, part in enumerate(objective.parts):
            if isinstance(part.objective, Risks):
                self._break_ties(objective, head, part.objective, request.rows, masks[head], answer)
        if (answer.decided & ~self.product.agree(objective.split(answer.picks), objective.shapes)).any():
            raise RuntimeError("the heads' outputs fail the check of the constraints between them")
        return answer

    def _break_ties(
        self, objective: Sum, head: int, risks: Risks, rows: Ints, mask: Mask | None, answer: Answer
    ) -> None:
        """Among a head's actions of equal risk, the one that `ties` prefers, if the others can stay as they are."""
        joined = np.flatnonzero(answer.decided & (answer.method != Method.HEADS_ALONE))
        if not len(joined):
            return
        table, slot = risks.table[rows[joined]], objective.slots_of[head].start
        taken, order = answer.picks[joined, slot, None], np.arange(table.shape[1])
        own = np.take_along_axis(table, taken, 1)
        is_rival = np.abs(table - own) <= risks.ties.tolerance * np.abs(own)
        is_rival &= (order > taken) if risks.ties.last else (order < taken)
        places, actions = np.nonzero(is_rival if mask is None else is_rival & mask[joined, 0])
        picks = answer.picks[joined[places]]
        picks[:, slot] = actions
        fine = np.flatnonzero(self.product.agree(objective.split(picks), objective.shapes))
        for i in (fine if risks.ties.last else fine[::-1]).tolist():  # the one that is preferred comes last
            answer.picks[joined[places[i]], slot] = actions[i]

    def _without_joining(self, objective: Sum, request: Request, masks: Masks) -> tuple[Answer, Ints]:
        """What the heads' own solvers can tell, and the rows that they leave open."""
        pairs = zip(objective.parts, masks, strict=True)
        alone = [part.member.solve(part.objective, replace(request, allowed=mask)) for part, mask in pairs]
        answer = _side_by_side(objective, request.rows, alone)
        clashes = answer.decided & ~self.product.agree([each.picks for each in alone], objective.shapes)
        can_branch = clashes & (answer.status == Status.OPTIMAL) & all(limit.is_small for limit in self.product.limits)
        answer.status[clashes], answer.total[clashes] = Status.UNKNOWN, np.inf
        answer.bound[clashes] = objective.floor(np.column_stack([each.bound[clashes] for each in alone]))
        due, step = np.flatnonzero(can_branch), max(1, CELLS_AT_ONCE // max(1, sum(a * b for a, b in objective.shapes)))
        for rows in (due[start : start + step] for start in range(0, len(due), step)):
            given = zip(_some(masks, rows), objective.shapes, strict=True)
            roots = Nodes(
                np.arange(len(rows)),
                [np.ones((len(rows), *shape), bool) if mask is None else mask for mask, shape in given],
                [each.picks[rows] for each in alone],
                np.column_stack([each.total[rows] for each in alone]),
            )
            found = Branching(self._ceilings, objective, request.take(rows)).run(roots)
            answer.put(rows, _rescored(objective, request.rows[rows], found))
        return answer, np.flatnonzero(clashes & np.isin(answer.status, (Status.FEASIBLE, Status.UNKNOWN)))


class JointSearch:
    """It holds nothing that a call changes, so threads may share it."""

    def __init__(self, spec: JointSpec, members: Sequence[Member], engine: Engine = "auto") -> None:
        self.products = linked(spec, members)
        self._groups = [Group(product, engine) for product in self.products]
        self._places = [[members.index(member) for member in product.members] for product in self.products]

    def minimise(self, objective: Sum, request: Request) -> Answer:
        """A mask in the request has the shape of the whole sum."""
        request.control.check()
        masks = self._masks(objective, request)
        request = replace(request, allowed=None)
        if len(self._groups) == 1:
            return self._groups[0].minimise(objective, request, masks)
        answer = Answer.blank(len(request.rows), objective.shape[0])
        found = []
        for group, places in zip(self._groups, self._places, strict=True):
            own = Sum([objective.parts[place] for place in places])
            found.append(group.minimise(own, request, [masks[place] for place in places]))
            for place, picks in zip(places, own.split(found[-1].picks), strict=True):
                answer.picks[:, objective.slots_of[place]] = picks
        statuses, methods, bounds = (
            np.array([vars(each)[key] for each in found]) for key in ("status", "method", "bound")
        )
        answer.status[:] = joint_status(statuses)
        for method in (Method.HEADS_ALONE, Method.BRANCH_AND_BOUND, Method.CPSAT):  # the last resort names the row
            answer.method[(methods == method).any(0)] = method
        with np.errstate(over="ignore", invalid="ignore"):
            floor = bounds.sum(0) - 1e-14 * np.abs(bounds).sum(0)
        answer.bound = np.where(np.isnan(floor), -np.inf, floor)
        return _rescored(objective, request.rows, answer)

    @staticmethod
    def _masks(objective: Sum, request: Request) -> Masks:
        masks = []
        for part, slots in zip(objective.parts, objective.slots_of, strict=True):
            mask = None if part.allowed is None else part.allowed[request.rows]
            if request.allowed is not None:
                asked = request.allowed[:, slots, : part.shape[1]]
                mask = np.ascontiguousarray(asked) if mask is None else mask & asked
            masks.append(mask)
        return masks

    def best_k(self, objective: Sum, rows: int, control: Control, k: int) -> list[Answer]:
        ranking = Ranking(partial(self.minimise, objective), partial(_keys, objective), objective.shape)
        return best_outputs(ranking, Request.all(rows, control), k)


def _keys(objective: Sum, rows: Ints, found: Answer) -> list[int]:
    """Exact totals where one head would drown another, and elsewhere the bounds as they are."""
    keys = list(map(bound_key, found.bound.tolist()))
    optimal = np.flatnonzero(found.status == Status.OPTIMAL)
    for i in optimal[objective.drowns(objective.totals(rows[optimal], found.picks[optimal]))].tolist():
        keys[i] = objective.exact_total(int(rows[i]), found.picks[i])
    return keys
