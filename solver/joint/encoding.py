"""Several heads in one CP-SAT model. Import it late, as OR-Tools is slow to load."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.arrays import Ints, Shape
from decispec.solver.constraints.limits import Limit
from decispec.solver.cpsat.encoding import CountEncoding, Encoding, PickEncoding
from decispec.solver.cpsat.model import Model
from decispec.solver.joint.product import Product


class JointEncoding(Encoding):
    """Each head writes its own space into the model, and `limits` are put on the labels of all."""

    def __init__(self, product: Product, model: cp_model.CpModel, heads: Sequence[Encoding], limits: Sequence[Limit]):
        super().__init__(0, max(each.longest for each in heads), model)
        for member, own in zip(product.members, heads, strict=True):
            if member.spec.is_single and isinstance(own, PickEncoding):
                self.occurrences += [[literal] for literal in own.picks[0]]
            else:
                self.occurrences += own.occurrences[: len(member.labels)]
        self.heads = [each for each in heads if isinstance(each, PickEncoding)]  # all of them, where shapes are given
        for limit in limits:
            self.add_limit(limit)

    def read(self, solution: Ints) -> list[Ints]:
        """(slots,) for each head."""
        return [own.read(solution).astype(np.int32) if own.picks else np.zeros(0, np.int32) for own in self.heads]


def of_shapes(
    product: Product, limits: Sequence[Limit], shapes: Sequence[Shape], with_pairs: Sequence[bool] = ()
) -> JointEncoding:
    model = Model()
    heads: list[Encoding] = []
    for member, shape, has_pairs in zip(product.members, shapes, with_pairs or [False] * len(shapes), strict=True):
        if shape[0]:
            heads.append(member.space.encoding(shape, has_pairs, model))
            continue
        heads.append(PickEncoding(member.space.label_count, np.zeros(shape, int), shape, model))
        if not member.space.feasible(np.zeros((1, 0), np.int32), shape)[0]:
            model.add_bool_or([])
    return JointEncoding(product, model, heads, limits)


def of_any_size(product: Product, limits: Sequence[Limit]) -> JointEncoding:
    """Raises UndecidedError if a head cannot tell which counts its outputs have."""
    model = cp_model.CpModel()
    heads = [member.space.encoding_of_any_size(model, limits) for member in product.members]
    return JointEncoding(product, model, heads, limits)


def relaxed(product: Product, limits: Sequence[Limit]) -> JointEncoding:
    """A head whose size varies may have any counts within its own limits. It is far smaller than `of_any_size`."""
    model = cp_model.CpModel()
    heads: list[Encoding] = []
    for space in (member.space for member in product.members):
        if space.fixed_shape:
            heads.append(space.encoding(space.fixed_shape, model=model))
            continue
        heads.append(CountEncoding(space.label_count, [*space.limits, *limits], model))
        for limit in space.limits:
            if not limit.per_head:
                heads[-1].add_limit(limit)
    return JointEncoding(product, model, heads, limits)
