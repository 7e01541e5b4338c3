"""Whether any output obeys the constraints, which labels can occur, and which constraints conflict."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Shape
from decispec.solver.objectives import Costs, Objective
from decispec.solver.outputs import Space, space_of
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.search.minimise import Request, Search
from decispec.spec.errors import listing
from decispec.spec.model import Spec

_EXPLAINING_SECONDS = 10.0  # for the cause of an infeasible row, in a decoder


class Prover:
    """Answers for outputs of every size. Raises UndecidedError when it can neither find one nor rule one out."""

    def __init__(self, space: Space, seconds: float) -> None:
        self.space, self._seconds = space, seconds
        self._deadline = time.monotonic() + seconds
        self._reach = space.reach()

    def any_output(self) -> bool:
        if self._reach.any_output or self._reach.is_complete:
            return self._reach.any_output
        return self._labels_of_one(None) is not None

    def unreachable(self) -> list[int]:
        self._deadline = time.monotonic() + self._seconds
        unseen = set(range(len(self.space.index))) - set(self._reach.labels)
        while unseen and not self._reach.is_complete and (seen := self._labels_of_one(unseen)):
            unseen -= seen
        return sorted(unseen)

    def conflict(self) -> tuple[list[int], bool]:
        """Constraints that cannot hold together, and whether each of them was proved to be needed."""
        return shrink(self.space.spec, lambda space: not Prover(space, self._seconds_left).any_output())

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _labels_of_one(self, wanted: Collection[int] | None) -> set[int] | None:
        """The labels of a feasible output that holds one of the wanted ones, or None if there is none."""
        from decispec.solver.cpsat.workers import Workers

        if self._seconds_left < 0:
            raise UndecidedError
        encoding = self.space.encoding_of_any_size()
        present = {label: encoding.present(label) for label in sorted(wanted or ())}
        if present:
            encoding.model.add_bool_or(present.values())
        workers = Workers(Control())
        ((status, solver),) = workers.map(
            lambda model: workers.solve(model, self._seconds_left, cp_model_presolve=True), [encoding.model]
        )
        if status is Status.UNKNOWN:
            raise UndecidedError
        if status is Status.INFEASIBLE:
            return None
        return {label for label, literal in present.items() if solver.boolean_value(literal)}


def shrink(spec: Spec, is_infeasible: Callable[[Space], bool]) -> tuple[list[int], bool]:
    """Delete constraints while the rest still conflict: in runs first, then one by one. A time-out keeps them.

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
    request = Request.all(1, Control(time_limit=_EXPLAINING_SECONDS))

    def is_infeasible(relaxed: Space) -> bool:
        return bool(Search(relaxed).minimise(costs, request).status[0] == Status.INFEASIBLE)

    conflict = titles(spec, shrink(spec, is_infeasible)[0])
    size = f" of length {shape[0]}" if spec.traits.has_lengths else ""
    setting = f" in {spec.output.setting}" if spec.output.setting else ""
    demands = [f"obeys {listing(conflict)}"] if conflict else []
    if (forbidden & space.probing.possible(shape)).any():
        demands.append("avoids the parts that its scores forbid")
    return f"no {spec.form.replace('_', ' ')}{size}{setting} {' and '.join(demands) or 'exists'}"
