"""Which labels can occur in outputs on which the heads agree."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Ints, Shape
from decispec.solver.joint.feasibility import JointProver
from decispec.solver.joint.member import as_objective
from decispec.solver.joint.product import Part, Product, Sum
from decispec.solver.joint.search import Group
from decispec.solver.search.minimise import Request
from decispec.solver.work import Work

_FEW_LABELS = 24  # kernels are slow to load, so they are asked only where CP-SAT would need many solves
_CELLS_AT_ONCE, _ROUNDS = 1 << 20, 16


def unreachable(product: Product, wanted: Collection[int], work: Work) -> list[int]:
    """Of the wanted labels. Raises UndecidedError."""
    prover, stands_for = JointProver(product, product.limits), _representatives(product)
    unseen = {stands_for[label] for label in wanted}
    if len(unseen) > _FEW_LABELS:
        unseen -= _reached_by_kernels(product, prover.small_shapes[0], sorted(unseen))
    while unseen and (found := prover.find(work, unseen)):
        unseen -= found.labels
    return [label for label in wanted if stands_for[label] in unseen]


def _representatives(product: Product) -> list[int]:
    """The actions of one head that no constraint mentions are all alike, so one stands for them."""
    mentioned = {label for limit in product.limits for label in limit.terms}
    stands_for = list(range(len(product.names)))
    for member, own in zip(product.members, product.labels_of, strict=True):
        alike = [label for label in range(own.start, own.stop) if label not in mentioned and member.spec.is_single]
        for label in alike:
            stands_for[label] = alike[0]
    return stands_for


def _reached_by_kernels(product: Product, shapes: Sequence[Shape], wanted: Sequence[int]) -> set[int]:
    """Each label gets a row of costs that favours it alone."""
    group, reached = Group(product, "auto"), set[int]()
    step = max(1, _CELLS_AT_ONCE // sum(slots * options for slots, options in shapes))
    for start in range(0, min(len(wanted), step * _ROUNDS), step):
        labels = np.array(wanted[start : start + step])
        objective = _favouring(product, shapes, labels)
        request = replace(Request.all(len(labels), Control()), kernels_only=True)
        answer = group.minimise(objective, request, [None] * len(shapes))
        counts = product.counts(objective.split(answer.picks[answer.decided]), shapes)
        reached |= set(np.flatnonzero(counts.any(0)).tolist())
    return reached


def _favouring(product: Product, shapes: Sequence[Shape], labels: Ints) -> Sum:
    parts = []
    for member, own, shape in zip(product.members, product.labels_of, shapes, strict=True):
        occurrences = member.occurrences(shape)
        is_favoured = (occurrences >= 0) & (occurrences + own.start == labels[:, None, None])
        table = np.where(member.space.probing.possible(shape), is_favoured / -member.weight, np.inf)
        parts.append(Part(member, as_objective(table, shape, member.spec.is_single), shape))
    return Sum(parts)
