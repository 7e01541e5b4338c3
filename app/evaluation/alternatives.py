"""Truths that a row could have had in place of its own."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.solver.rows import Inputs

# Each alternative has the greatest chance times this power of its stake. The square finds what the variance comes
# from, and the first power keeps a few huge and negligible stakes from hiding the others.
_POWERS = (2, 1, 1)


def alternative_count(head: Head) -> int:
    if not head.has_probabilities:
        return 2  # the decoder is right, or it is wrong
    return 1 if head.spec.is_binary else len(_POWERS)


def alternatives(head: Head, p: Floats, happened: Floats, inputs: Inputs) -> Iterator[tuple[Floats, Floats]]:
    """The truth with one part changed, shaped as `p` and `happened`; and (rows,) the chance of a change so costly."""
    rows = np.arange(len(p))
    chances = head.space.chances_of_change(p, happened).reshape(len(p), -1)
    stakes = np.broadcast_to(head.loss.stakes(inputs), p.shape).reshape(chances.shape)
    stakes = stakes / np.maximum(stakes.max(1, keepdims=True), np.finfo(float).tiny)
    for power in _POWERS[: alternative_count(head)]:
        # A part with nothing at stake still changes the loss, by taking the place of the true one.
        parts = np.where(chances > 0, chances * stakes**power, -1).argmax(1)
        is_as_costly = stakes >= stakes[rows, parts, None]
        chance = np.where(is_as_costly, chances, 0).sum(1)
        yield head.space.changed(happened, parts), np.minimum(chance, 1)
        chances[rows, parts] = 0
