"""Whether the heads can agree, on any row or on one, and which constraints keep them from it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Ints, Shape
from decispec.solver.constraints.limits import Limit
from decispec.solver.deletion import minimal_conflict
from decispec.solver.joint.member import Member, indifferent
from decispec.solver.joint.product import Product, Sum, linked
from decispec.solver.joint.search import JointSearch
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.rows import Block
from decispec.solver.search.feasibility import forbidders_of, why_infeasible, with_only
from decispec.solver.search.minimise import Request
from decispec.solver.work import Work
from decispec.spec.errors import KeyPath, listing
from decispec.spec.heads import JointSpec

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.joint.encoding import JointEncoding

_EXPLAINING_WORK = 10.0
_SHORT, _LONGEST = (3, 4), 40  # the lengths at which an example is looked for, before outputs of any size are


class Found(NamedTuple):
    """A feasible output. Only its labels are known if it was not found among the small ones."""

    labels: set[int]  # those that it holds, of the ones that were wanted
    shapes: Sequence[Shape] = ()
    picks: Sequence[Ints] = ()  # (slots,) for each head


class JointProver:
    """Answers for outputs of every size, within these limits. Raises UndecidedError when it cannot."""

    def __init__(self, product: Product, limits: Sequence[Limit]) -> None:
        from decispec.solver.joint import encoding

        self._product, self._limits = product, limits
        self._of_shapes = cache(lambda shapes: encoding.of_shapes(product, limits, shapes))
        self._relaxed = cache(lambda: encoding.relaxed(product, limits))
        self._of_any_size = cache(lambda: encoding.of_any_size(product, limits))

    @cached_property
    def small_shapes(self) -> list[tuple[Shape, ...]]:
        spaces = [member.space for member in self._product.members]
        limits = [*self._limits, *(limit for space in spaces for limit in space.limits)]
        past_every_bound = max([0, *(abs(bound or 0) for limit in limits for bound in (limit.low, limit.high))]) + 2
        lengths = (*_SHORT, 1, min(past_every_bound, _LONGEST))
        shapes = [tuple(space.fixed_shape or space.probing.shapes(n)[-1] for space in spaces) for n in lengths]
        return list(dict.fromkeys(shapes))

    def find(self, work: Work, wanted: Collection[int] = ()) -> Found | None:
        """A feasible output, with one of the wanted labels if any are. None if there is none."""
        is_fixed = all(member.space.fixed_shape for member in self._product.members)
        for attempt, shapes in enumerate(self.small_shapes):
            encoding = self._of_shapes(shapes)
            if solved := _solve(encoding, wanted, work):
                return Found(solved[0], shapes, encoding.read(solved[1]))
            if is_fixed or (not attempt and not _solve(self._relaxed(), wanted, work)):
                return None
        solved = _solve(self._of_any_size(), wanted, work)
        return Found(solved[0]) if solved else None


def _solve(encoding: JointEncoding, wanted: Collection[int], work: Work) -> tuple[set[int], Ints] | None:
    """The wanted labels in a solution, and its variables."""
    from decispec.solver.cpsat.encoding import holds
    from decispec.solver.cpsat.workers import Workers

    labels = np.array(sorted(wanted), int)
    literals = np.array([encoding.present(label).index for label in labels.tolist()], int)
    model = encoding.model.clone()
    if len(literals):
        model.proto.constraints.add().bool_or.literals.extend(literals.tolist())
    workers = Workers(Control(work=work))
    ((status, solver),) = workers.map(lambda each: workers.solve(each, math.inf, cp_model_presolve=True), [model])
    if status is Status.UNKNOWN:
        raise UndecidedError
    if status is Status.INFEASIBLE:
        return None
    solution = np.array(list(solver.response_proto.solution), np.int64)
    return set(labels[holds(literals, solution) > 0].tolist()), solution


def can_agree(spec: JointSpec, members: Sequence[Member], work: Work) -> bool:
    """For heads that each have an output of their own."""
    joined = [product for product in linked(spec, members) if product.constraints]
    return all(JointProver(product, product.limits).find(work) for product in joined)


class Demand(NamedTuple):
    """A constraint between the heads, or one of a head's own."""

    head: str | None
    place: int
    title: str

    @property
    def keys(self) -> KeyPath:
        return (*(("heads", self.head, "output") if self.head else ()), "constraints", self.place)


def _demands(spec: JointSpec) -> Iterator[Demand]:
    """The heads' own come first, so that they are the first to be found spare."""
    for name, alone in spec.alone.items():
        for i, constraint in enumerate(alone.output.side_constraints):
            yield Demand(name, i, constraint.name or f"{name}.{constraint.title(i)}")
    yield from (Demand(None, i, constraint.title(i)) for i, constraint in enumerate(spec.constraints))


def conflict(
    spec: JointSpec, members: Sequence[Member], is_infeasible: Callable[[JointSpec, list[Member]], bool]
) -> tuple[list[Demand], bool]:
    """Constraints that cannot hold together, and whether each was proved to be needed. What is undecided stays."""
    demands = list(_demands(spec))
    undecided: list[set[int]] = []

    @cache
    def relaxed(member: Member, kept: tuple[int, ...]) -> Member:
        if len(kept) == len(member.spec.output.side_constraints):
            return member
        return Member(member.name, member.weight, with_only(member.spec, kept), "auto")

    def clash(rest: Sequence[int]) -> bool:
        def kept(head: str | None) -> tuple[int, ...]:
            return tuple(demands[i].place for i in rest if demands[i].head == head)

        fewer = spec.model_copy(update={"constraints": tuple(spec.constraints[i] for i in kept(None))})
        try:
            return is_infeasible(fewer, [relaxed(member, kept(member.name)) for member in members])
        except UndecidedError:
            undecided.append(set(rest))
            return False

    needed = minimal_conflict(len(demands), clash)
    return [demands[i] for i in needed], not any(len(set(needed) - rest) == 1 for rest in undecided)


def why_not(spec: JointSpec, objective: Sum, blocks: Sequence[Block]) -> str:
    """Why no output is feasible, for one row."""
    request = Request.all(1, Control(work=Work(_EXPLAINING_WORK)))
    parts, forbidders = [], []
    for part, block in zip(objective.parts, blocks, strict=True):
        member, (plain, forbidden) = part.member, indifferent(part.objective)
        if member.solve(plain, replace(request, allowed=part.allowed)).status[0] == Status.INFEASIBLE:
            return f"head {member.name!r}: {why_infeasible(member.space, part.objective, block, part.allowed)}"
        parts.append(replace(part, objective=plain))
        if who := forbidders_of(
            member.spec, block, bool((forbidden & member.space.probing.possible(part.shape)).any())
        ):
            forbidders.append(f"in {member.name!r} by {who}")

    def is_infeasible(fewer: JointSpec, members: list[Member]) -> bool:
        own = Sum([replace(part, member=member) for part, member in zip(parts, members, strict=True)])
        return bool(JointSearch(fewer, members).minimise(own, request).status[0] == Status.INFEASIBLE)

    demands, _ = conflict(spec, [part.member for part in parts], is_infeasible)
    sizes = [
        f"{part.member.name!r} of length {block.values.shape[1]}"
        for part, block in zip(parts, blocks, strict=True)
        if part.member.spec.traits.has_lengths
    ]
    cause = f"the heads cannot agree: no outputs obey {listing(demand.title for demand in demands)}"
    cause += f", with {' and '.join(sizes)}" if sizes else ""
    return cause + (f", and avoid what is forbidden {' and '.join(forbidders)}" if forbidders else "")
