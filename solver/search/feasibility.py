"""Whether any output obeys the constraints, which labels can occur, and which constraints conflict."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Ints, Mask
from decispec.solver.deletion import minimal_conflict
from decispec.solver.objectives import Costs, Objective, Risks
from decispec.solver.outputs import Space, space_of
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.rows import Block
from decispec.solver.search.minimise import Request, Search
from decispec.solver.search.reaching import labels_in, labels_one_exchange_away, labels_that_kernels_reach
from decispec.solver.work import Work
from decispec.spec.errors import listing
from decispec.spec.model import Spec

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.cpsat.encoding import Encoding

_EXPLAINING_WORK = 10.0  # for the cause of an infeasible row, in a decoder
# Kernels are slow to load, so they are asked only where CP-SAT would need many more solves.
_SOLVES_BEFORE_KERNELS, _FEW_LABELS = 5, 100


class Prover:
    """Answers for outputs of every size. Raises UndecidedError when it can neither find one nor rule one out."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._reach = space.reach()

    def any_output(self, work: Work) -> bool:
        if self._reach.any_output or self._reach.is_complete:
            return self._reach.any_output
        return self._solve((), work) is not None

    def unreachable(self, work: Work) -> list[int]:
        unseen = set(range(len(self.space.index))) - set(self._reach.labels)
        solves = 0
        while unseen and not self._reach.is_complete and (solution := self._solve(unseen, work)) is not None:
            unseen -= self._labels_near(solution, unseen)
            solves += 1
            if solves == _SOLVES_BEFORE_KERNELS and len(unseen) > _FEW_LABELS and self.space.fixed_shape:
                unseen -= labels_that_kernels_reach(self.space, self.space.fixed_shape, unseen)
        return sorted(unseen)

    def conflict(self, work: Work) -> tuple[list[int], bool]:
        """Constraints that cannot hold together, and whether each of them was proved to be needed."""
        return shrink(self.space.spec, lambda space: not Prover(space).any_output(work))

    @cached_property
    def _encoding(self) -> Encoding:
        return self.space.encoding_of_any_size()

    def _solve(self, wanted: Collection[int], work: Work) -> Ints | None:
        """The variables of a feasible output that holds one of the wanted labels, if any are; None if there is none."""
        from decispec.solver.cpsat.workers import Workers

        if work.is_spent:
            raise UndecidedError
        literals = [self._encoding.present(label).index for label in sorted(wanted)]
        model = self._encoding.model.clone()
        if literals:
            model.proto.constraints.add().bool_or.literals.extend(literals)
        workers = Workers(Control(work=work))
        ((status, solver),) = workers.map(lambda each: workers.solve(each, math.inf, cp_model_presolve=True), [model])
        if status is Status.UNKNOWN:
            raise UndecidedError
        return None if status is Status.INFEASIBLE else np.array(list(solver.response_proto.solution), np.int64)

    def _labels_near(self, solution: Ints, wanted: Collection[int]) -> set[int]:
        """The wanted labels that this output holds, or one that is near it."""
        from decispec.solver.cpsat.encoding import PickEncoding, holds

        space, encoding, shape = self.space, self._encoding, self.space.fixed_shape
        if shape is None or not isinstance(encoding, PickEncoding):
            return {label for label in wanted if holds(np.array(encoding.present(label).index), solution)}
        picks = encoding.read(solution).astype(np.int32)
        if not space.feasible(picks[None], shape)[0]:
            raise RuntimeError("CP-SAT returned an output that fails the check for feasibility")
        return labels_in(space, picks[None], shape) | labels_one_exchange_away(space, picks, shape, wanted)


def shrink(spec: Spec, is_infeasible: Callable[[Space], bool]) -> tuple[list[int], bool]:
    """Constraints that conflict, and whether each was proved to be needed. What is undecided stays."""
    undecided: list[set[int]] = []

    def clash(rest: Sequence[int]) -> bool:
        try:
            return is_infeasible(space_of(with_only(spec, rest)))
        except UndecidedError:
            undecided.append(set(rest))
            return False

    kept = minimal_conflict(len(spec.output.side_constraints), clash)
    return kept, not any(len(set(kept) - rest) == 1 for rest in undecided)


def with_only(spec: Spec, kept: Sequence[int]) -> Spec:
    constraints = tuple(spec.output.side_constraints[i] for i in kept)
    return spec.replace(output=spec.output.model_copy(update={"constraints": constraints}))


def titles(spec: Spec, indices: Sequence[int]) -> list[str]:
    return [spec.output.side_constraints[i].title(i) for i in indices]


def forbidders_of(spec: Spec, block: Block, are_scores: bool) -> str:
    """Words for all that forbids something in this row, to follow "forbidden by"."""
    names = [repr(ban.title) for ban in spec.bans if ban.condition.on(block.inputs, block.texts).holds.any()]
    names += ["`allowed`"] * (block.allowed is not None and not block.allowed.all())
    return " and ".join(names + ["its scores"] * are_scores)


def why_infeasible(space: Space, objective: Objective, block: Block, allowed: Mask | None) -> str:
    """The cause, for a block of one row."""
    spec, shape = space.spec, space.shape_of(block.values.shape[1:])
    forbidden = np.zeros(shape, bool)
    if isinstance(objective, Risks) or (isinstance(objective, Costs) and not objective.is_surprisal):
        forbidden = (objective.table[0] == np.inf).reshape(shape)
    possible = space.probing.possible(shape)
    forbidders = forbidders_of(spec, block, bool((forbidden & possible).any()))
    if allowed is not None:
        forbidden = forbidden | ~allowed[0]
    if cause := space.why_empty(forbidden):
        return f"{cause} (forbidden by {forbidders})" if forbidders else cause
    costs = Costs.of(np.where(forbidden, np.inf, 0.0)[None], shape=shape)
    request = Request.all(1, Control(work=Work(_EXPLAINING_WORK)))

    def is_infeasible(relaxed: Space) -> bool:
        return bool(Search(relaxed).minimise(costs, request).status[0] == Status.INFEASIBLE)

    conflict = titles(spec, shrink(spec, is_infeasible)[0])
    size = f" of length {block.values.shape[1]}" if spec.traits.has_lengths else ""
    setting = f" in {spec.output.setting}" if spec.output.setting else ""
    demands = [f"obeys {listing(conflict)}"] if conflict else []
    if (forbidden & possible).any():
        demands.append(f"avoids the parts that are forbidden by {forbidders}")
    return f"no {spec.output.form_name}{size}{setting} {' and '.join(demands) or 'exists'}"
