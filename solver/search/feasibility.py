"""Whether any output obeys the constraints, which labels can occur, and which constraints conflict."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Ints, Shape
from decispec.solver.objectives import Costs, Objective
from decispec.solver.outputs import Space, space_of
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.search.exchanges import labels_in, labels_one_exchange_away
from decispec.solver.search.minimise import Request, Search
from decispec.solver.work import Work
from decispec.spec.errors import listing
from decispec.spec.model import Spec

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.cpsat.encoding import Encoding

_EXPLAINING_WORK = 10.0  # for the cause of an infeasible row, in a decoder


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
        while unseen and not self._reach.is_complete and (solution := self._solve(unseen, work)) is not None:
            unseen -= self._labels_near(solution, unseen)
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
    """Delete constraints while the rest still conflict: in runs first, then one by one. What is undecided stays.

    This is the deletion filter of Chinneck and Dravnieks (1991).
    """
    kept, is_minimal = list(range(len(spec.output.constraints))), True
    step = max(1, len(kept) // 2)
    while True:
        for run in [kept[at : at + step] for at in range(0, len(kept), step)]:
            rest = [i for i in kept if i not in run]
            try:
                if is_infeasible(space_of(_only(spec, rest))):
                    kept = rest
            except UndecidedError:
                is_minimal = is_minimal and step > 1
        if step == 1:
            return kept, is_minimal
        step = max(1, min(step, len(kept)) // 2)


def _only(spec: Spec, kept: Sequence[int]) -> Spec:
    constraints = tuple(spec.output.constraints[i] for i in kept)
    return spec.replace(output=spec.output.model_copy(update={"constraints": constraints}))


def titles(spec: Spec, indices: Sequence[int]) -> list[str]:
    return [spec.output.constraints[i].title(i) for i in indices]


def why_infeasible(space: Space, objective: Objective, shape: Shape) -> str:
    """The cause, for an objective of one row."""
    spec, forbidden = space.spec, np.zeros(shape, bool)
    if isinstance(objective, Costs) and not objective.is_surprisal:
        forbidden = objective.table[0] == np.inf
    if cause := space.why_empty(forbidden):
        return cause
    costs = Costs.of(np.where(forbidden, np.inf, 0.0)[None])
    request = Request.all(1, Control(work=Work(_EXPLAINING_WORK)))

    def is_infeasible(relaxed: Space) -> bool:
        return bool(Search(relaxed).minimise(costs, request).status[0] == Status.INFEASIBLE)

    conflict = titles(spec, shrink(spec, is_infeasible)[0])
    size = f" of length {shape[0]}" if spec.traits.has_lengths else ""
    setting = f" in {spec.output.setting}" if spec.output.setting else ""
    demands = [f"obeys {listing(conflict)}"] if conflict else []
    if (forbidden & space.probing.possible(shape)).any():
        demands.append("avoids the parts that its scores forbid")
    return f"no {spec.form.replace('_', ' ')}{size}{setting} {' and '.join(demands) or 'exists'}"
