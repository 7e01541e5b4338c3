"""The cheapest matching, by shortest augmenting paths (Jonker and Volgenant, 1987; rectangular as in Crouse, 2016)."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.records import FOUND, HUGE, IMPOSSIBLE

# The rows of `links` in which `_match_rows` leaves its matching, with -1 for no partner.
_COLUMN_OF, _ROW_OF = 0, 1


@kernel
def _match_rows(costs: Floats, columns: int, numbers: Floats, links: Ints) -> bool:
    """Give every row of a cost matrix a column of its own. False if infinite costs rule that out.

    costs: (rows, at least `columns`).
    numbers: (5, at least `columns`), scratch.
    links: (4, at least `columns`), the matching and scratch.
    """
    rows = len(costs)
    row_price = numbers[0]  # the dual variables
    price = numbers[1]
    distance = numbers[2]  # of each column from the row that seeks one
    open_price = numbers[3]  # -inf once a column is scanned, so that it stays infinitely far
    reached = numbers[4]  # the distance of each scanned column, in the order of scanning
    column_of = links[_COLUMN_OF]
    row_of = links[_ROW_OF]
    came_from = links[2]  # the row before each column on its shortest path
    scanned = links[3]

    for j in range(columns):
        row_of[j] = -1
        price[j] = np.inf if rows == columns else 0.0
    if rows == columns:  # every column is used, so each may start at its least cost
        for i in range(rows):
            for j in range(columns):
                price[j] = costs[i, j] if costs[i, j] < price[j] else price[j]
        if rows and price[:columns].max() == np.inf:
            return False

    # Each row takes its cheapest column, if that is still free.
    for i in range(rows):
        least, nearest = np.inf, 0
        for j in range(columns):
            cost = costs[i, j] - price[j]
            nearest = j if cost < least else nearest
            least = cost if cost < least else least
        if least == np.inf:
            return False
        row_price[i] = least
        column_of[i] = -1
        if row_of[nearest] < 0:
            column_of[i] = nearest
            row_of[nearest] = i

    for start in range(rows):
        if column_of[start] >= 0:
            continue

        # Dijkstra's search on reduced costs, until it reaches a free column.
        for j in range(columns):
            distance[j] = np.inf
            open_price[j] = price[j]
        i = start
        least = 0.0
        steps = 0
        while i >= 0:
            base = least - row_price[i]
            row_costs = costs[i]
            for j in range(columns):
                through = base + row_costs[j] - open_price[j]
                came_from[j] = i if through < distance[j] else came_from[j]
                distance[j] = through if through < distance[j] else distance[j]
            least, nearest = np.inf, 0
            for j in range(columns):
                nearest = j if distance[j] < least else nearest
                least = distance[j] if distance[j] < least else least
            if least == np.inf:
                return False
            if row_of[nearest] >= 0 and steps and least == reached[steps - 1]:  # among equals, prefer a free column
                for j in range(columns):
                    if distance[j] == least and row_of[j] < 0:
                        nearest = j
                        break
            scanned[steps] = nearest
            reached[steps] = least
            steps += 1
            distance[nearest] = np.inf
            open_price[nearest] = -np.inf
            i = row_of[nearest]

        # New prices keep every reduced cost at 0 or above.
        row_price[start] += least
        for step in range(steps - 1):
            row_price[row_of[scanned[step]]] += least - reached[step]
            price[scanned[step]] -= least - reached[step]

        # Augment: each row on the path moves to the next column.
        j = scanned[steps - 1]
        while j >= 0:
            i = came_from[j]
            vacated = column_of[i]
            row_of[j] = i
            column_of[i] = j
            j = vacated
    return True


@kernel
def assign(table: Floats, all_rows: bool, all_columns: bool) -> tuple[Ints, Ints]:
    """The cheapest matching, which must cover every left item if `all_rows`, and every right one if `all_columns`.

    table: (count, left, right + 1). The last option of each left item is to stay unmatched.
    Returns picks (count, left) and verdicts (count,).
    """
    count, left, options = table.shape
    right = options - 1
    picks = np.full((count, left), right, np.int32)
    verdicts = np.full(count, IMPOSSIBLE, np.int8)
    if (all_rows and left > right) or (all_columns and right > left):
        return picks, verdicts
    numbers = np.empty((5, left + right))
    links = np.empty((4, left + right), np.int64)
    for row in range(count):
        costs = table[row]
        if all_rows:
            found = _match_rows(costs, right, numbers, links)
        elif all_columns and costs[:, right].max() < HUGE:
            # Each right item picks a left one, at what that costs beyond leaving the left one unmatched.
            transposed = np.empty((right, left))
            for i in range(left):
                for j in range(right):
                    transposed[j, i] = costs[i, j] - costs[i, right]
            found = _match_rows(transposed, left, numbers, links)
            for i in range(left):
                partner = links[_ROW_OF, i]
                links[_COLUMN_OF, i] = partner if partner >= 0 else right
        else:
            # Spare columns stand for "unmatched": shared ones if their number is fixed, else one for each left item.
            padded = np.full((left, left if all_columns else right + left), np.inf)
            for i in range(left):
                for j in range(right):
                    padded[i, j] = costs[i, j]
                if all_columns:
                    for j in range(right, left):
                        padded[i, j] = costs[i, right]
                else:
                    padded[i, right + i] = costs[i, right]
            found = _match_rows(padded, padded.shape[1], numbers, links)
        if found:
            verdicts[row] = FOUND
            for i in range(left):
                picks[row, i] = min(links[_COLUMN_OF, i], right)
    return picks, verdicts
