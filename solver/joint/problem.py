"""A spec with several heads compiled once, and the way of a batch through it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.answer import Answer, Control, Status
from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.joint.feasibility import why_not
from decispec.solver.joint.member import Member, over_parts
from decispec.solver.joint.product import Part, Sum
from decispec.solver.joint.search import JointSearch
from decispec.solver.kernels.waiting import compiling_at_once
from decispec.solver.problem import Decoded, Piece
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.blocks import Blocks
from decispec.solver.search.minimise import Engine
from decispec.solver.warmup import warm_up
from decispec.spec.errors import InfeasibleError, RowError, ScoreError
from decispec.spec.heads import JointSpec


def of_head(name: str, cause: str) -> str:
    return f"head {name!r}: {cause}"


@contextmanager
def in_head(name: str, rows: Rows | None = None) -> Iterator[None]:
    """Errors get the head's name, and their place among its rows."""
    try:
        yield
    except RowError as error:
        placed = error if rows is None else rows.placed(error)
        raise type(placed)(of_head(name, placed.cause), placed.row, placed.code, placed.place) from None


def require_same_sizes(sizes: Mapping[str, int]) -> None:
    if len(set(sizes.values())) > 1:
        found = ", ".join(f"{name!r} has {size:,}" for name, size in sizes.items())
        raise ScoreError(f"every head needs the same number of rows, and {found}")


def members_of(spec: JointSpec, engine: Engine) -> list[Member]:
    return [Member(name, spec.heads[name].weight, alone, engine) for name, alone in spec.alone.items()]


@dataclass
class Screened:
    """The rows of every head, in blocks."""

    blocks: list[Blocks]
    dense: list[list[Block]]  # for each head
    causes: dict[int, str]  # of the rows that are bad in any head
    place: Callable[[int], str]

    @property
    def size(self) -> int:
        return self.blocks[0].size

    def aligned(self) -> Iterator[list[Block]]:
        """Some rows, as a block for each head. The heads may cut the rows up differently, by their own shapes."""
        numbers, places = np.zeros((2, len(self.dense), self.size), int)
        for head, blocks in enumerate(self.dense):
            for number, block in enumerate(blocks):
                numbers[head, block.rows], places[head, block.rows] = number, np.arange(len(block.rows))
        order = np.lexsort(numbers)
        starts = np.flatnonzero(np.diff(numbers[:, order]).any(0)) + 1
        for rows in np.split(order, starts) if self.size else ():
            whole = [blocks[numbers[head, rows[0]]] for head, blocks in enumerate(self.dense)]
            yield [each if len(each.rows) == len(rows) else each.take(places[i, rows]) for i, each in enumerate(whole)]


@dataclass
class JointDecoded:
    """The sum's answers, without their picks, and those of each head. A head's status is that of the whole row."""

    whole: Decoded
    heads: list[Decoded]


def rows_of(blocks: Sequence[Block], rows: Ints | Mask | list[int]) -> list[Block]:
    return [block.take(rows) for block in blocks]


def _share(part: Part, whole: Answer, picks: Ints) -> Answer:
    """One head's part of an answer, with its own total. Alone it might do better, so it has no bound."""
    total, decided = np.full(len(picks), np.inf), np.flatnonzero(whole.decided)
    if len(decided):
        total[decided] = over_parts(part.objective, decided).total(picks[decided])
    return replace(whole, picks=picks, total=total, bound=np.full(len(picks), -np.inf))


