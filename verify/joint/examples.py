"""The tests of a spec with several heads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Ints
from decispec.solver.joint.problem import JointProblem, of_head
from decispec.solver.joint.product import Part, Sum
from decispec.solver.kernels.records import TIE
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.rows import Rows
from decispec.solver.work import Work
from decispec.spec.errors import listing
from decispec.spec.heads import JointExpectation
from decispec.spec.outputs.base import Decision
from decispec.verify import budgets
from decispec.verify.registry import Outcomes
from decispec.verify.rules.examples import outcomes_of, row_of


def failures(problem: JointProblem) -> Outcomes:
    advice = "", "correct the losses, the weights or the example"
    return outcomes_of(problem.spec.expect, partial(_decode, problem), lambda _: advice)


def _decode(problem: JointProblem, example: JointExpectation) -> tuple[bool, Decision]:
    by_head = {}
    for name, alone in problem.spec.alone.items():
        own = example.of_head(name, alone)
        by_head[name] = Rows([row_of(alone, own)], inputs=own.inputs)
    (blocks,) = problem.screen(Rows(None, heads=by_head)).aligned()
    objective = problem.objective(blocks)
    (answer,) = problem.search.best_k(objective, 1, Control(work=Work(budgets.EXAMPLE_WORK)), 1)
    if answer.status[0] == Status.INFEASIBLE:
        return example.decision is None, None
    if answer.status[0] != Status.OPTIMAL:
        raise UndecidedError
    found = objective.outputs(answer.picks)[0]
    if example.decision is None:
        return False, found
    wanted = np.array([[pick for part in objective.parts for pick in _picks(part, example)]], np.int32)
    if broken := problem.spec.violations(objective.outputs(wanted)[0]):
        raise ValueError(f"its decision breaks {listing(broken)}")
    return _is_as_good(objective, wanted, answer.total[0]), found


def _picks(part: Part, example: JointExpectation) -> Sequence[int]:
    assert example.decision is not None
    try:
        return part.member.space.picks_of(example.decision[part.member.name], part.shape)
    except ValueError as error:
        raise ValueError(of_head(part.member.name, str(error))) from None


def _is_as_good(objective: Sum, wanted: Ints, least: float) -> bool:
    for part, picks in zip(objective.parts, objective.split(wanted), strict=True):
        is_allowed = part.allowed is None or np.take_along_axis(part.allowed, picks[..., None], 2).all()
        if not (is_allowed and part.member.space.feasible(picks, part.shape)[0]):
            return False
    return bool(objective.weighed(objective.totals(np.arange(1), wanted))[0] <= least + TIE * abs(least))
