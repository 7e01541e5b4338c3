"""Taking a whole batch through a program: screen, solve, and say what went wrong where."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from decispec.solver.answer import Answer, Control, Status
from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.batch.allocation import Allocation
from decispec.solver.batch.limits import Plan, ceilings_of
from decispec.solver.head import Program
from decispec.solver.scores.belief import believe
from decispec.solver.scores.blocks import Batch, Block
from decispec.solver.search.feasibility import why_infeasible
from decispec.spec.errors import InfeasibleError, ScoreError


@dataclass(frozen=True)
class Piece:
    """The answers for some rows of one shape."""

    rows: Ints
    shape: Shape
    answer: Answer
    masses: Floats | None = None  # node sets: the probability of each member, row after row


@dataclass
class Decoded:
    """`ranks[i]` holds the pieces of the (i + 1)-th best answers."""

    size: int
    ranks: list[list[Piece]]
    padded_length: int = 0
    causes: dict[int, str] = field(default_factory=dict)
    allocation: tuple[Allocation, Plan] | None = None


def screened(program: Program, batch: Batch, causes: dict[int, str] | None) -> Iterator[tuple[Block, Block]]:
    """Each block's good rows and its bad ones. With no `causes` to fill in, a bad row raises."""
    blocks = iter(batch)
    for block in blocks:
        flaws = program.screen.flaws(block)
        if flaws and causes is None:
            raise _first_error(program, block, blocks)
        bad = np.zeros(len(block.rows), bool)
        for flaw in flaws:
            assert causes is not None
            bad |= flaw.rows
            causes.update({int(block.rows[i]): flaw.cause(i) for i in np.flatnonzero(flaw.rows).tolist()})
        yield block.take(~bad) if flaws else block, block.take(bad if flaws else [])


def _first_error(program: Program, block: Block, later: Iterator[Block]) -> ScoreError:
    """Rows are grouped by shape, so a later block may hold an earlier row."""

    def errors(block: Block) -> list[ScoreError]:
        return [flaw.error(block, int(flaw.rows.argmax())) for flaw in program.screen.flaws(block)]

    found = errors(block)
    first = min(error.row or 0 for error in found)
    found += [error for other in later if other.rows[0] < first for error in errors(other)]
    return min(found, key=lambda error: error.row or 0)


def decode(program: Program, batch: Batch, control: Control, k: int = 1, mark: bool = False) -> Decoded:
    decoded = Decoded(batch.size, [[] for _ in range(k)], batch.padded_length)
    limited: list[Block] = []
    stuck: Block | None = None
    for good, bad in screened(program, batch, decoded.causes if mark else None):
        shape, count = program.shape(good), len(good.rows) + len(bad.rows)
        if len(bad.rows):
            for pieces in decoded.ranks:
                pieces.append(Piece(bad.rows, shape, Answer.blank(len(bad.rows), shape[0], Status.INVALID)))
        if stuck is not None and len(good.rows):
            good = good.take(good.rows < stuck.rows[0])
        if len(good.rows):
            answers = program.solve(good, control, k)
            if program.spec.batch:  # rows that have an action of their own wait for the others
                waiting = answers[0].status != Status.INFEASIBLE
                limited.append(good.take(waiting))
                good, answers = good.take(~waiting), [answers[0].take(~waiting)]
            for pieces, answer in zip(decoded.ranks, answers, strict=True):
                pieces.append(_piece(program, good, shape, answer))
            if not mark and (infeasible := answers[0].status == Status.INFEASIBLE).any():
                stuck = good.take([int(infeasible.argmax())])
        if control.progress:
            control.progress(count)
    if stuck is not None:
        raise InfeasibleError(why_infeasible(program, stuck), int(stuck.rows[0]), "infeasible-output")
    if limited:
        _allocate(program, limited, control, mark, decoded)
    return decoded


def _allocate(program: Program, blocks: list[Block], control: Control, mark: bool, decoded: Decoded) -> None:
    spec, rows = program.spec, np.concatenate([block.rows for block in blocks])
    risks = np.concatenate([program.bayes.risks(believe(spec, block.values), block.inputs) for block in blocks])
    inputs = {name: np.concatenate([block.inputs[name] for block in blocks]) for name in spec.inputs}
    ceilings, unlimited = list(ceilings_of(spec, len(rows), inputs)), program.bayes.pick(risks).picks[:, 0]
    allocation = Allocation(risks, unlimited, ceilings, program.engine == "cpsat", control.time_limit)
    plan = allocation.solve(control)
    if plan.status is Status.INFEASIBLE:
        if not mark:
            raise InfeasibleError(allocation.why_infeasible(), code="infeasible-output")
        decoded.causes.update(dict.fromkeys(rows.tolist(), allocation.why_infeasible()))
    answer = Answer.blank(len(rows), 1)
    if plan.picks is not None:
        answer = Answer.optimal(
            plan.picks[:, None].astype(np.int32), risks[np.arange(len(rows)), plan.picks], plan.method
        )
        answer.bound -= plan.gap / max(len(rows), 1)
    answer.status[:] = plan.status
    decoded.ranks[0].append(Piece(rows, (1, risks.shape[1]), answer))
    decoded.allocation = allocation, plan


def _piece(program: Program, block: Block, shape: Shape, answer: Answer) -> Piece:
    if program.spec.form not in ("subset", "node_set"):
        return Piece(block.rows, shape, answer)
    members = answer.picks.astype(bool)
    members[~answer.decided] = False
    masses = None
    if program.nodes is not None and program.has_loss:
        masses = program.nodes.member_masses(believe(program.spec, block.values).weights(), members)
    return Piece(block.rows, shape, replace(answer, picks=members.view(np.int8)), masses)
