"""Distributions at which two cost tables may lead the decoder to different actions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from decispec.solver.exact import Whole
from decispec.verify.polytopes import Region
from decispec.verify.steps import Steps
from decispec.verify.winners import Winners

_MOST_FORGIVEN = 10**6  # one part in so many of the least difference between the costs of two actions


class Side(NamedTuple):
    """One spec's actions, where it picks them, and its prior's factor on each label."""

    actions: Sequence[str]
    winners: Winners
    weights: Whole


def disagreements(old: Side, new: Side, work: Steps) -> Iterator[Whole]:
    """If there is none, the two pick different actions only where these are within rounding of a tie in both."""
    accepted = Region.above(np.sign(np.array([old.weights, new.weights])))
    for (a, was), (b, now) in product(enumerate(old.actions), enumerate(new.actions)):
        for condition in _conditions(old, new, was, now, work) if was != now else ():
            region = old.winners.outline(a, work) & new.winners.outline(b, work) & condition
            if (point := (region if accepted.faces.all() else region & accepted).centre(work)) is not None:
                yield point


def _conditions(old: Side, new: Side, was: str, now: str, work: Steps) -> Iterator[Region]:
    """Where it is more than rounding if the old spec picks `was` and the new one `now`."""
    anywhere = Region.above(np.ones((0, len(old.weights)), object))
    if was not in new.actions or now not in old.actions:
        yield anywhere
        return
    a, b = old.actions.index(was), old.actions.index(now)
    c, d = new.actions.index(was), new.actions.index(now)
    if old.winners.before(a)[b] != new.winners.before(c)[d]:  # an exact tie between them goes the other way
        yield anywhere
        return
    for own, (picked, other), theirs, pair in ((old, (a, b), new, (c, d)), (new, (d, c), old, (b, a))):
        work.spend(100 + 5 * len(own.weights))
        lead = _clear_lead(own.winners, picked, other, theirs.winners.costs[list(pair)])
        if not _contradict(lead, theirs.winners.level_with(pair[1], theirs.winners.costs[pair[0]])):
            yield Region.above(lead)


def _clear_lead(winners: Winners, picked: int, other: int, theirs: Whole) -> Whole:
    """The face above which one action beats another by more than the tolerance for ties of either table.

    `theirs` is (2, labels): the same two actions' costs in the other table, which may be in other units.
    """
    ours = winners.costs[[picked, other]]
    gaps, parts = ours[1] - ours[0], winners.parts
    span, their_span = np.abs(gaps).max(), np.abs(theirs[1] - theirs[0]).max() or 1
    least = min(np.abs(gaps[gaps != 0]), default=0)
    # An offset on a column widens the other table's ties. That is rounding only while it is far below every gap.
    carried = np.minimum(np.abs(theirs).max(0) * (101 * span) // their_span, 100 * parts * least // _MOST_FORGIVEN)
    return np.asarray(100 * parts * gaps - np.maximum(101 * np.abs(ours).max(0), carried))


def _contradict(strict: Whole, level: Whole) -> bool:
    """Whether no distribution is above the first face and on or above the second. It spares most pairs a programme."""
    rising = strict > 0
    if (level[rising] >= 0).any():
        return False
    price = max(map(Fraction, strict[rising], -level[rising]), default=Fraction())
    return bool((strict * price.denominator + level * price.numerator <= 0).all())
