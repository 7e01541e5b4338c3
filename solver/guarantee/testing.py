"""Testing priced rules in a fixed order, from safe to cheap, up to the first that fails."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.guarantee.curves import Curve
from decispec.solver.guarantee.evidence import Standard
from decispec.solver.guarantee.family import Family

_STRETCH = 256  # steps that are tested as one
_FALLBACKS = 8  # safer steps that are kept, in case the decoder breaks a tie otherwise on the cheapest
_LAST_RESORTS = np.logspace(-11, 0, 12)  # shares of the telling price, from just above the tolerance for ties


class Leg(NamedTuple):
    """The prices `origin + t * direction`, tested as t falls from `end` to 0."""

    origin: Floats
    direction: Floats
    end: float


class Tested(NamedTuple):
    """The counts under the first rule, and the cheapest of the prices that passed, cheapest first."""

    safest: Floats  # (rates, 2)
    passed: list[Floats]


def ray(family: Family) -> list[Leg]:
    """Every price of one rate."""
    return [Leg(np.zeros(family.price_count), np.eye(family.price_count)[0], math.inf)]


def legs_through(path: Sequence[Floats]) -> list[Leg]:
    """Each leg is a pass over all the rows, so a straight stretch is one.

    The last stretch, down to no prices, stays apart: most rows switch on it, and the tests seldom get so far.
    """
    corners = list(path[:1])
    for here, following in pairwise(path[1:-1]):
        if not _is_straight(here - corners[-1], following - here):
            corners.append(here)
    corners += path[1:][-2:]
    return [Leg(cheap, safe - cheap, 1.0) for safe, cheap in pairwise(corners)] or [Leg(path[0], 0 * path[0], 0.0)]


def _is_straight(first: Floats, second: Floats) -> bool:
    return np.allclose(first * np.abs(second).sum(), second * np.abs(first).sum(), rtol=1e-9, atol=0)


def all_pass(standards: Sequence[Standard], counts: Floats) -> Mask:
    """For each step of `counts`, (rates, 2, steps)."""
    return np.asarray(np.all([each.passes(*own) for each, own in zip(standards, counts, strict=True)], 0))


def tested_in_order(family: Family, standards: Sequence[Standard], legs: Sequence[Leg]) -> Tested:
    """Every price on the way is tested, so the order can be followed to just before a row's switch."""
    rows = np.asarray(family.may_count().any(0))
    family = family if rows.all() else family.take(rows)
    safest, passed = None, list[Floats]()
    for leg in legs:
        switches = family.switches(*leg)
        curve = (switches.never_rising() if standards[0].confidence == "average" else switches).curve()
        safest = curve.counts[..., -1] if safest is None else safest
        cheapest = _cheapest_step(curve, standards)
        steps = range(cheapest, len(curve.at) + 1)[:_FALLBACKS]
        places = [t for step in steps for t in curve.inside(step, leg.end, family.telling_price)]
        passed = [*(leg.origin + t * leg.direction for t in places), *passed]
        if cheapest > 0:  # a step of this leg failed
            break
    assert safest is not None
    passed = passed[: 2 * _FALLBACKS]
    if passed and legs[0].end == math.inf:  # rows that tie at a huge cost may stay tied on all those steps
        passed += list(passed[-1] + np.outer(_LAST_RESORTS * family.telling_price, legs[0].direction))
    return Tested(safest, passed)


def _cheapest_step(curve: Curve, standards: Sequence[Standard]) -> int:
    """From which all the later ones pass."""
    starts = np.arange(0, len(curve.at) + 1, _STRETCH)
    # More rows against a rate, or fewer among its rows, never help. So a stretch passes if its worst counts do.
    most_against = np.maximum.reduceat(curve.counts[:, 0], starts, -1)
    fewest_among = np.minimum.reduceat(curve.counts[:, 1], starts, -1)
    doubtful = starts[~all_pass(standards, np.stack([most_against, fewest_among], 1))]
    for start in reversed(doubtful.tolist()):
        if len(failed := np.flatnonzero(~all_pass(standards, curve.counts[..., start : start + _STRETCH]))):
            return int(start + failed[-1]) + 1
    return 0
