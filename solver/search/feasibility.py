"""Whether any output obeys the constraints, which labels can occur, and which constraints conflict."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.head import Program
from decispec.solver.objectives import Costs
from decispec.solver.outputs import space_of
from decispec.solver.outputs.base import Space
from decispec.solver.scores.blocks import Block
from decispec.solver.search.minimise import Request, Search
from decispec.spec.constraints import title
from decispec.spec.errors import listing
from decispec.spec.model import Spec

SECONDS = 10.0


class Prover:
    """Answers for outputs of every size. Raises TimeoutError when it can neither find one nor rule one out."""

    def __init__(self, space: Space, deadline: float | None = None) -> None:
        self.space = space
        self.deadline = deadline or time.monotonic() + SECONDS
        self._reach = space.reach()

    def any_output(self) -> bool:
        if self._reach.any_output or self._reach.is_complete:
            return self._reach.any_output
        return self._labels_of_one(None) is not None

    def unreachable(self) -> list[int]:
        self.deadline = time.monotonic() + SECONDS
        unseen = set(range(len(self.space.index))) - set(self._reach.labels)
        while unseen and not self._reach.is_complete and (seen := self._labels_of_one(unseen)):
            unseen -= seen
        return sorted(unseen)

    def conflict(self) -> tuple[list[int], bool]:
        """Constraints that cannot hold together, and whether each of them was proved to be needed."""
        spec = self.space.spec
        return shrink(spec, lambda space: not Prover(space, self.deadline).any_output())

    def _labels_of_one(self, wanted: Collection[int] | None) -> set[int] | None:
        """The labels of a feasible output that holds one of the wanted ones, or None if there is none."""
        from decispec.solver.cpsat.encoding import Encoding
        from decispec.solver.cpsat.workers import Workers

        if time.monotonic() > self.deadline:
            raise TimeoutError
        encoding = Encoding(self.space, self.space.fixed_shape)
        present = {label: encoding.present(label) for label in sorted(wanted or ())}
        if present:
            encoding.model.add_bool_or(present.values())
        workers = Workers(Control())
        seconds = self.deadline - time.monotonic()
        ((status, solver),) = workers.map(
            lambda model: workers.solve(model, seconds, cp_model_presolve=True), [encoding.model]
        )
        if status is Status.UNKNOWN:
            raise TimeoutError
        if status is Status.INFEASIBLE:
            return None
        return {label for label, literal in present.items() if solver.boolean_value(literal)}


def shrink(spec: Spec, is_infeasible: Callable[[Space], bool]) -> tuple[list[int], bool]:
    """Delete constraints while the rest still conflict: in runs first, then one by one. A time-out keeps them."""
    kept, is_minimal = list(range(len(spec.output.constraints))), True
    step = max(1, len(kept) // 2)
    while True:
        for run in [kept[at : at + step] for at in range(0, len(kept), step)]:
            rest = [i for i in kept if i not in run]
            try:
                if is_infeasible(space_of(_only(spec, rest))):
                    kept = rest
            except TimeoutError:
                is_minimal = is_minimal and step > 1
        if step == 1:
            return kept, is_minimal
        step = max(1, min(step, len(kept)) // 2)


def _only(spec: Spec, kept: Sequence[int]) -> Spec:
    constraints = tuple(spec.output.constraints[i] for i in kept)
    return spec.replace(output=spec.output.model_copy(update={"constraints": constraints}))


def titles(spec: Spec, indices: Sequence[int]) -> list[str]:
    return [title(spec.output.constraints[i], i) for i in indices]


def why_infeasible(program: Program, block: Block) -> str:
    """The cause, for a block of one row."""
    spec, shape = program.spec, program.shape(block)
    if spec.is_single:
        return "its scores forbid every action"
    objective = program.objective(block)
    table = np.zeros((1, *shape))
    if isinstance(objective, Costs) and not objective.is_surprisal:
        table[objective.table == np.inf] = np.inf
    costs = Costs.of(table)
    if cause := program.space.shortfall(costs):
        return cause
    request = Request.all(1, Control(time_limit=SECONDS))

    def is_infeasible(space: Space) -> bool:
        return bool(Search(space).minimise(costs, request).status[0] == Status.INFEASIBLE)

    conflict = titles(spec, shrink(spec, is_infeasible)[0])
    size = f" of length {shape[0]}" if spec.form in ("sequence", "tree") else ""
    scheme = f" in the scheme {scheme}" if (scheme := getattr(spec.output, "scheme", None)) else ""
    demands = [f"obeys {listing(conflict)}"] if conflict else []
    if np.isinf(table).sum() > (shape[0] * program.space.label_count if spec.form == "tree" else 0):
        demands.append("avoids the parts that its scores forbid")
    return f"no {spec.form.replace('_', ' ')}{size}{scheme} {' and '.join(demands) or 'exists'}"
