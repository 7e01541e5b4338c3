"""Linear programmes over a cone, solved in integers with no rounding at all."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from decispec.solver.exact import Whole
from decispec.verify.steps import Steps


class Programme(NamedTuple):
    """Maximise `gains @ x`, where `x >= 0`, `faces @ x >= 0` and `weights @ x <= 1`. No gain has a weight of 0."""

    gains: Whole  # (columns,)
    faces: Whole  # (rows, columns)
    weights: Whole  # (columns,)


class Optimum(NamedTuple):
    """The greatest value, a positive multiple of a point that has it, and the faces that have a price there."""

    value: Fraction
    point: Whole
    binding: list[int]


def maximise(programme: Programme, work: Steps, rows: Iterable[int] = (), columns: Iterable[int] = ()) -> Optimum:
    """Solves a part of the programme, starting with these rows and columns, and widens it until nothing is left out.

    So an answer comes with its proof: the point obeys every face, and the faces' prices bound every column's gain.
    """
    gains, faces, weights = programme
    rows, columns = list(rows), list(columns)
    while True:
        part = Programme(gains[columns], faces[np.ix_(rows, columns)], weights[columns])
        point, prices, unit = _simplex(part, work)
        work.spend(100 + (len(faces) + len(gains)) * (1 + len(rows) + len(columns)) * _length(unit))
        surplus = gains * unit + prices[:-1] @ faces[rows] - prices[-1] * weights
        shortfall = -(faces[:, columns] @ point)
        missing_columns = _greatest(surplus, weights, len(columns))
        missing_rows = _greatest(shortfall, np.abs(faces[:, columns]) @ point, len(rows))
        if not missing_columns and not missing_rows:
            full = np.zeros(len(gains), object)
            full[columns] = point
            return Optimum(Fraction(prices[-1], unit), full, [rows[i] for i in np.flatnonzero(prices[:-1])])
        columns += missing_columns
        rows += missing_rows


def _greatest(excess: Whole, sizes: Whole, taken: int) -> list[int]:
    """The places of the greatest excesses for their size; more of them as the part grows, to keep the rounds few."""
    places = np.flatnonzero(excess > 0).tolist()
    if len(places) > 1:
        shift = max(sizes[places]).bit_length() + 64
        places.sort(key=lambda place: -(excess[place] << shift) // (sizes[place] or 1))
    return places[: 2 + taken // 2]


def _length(number: int) -> float:
    """The work of multiplying two numbers like this one."""
    return 0.2 + (number.bit_length() / 600) ** 2


def _simplex(programme: Programme, work: Steps) -> tuple[Whole, Whole, int]:
    """The point, a price for each face and then for the weights, and their common denominator.

    The simplex method with integer pivoting (Edmonds, 1967), and Bland's rule (1977) against cycles.
    """
    rows, columns = programme.faces.shape
    table = np.zeros((rows + 2, columns + 1), object)  # the last row is the objective, and the last column the bounds
    table[:, :-1] = np.vstack([-programme.faces, programme.weights, -programme.gains])
    table[rows, -1] = unit = 1
    outside, basic = list(range(columns)), list(range(columns, columns + rows + 1))
    while improving := np.flatnonzero(table[-1, :-1] < 0).tolist():
        column = min(improving, key=outside.__getitem__)
        limiting = np.flatnonzero(table[:-1, column] > 0).tolist()
        row = min(limiting, key=lambda i: (table[i, -1] and Fraction(table[i, -1], table[i, column]), basic[i]))
        pivot, across, down = table[row, column], table[row], table[:, column]
        work.spend(30 + 2 * table.size * _length(pivot))
        table = (table * pivot - np.outer(down, across)) // unit
        table[row], table[:, column] = across, -down
        table[row, column], unit = unit, pivot
        basic[row], outside[column] = outside[column], basic[row]
    values, prices = np.zeros((2, columns + rows + 1), object)
    values[basic], prices[outside] = table[:-1, -1], table[-1, :-1]
    return values[:columns], prices[columns:], unit
