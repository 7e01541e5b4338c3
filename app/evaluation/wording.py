"""Numbers and tables as text."""

from __future__ import annotations

import math

from decispec.evaluation.figures import Interval


def amount(value: float, digits: int = 4) -> str:
    """Costs in money are often large, and read badly with an exponent."""
    return f"{value:,.0f}" if 999 < abs(value) < 1e15 else f"{value:.{digits}g}"


def share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def _points(value: float) -> str:
    """With more digits near the ends, so that nothing rounds to all or none."""
    gap = min(value, 1 - value)
    return f"{100 * value:.{min(6, max(1, -1 - math.floor(math.log10(gap)))) if gap > 0 else 1}f}"


def percent(value: float) -> str:
    return f"{_points(value)}%"


def estimate(value: float, interval: Interval) -> str:
    """Only a ratio of nothing has an interval from 0 to 1."""
    return "no cases" if interval == (0, 1) else f"{percent(value)} ({_points(interval[0])} to {_points(interval[1])})"


def aligned(rows: list[list[str]]) -> list[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(w) if i else cell.ljust(w) for i, (cell, w) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
