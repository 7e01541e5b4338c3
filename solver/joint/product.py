"""The product of some heads' spaces, cut down by the constraints between them, and an objective on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.constraints.checking import Recheck, Seen
from decispec.solver.constraints.limits import Limit
from decispec.solver.constraints.lowering import lower
from decispec.solver.joint.member import Additive, Member, exact_total, over_parts
from decispec.solver.kernels.records import HUGE
from decispec.solver.rows import Block
from decispec.solver.scaling import nearest_float
from decispec.spec.constraints import Constraint
from decispec.spec.heads import JointSpec
from decispec.spec.kinds import UnknownKindError
from decispec.spec.outputs.base import Decision


def _runs(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, end) for start, end in pairwise([0, *accumulate(sizes)])]


class Product:
    """Its labels are those of its members, one member after another."""

    def __init__(self, members: Sequence[Member], constraints: Sequence[Constraint]) -> None:
        self.members, self.constraints = members, constraints
        self.names = [f"{member.name}.{label}" for member in members for label in member.labels]
        self.index = {name: i for i, name in enumerate(self.names)}
        self.labels_of = _runs([len(member.labels) for member in members])
        self._recheck = Recheck(constraints, self.index)
        self.limits: list[Limit] = []
        for constraint in constraints:
            for restriction in lower(constraint, self.index):
                if not isinstance(restriction, Limit) or restriction.per_head:
                    raise UnknownKindError(f"this `{constraint.kind}` cannot be enforced between heads")
                self.limits.append(restriction)

    def agree(self, picks: Sequence[Ints], shapes: Sequence[Shape]) -> Mask:
        """Whether the constraints between the heads hold. It shares nothing with the `limits` that solvers get."""
        if not self.constraints:
            return np.ones(len(picks[0]), bool)
        return self._recheck.holds(Seen(self.counts(picks, shapes)))

    def counts(self, picks: Sequence[Ints], shapes: Sequence[Shape]) -> Ints:
        """(rows, labels)"""
        heads = zip(self.members, picks, shapes, strict=True)
        return np.hstack([member.counts(own, shape) for member, own, shape in heads])


def linked(spec: JointSpec, members: Sequence[Member]) -> list[Product]:
    """The heads in groups that no constraint joins, so that each group is a problem of its own."""
    groups = {member.name: {member.name} for member in members}
    touched = [spec.heads_in(constraint) for constraint in spec.constraints]
    for names in touched:
        merged = set().union(*(groups[name] for name in names))
        groups |= dict.fromkeys(merged, merged)
    return [
        Product(
            [member for member in members if member.name in group],
            [constraint for constraint, names in zip(spec.constraints, touched, strict=True) if names[0] in group],
        )
        for group in dict.fromkeys(map(frozenset, groups.values()))
    ]


@dataclass(frozen=True)
class Part:
    """One head's share of a block of rows."""

    member: Member
    objective: Additive
    shape: Shape
    allowed: Mask | None = None  # (rows, slots, options)


@dataclass(frozen=True)
class Sum:
    """The weighted sum of some heads' objectives. Its slots are theirs, one head after another."""

    parts: Sequence[Part]

    @staticmethod
    def of(members: Sequence[Member], blocks: Sequence[Block]) -> Sum:
        return Sum(
            [
                Part(each, each.additive(each.head.objective(block)), each.head.shape(block), each.head.allowed(block))
                for each, block in zip(members, blocks, strict=True)
            ]
        )

    @cached_property
    def shapes(self) -> list[Shape]:
        return [part.shape for part in self.parts]

    @property
    def shape(self) -> Shape:
        """With room for the head that has the most options."""
        return sum(slots for slots, _ in self.shapes), max(options for _, options in self.shapes)

    @cached_property
    def slots_of(self) -> list[slice]:
        return _runs([slots for slots, _ in self.shapes])

    @cached_property
    def weights(self) -> Floats:
        return np.array([part.member.weight for part in self.parts])

    def split(self, picks: Ints) -> list[Ints]:
        return [np.ascontiguousarray(picks[:, slots]) for slots in self.slots_of]

    def outputs(self, picks: Ints) -> list[dict[str, Decision]]:
        """Plain Python: for each row, the decisions by head."""
        pairs = zip(self.parts, self.split(picks), strict=True)
        by_head = {part.member.name: part.member.space.outputs(own, part.shape) for part, own in pairs}
        return [dict(zip(by_head, row, strict=True)) for row in zip(*by_head.values(), strict=True)]

    def totals(self, rows: Ints, picks: Ints) -> Floats:
        """(rows, heads), without the weights."""
        pairs = zip(self.parts, self.split(picks), strict=True)
        return np.column_stack([over_parts(part.objective, rows).total(own) for part, own in pairs])

    def weighed(self, totals: Floats) -> Floats:
        """Not by BLAS, whose rounding depends on where a row falls in the batch."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray((totals * self.weights).sum(1))

    def drowns(self, totals: Floats) -> Mask:
        """The rows in which one head's total is so large that the sum may lose what another head has at stake."""
        return ~(self.weighed(np.abs(totals)) < HUGE * float(self.weights.min()))

    def exact_total(self, row: int, picks: Ints) -> int:
        """In the units of `scaling`. `picks` is (slots,)."""
        total = Fraction()
        for part, slots in zip(self.parts, self.slots_of, strict=True):
            total += Fraction(part.member.weight) * exact_total(part.objective, row, picks[slots])
        return round(total)

    def total(self, rows: Ints, picks: Ints, totals: Floats) -> Floats:
        """From the heads' own `totals` for these picks, which are feasible."""
        total = self.weighed(totals)
        for i in np.flatnonzero(self.drowns(totals)).tolist():
            total[i] = nearest_float(self.exact_total(int(rows[i]), picks[i]))
        return total

    def floor(self, bounds: Floats) -> Floats:
        """From (rows, heads), floors under each head's total. It allows for its own rounding."""
        with np.errstate(invalid="ignore"):
            floor = self.weighed(bounds) - np.where(self.drowns(bounds), 1e-14 * self.weighed(np.abs(bounds)), 0)
        return np.where(np.isnan(floor), -np.inf, floor)