class JointProblem:
    """Several heads, and the constraints between them."""

    def __init__(self, spec: JointSpec, engine: Engine = "auto") -> None:
        self.spec, self.members = spec, members_of(spec, engine)
        self.search = JointSearch(spec, self.members, engine)

    def screen(self, given: Rows, mark: bool = False) -> Screened:
        """Without `mark`, the first bad row raises."""
        screened, errors, by_head = Screened([], [], {}, given.place), [], given.heads
        for member in self.members:
            with in_head(member.name, by_head[member.name]):
                screened.blocks.append(member.head.blocks(by_head[member.name], mark))
        require_same_sizes({name: blocks.size for name, blocks in zip(self.spec.heads, screened.blocks, strict=True)})
        for member, blocks in zip(self.members, screened.blocks, strict=True):
            rows, screen = by_head[member.name], member.head.screen
            try:
                with in_head(member.name, rows):
                    screened.dense.append(list(blocks if mark else screen.passed(blocks)))
            except ScoreError as error:
                errors.append(error)
                continue
            causes = {
                int(block.rows[i]): bad.cause(i)
                for block in (screened.dense[-1] if mark else ())
                for bad in screen.bad_rows(block)
                for i in np.flatnonzero(bad.rows).tolist()
            }
            causes |= {row: cause for row, cause in {**blocks.misfits, **rows.unread}.items() if row in causes}
            screened.causes = {row: of_head(member.name, cause) for row, cause in causes.items()} | screened.causes
        if errors:
            raise min(errors, key=lambda error: error.row or 0)
        return screened

    def objective(self, blocks: Sequence[Block]) -> Sum:
        return Sum.of(self.members, blocks)

    def agree(self, picks: Mapping[str, Ints], shapes: Mapping[str, Shape]) -> Mask:
        """Whether the constraints between the heads hold. Both are by head; one that none is about may be left out."""
        holds = np.ones(len(next(iter(picks.values()))), bool)
        for product in (each for each in self.search.products if each.constraints):
            names = [member.name for member in product.members]
            holds &= product.agree([picks[name] for name in names], [shapes[name] for name in names])
        return holds

    def decode(self, screened: Screened, control: Control, k: int = 1, mark: bool = False) -> JointDecoded:
        """With `mark`, a row that is infeasible gets that status. Without, the first such row raises."""
        size = screened.size
        heads = [Decoded(size, [[]], blocks.padded_length) for blocks in screened.blocks]
        decoded = JointDecoded(Decoded(size, [[]], causes=screened.causes), heads)
        is_bad = np.zeros(size, bool)
        is_bad[list(screened.causes)] = True
        stuck: list[Block] = []  # the first infeasible row so far
        for blocks in screened.aligned():
            rows = blocks[0].rows
            if is_bad[rows].any():
                self._add_invalid(decoded, rows_of(blocks, is_bad[rows]))
            is_due = ~is_bad[rows] & (rows < (stuck[0].rows[0] if stuck else size))
            if is_due.any():
                blocks = blocks if is_due.all() else rows_of(blocks, is_due)
                objective = self.objective(blocks)
                answers = self.search.best_k(objective, len(blocks[0].rows), control, k)
                if not mark and (is_stuck := answers[0].status == Status.INFEASIBLE).any():
                    stuck = rows_of(blocks, [int(is_stuck.argmax())])
                self._add(decoded, blocks, objective, answers)
            control.advance(len(rows))
        if stuck:
            cause = why_not(self.spec, self.objective(stuck), stuck)
            row = int(stuck[0].rows[0])
            raise InfeasibleError(cause, row, "infeasible-output", screened.place(row))
        return decoded

    def _add_invalid(self, decoded: JointDecoded, blocks: Sequence[Block]) -> None:
        rows = blocks[0].rows
        decoded.whole.add([Piece(rows, (0, 0), Answer.blank(len(rows), 0, Status.INVALID))])
        for member, block, own in zip(self.members, blocks, decoded.heads, strict=True):
            shape = member.head.shape(block)
            own.add([Piece(rows, shape, Answer.blank(len(rows), shape[0], Status.INVALID))])

    def _add(self, decoded: JointDecoded, blocks: Sequence[Block], objective: Sum, answers: Sequence[Answer]) -> None:
        rows = blocks[0].rows
        decoded.whole.add([Piece(rows, (0, 0), replace(each, picks=each.picks[:, :0])) for each in answers])
        by_head = zip(*(objective.split(answer.picks) for answer in answers), strict=True)
        for part, block, own, ranked in zip(objective.parts, blocks, decoded.heads, by_head, strict=True):
            shares = (_share(part, *pair) for pair in zip(answers, ranked, strict=True))
            own.add([part.member.problem.piece(block, share) for share in shares])

    @compiling_at_once()
    def warm_up(self) -> None:
        for member in self.members:
            warm_up(member.problem)
        if self.spec.constraints:
            import decispec.solver.joint.cpsat  # noqa: F401
