"""A spec compiled once, and the way of a whole batch through it: screen, solve, and say what went wrong where."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from decispec.solver.answer import Answer, Control, Status
from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.batch.groups import Batch
from decispec.solver.batch.schedule import Schedule
from decispec.solver.batch.turns import in_turn
from decispec.solver.losses.base import FastPath
from decispec.solver.priced import head_of
from decispec.solver.rows import Block
from decispec.solver.scores.bad_rows import OUT_OF_RANGE
from decispec.solver.scores.blocks import Blocks
from decispec.solver.search.feasibility import why_infeasible
from decispec.solver.search.minimise import Engine
from decispec.solver.threads import in_order, shared_out
from decispec.spec.errors import InfeasibleError, ScoreError
from decispec.spec.model import Spec

_PLAIN_KINDS = ("probabilities", "logits", "log_odds")


@dataclass(frozen=True)
class Piece:
    """The answers for some rows of one shape."""

    rows: Ints
    shape: Shape
    answer: Answer
    member_probabilities: Floats | None = None


@dataclass
class Decoded:
    """`ranks[i]` holds the pieces of the (i + 1)-th best answers. `causes` says why each failed row failed.

    Once every row has run out of answers, the last entry of `ranks` stands for all later ones.
    """

    size: int
    ranks: list[list[Piece]]
    padded_length: int = 0
    causes: dict[int, str] = field(default_factory=dict)
    schedule: Schedule | None = None

    def add(self, ranked: list[Piece]) -> None:
        """The pieces of some more rows, by rank. Here too the last stands for all later ones."""
        self.ranks += [list(self.ranks[-1]) for _ in range(len(ranked) - len(self.ranks))]
        for rank, pieces in enumerate(self.ranks):
            pieces.append(ranked[min(rank, len(ranked) - 1)])


class Problem:
    """A head, and the limits on a batch of its rows."""

    def __init__(self, spec: Spec, engine: Engine = "auto") -> None:
        self.spec, self.engine = spec, engine
        # Under limits CP-SAT is given the whole batch, and not each row before that.
        self.head = head_of(spec, "plain" if spec.decides_together and engine == "cpsat" else engine)
        self.head.require_every_piece()

    @cached_property
    def fast_path(self) -> FastPath | None:
        """For scores that need no transform, and rows that are decided alone and by nothing but their numbers."""
        spec, scores = self.spec, self.spec.scores
        is_plain = scores.kind in _PLAIN_KINDS and not (scores.calibration or scores.prior or scores.over)
        has_rules = spec.decides_together or spec.bans or spec.text_inputs or (spec.batch and spec.inputs)
        return self.head.fast_path() if is_plain and not has_rules and self.engine == "auto" else None

    def decode(self, blocks: Blocks, control: Control, k: int = 1, mark: bool = False) -> Decoded:
        """With `mark`, a row that is bad or infeasible gets that status. Without, the first such row raises."""
        head = self.head
        decoded = Decoded(blocks.size, [[]], blocks.padded_length)
        waiting: list[Block] = []  # for the other rows of a batch with limits
        stuck: Block | None = None  # the first infeasible row so far
        outer, inner = shared_out(control, blocks.numbers)

        def solved(block: Block) -> tuple[Block, list[Answer]]:
            if stuck is not None:  # only an earlier row can still matter
                block = block.take(block.rows < stuck.rows[0])
            return block, head.solve(block, inner, k) if len(block.rows) else []

        screened = self._marking(blocks, decoded, control) if mark else head.screen.passed(blocks)
        for block, answers in in_order(solved, screened, outer):
            control.advance(len(block.rows))
            if not answers:
                continue
            is_stuck = answers[0].status == Status.INFEASIBLE
            if not mark and is_stuck.any() and (stuck is None or block.rows[is_stuck][0] < stuck.rows[0]):
                stuck = block.take([int(is_stuck.argmax())])
            if self.spec.decides_together:
                waiting.append(block.take(~is_stuck))
                block, answers = block.take(is_stuck), [answers[0].take(is_stuck)]
            decoded.add([self.piece(block, answer) for answer in answers])
        if stuck is not None:
            cause = why_infeasible(head.space, head.objective(stuck), stuck, head.allowed(stuck))
            raise InfeasibleError(cause, int(stuck.rows[0]), "infeasible-output")
        if waiting:
            self._allocate(waiting, blocks, control, mark, decoded)
        return decoded

    def _marking(self, blocks: Blocks, decoded: Decoded, control: Control) -> Iterator[Block]:
        """Each block's good rows. The bad ones go into `decoded`."""
        for block in blocks:
            is_bad = np.zeros(len(block.rows), bool)
            for bad in self.head.screen.bad_rows(block):
                is_bad |= bad.rows
                decoded.causes |= {int(block.rows[i]): bad.cause(i) for i in np.flatnonzero(bad.rows).tolist()}
            if is_bad.any():
                rows, shape = block.rows[is_bad], self.head.shape(block)
                decoded.add([Piece(rows, shape, Answer.blank(len(rows), shape[0], Status.INVALID))])
                control.advance(len(rows))
                block = block.take(~is_bad)
            yield block

    def piece(self, block: Block, answer: Answer) -> Piece:
        head, space = self.head, self.head.space
        answer = space.compact(answer)
        probabilities = space.member_probabilities(answer.picks, lambda: head.belief(block))
        return Piece(block.rows, head.shape(block), answer, probabilities)

    def batch_of(self, passed: list[Block], blocks: Blocks) -> tuple[Batch, Floats]:
        """And its risks. The solvers see the same batch, however its rows were ordered."""
        rows = np.concatenate([block.rows for block in passed])
        order = in_turn(rows, blocks.ids)
        spends = [cell for limit in self.spec.batch for cell in limit.use.values()]
        variables = [self.head.variables(block, spends) for block in passed]
        numbers = {name: np.concatenate([each[name] for each in variables])[order] for name in variables[0]}
        texts = {name: each.take(rows[order]) for name, each in blocks.texts.items()}
        risks = np.concatenate([self.head.risks(block) for block in passed])[order]
        return Batch(self.spec, rows[order], numbers, texts), risks

    def _allocate(self, passed: list[Block], blocks: Blocks, control: Control, mark: bool, decoded: Decoded) -> None:
        batch, risks = self.batch_of(passed, blocks)
        shape, is_bad = (1, risks.shape[1]), np.zeros(len(batch), bool)
        for places, odd, cause in batch.uneven_groups():
            if not mark:
                raise ScoreError(cause, int(batch.rows[odd]), OUT_OF_RANGE)
            is_bad[places] = True
            decoded.causes |= dict.fromkeys(batch.rows[places].tolist(), cause)
        if is_bad.any():
            decoded.add([Piece(batch.rows[is_bad], shape, Answer.blank(int(is_bad.sum()), 1, Status.INVALID))])
            batch, risks = batch.take(~is_bad), risks[~is_bad]

        schedule = Schedule(batch, risks, self.head.action_loss.ties, control, self.engine == "cpsat")
        deadline = schedule.deadline_to_explain()
        for part in schedule.parts:
            if part.plan.status is Status.INFEASIBLE:
                cause = part.allocation.why_infeasible(deadline)
                if not mark:
                    raise InfeasibleError(cause, code="infeasible-output")
                decoded.causes |= dict.fromkeys(batch.rows[part.places].tolist(), cause)
        decoded.add([Piece(batch.rows, shape, schedule.answer())])
        decoded.schedule = schedule
