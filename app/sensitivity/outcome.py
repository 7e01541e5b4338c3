"""What a sweep found, as plain data."""

from __future__ import annotations

import math
from dataclasses import dataclass

from decispec.sensitivity.sweep import Sweep, Tally
from decispec.spec.errors import ScoreError


@dataclass(frozen=True)
class Move:
    """So many rows go from today's action to another."""

    old: str
    new: str
    rows: int


@dataclass(frozen=True)
class AtValue:
    """Means over the rows, if this value is the right one."""

    value: float
    changed: float
    kept: float  # the expected loss of today's decisions
    best: float
    excess: float
    moves: list[Move]  # at the ends of the range, for single decisions


@dataclass(frozen=True)
class Outcome:
    """For one param. The breakpoints are None where there is none, or none was sought."""

    param: str
    today: float
    rows: int
    changed: float  # the share that changes at any of the values
    is_linear: bool
    breakpoints: int | None
    nearest_below: float | None
    nearest_above: float | None
    values: list[AtValue]


def outcome_of(sweep: Sweep, tally: Tally) -> Outcome:
    if not tally.weight:
        raise ScoreError("every row has a weight of 0" if tally.rows else "there are no rows")
    doubt = sweep.doubt
    moves = sorted(tally.moves.items(), key=lambda each: (-each[1], each[0]))
    means = ((sums / tally.weight).tolist() for sums in (tally.changed, tally.kept, tally.best))
    values = [
        AtValue(value, changed, kept, best, kept - best, [Move(a, b, n) for (at, a, b), n in moves if at == value])
        for value, changed, kept, best in zip(doubt.values, *means, strict=True)
    ]
    return Outcome(
        param=doubt.name,
        today=doubt.today,
        rows=tally.rows,
        changed=tally.ever_changed / tally.weight,
        is_linear=doubt.is_linear,
        breakpoints=tally.breakpoints if sweep.has_row_breakpoints else None,
        nearest_below=tally.nearest_below if math.isfinite(tally.nearest_below) else None,
        nearest_above=tally.nearest_above if math.isfinite(tally.nearest_above) else None,
        values=values,
    )
