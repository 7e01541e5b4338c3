"""The cheapest matching, by shortest augmenting paths."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE


@kernel
def _match_rows(costs: Floats, columns: int, numbers: Floats, links: Ints) -> bool:
    """Give every row a column of its own, into `links[0]`. False if infinite costs rule that out."""
    rows = len(costs)
    row_price, price, distance, open_price = numbers[0], numbers[1], numbers[2], numbers[3]
    column_of, row_of, came_from, scanned = links[0], links[1], links[2], links[3]
    reached = numbers[4]
    for j in range(columns):
        row_of[j], price[j] = -1, np.inf if rows == columns else 0.0
    if rows == columns:  # every column is used, so each may start at its least cost
        for i in range(rows):
            for j in range(columns):
                price[j] = costs[i, j] if costs[i, j] < price[j] else price[j]
        if rows and price[:columns].max() == np.inf:
            return False
    for i in range(rows):
        least, nearest = np.inf, 0
        for j in range(columns):
            cost = costs[i, j] - price[j]
            nearest = j if cost < least else nearest
            least = cost if cost < least else least
        if least == np.inf:
            return False
        row_price[i], column_of[i] = least, -1
        if row_of[nearest] < 0:
            column_of[i], row_of[nearest] = nearest, i

    for start in range(rows):
        if column_of[start] >= 0:
            continue
        for j in range(columns):
            distance[j], open_price[j] = np.inf, price[j]
        i, least, steps = start, 0.0, 0
        while i >= 0:
            base, line = least - row_price[i], costs[i]
            for j in range(columns):  # a scanned column has the price -inf, and so stays infinitely far
                through = base + line[j] - open_price[j]
                came_from[j] = i if through < distance[j] else came_from[j]
                distance[j] = through if through < distance[j] else distance[j]
            least, nearest = np.inf, 0
            for j in range(columns):
                nearest = j if distance[j] < least else nearest
                least = distance[j] if distance[j] < least else least
            if least == np.inf:
                return False
            if row_of[nearest] >= 0 and steps and least == reached[steps - 1]:  # a plateau: seek a way out
                for j in range(columns):
                    if distance[j] == least and row_of[j] < 0:
                        nearest = j
                        break
            scanned[steps], reached[steps] = nearest, least
            distance[nearest], open_price[nearest] = np.inf, -np.inf
            i, steps = row_of[nearest], steps + 1
        row_price[start] += least
        for step in range(steps - 1):
            row_price[row_of[scanned[step]]] += least - reached[step]
            price[scanned[step]] -= least - reached[step]
        j = scanned[steps - 1]
        while j >= 0:
            i = came_from[j]
            row_of[j] = i
            column_of[i], j = j, column_of[i]
    return True


@kernel
def assign(table: Floats, all_rows: bool, all_columns: bool) -> tuple[Ints, Ints]:
    """The last option of each left item is to stay unmatched."""
    count, left, options = table.shape
    right = options - 1
    picks, verdicts = np.full((count, left), right, np.int32), np.full(count, IMPOSSIBLE, np.int8)
    if (all_rows and left > right) or (all_columns and right > left):
        return picks, verdicts
    numbers, links = np.empty((5, left + right)), np.empty((4, left + right), np.int64)
    for row in range(count):
        costs = table[row]
        if all_rows:
            found = _match_rows(costs, right, numbers, links)
        elif all_columns and costs[:, right].max() < np.inf:
            turned = np.empty((right, left))
            for i in range(left):
                for j in range(right):
                    turned[j, i] = costs[i, j] - costs[i, right]
            found = _match_rows(turned, left, numbers, links)
            for i in range(left):
                links[0, i] = links[1, i] if links[1, i] >= 0 else right
        else:  # spare columns stand for "unmatched": shared ones if their number is fixed, else one for each row
            wide = np.full((left, left if all_columns else right + left), np.inf)
            for i in range(left):
                for j in range(right):
                    wide[i, j] = costs[i, j]
                for j in range(right, left) if all_columns else range(right + i, right + i + 1):
                    wide[i, j] = costs[i, right]
            found = _match_rows(wide, wide.shape[1], numbers, links)
        if found:
            verdicts[row] = FOUND
            for i in range(left):
                picks[row, i] = min(links[0, i], right)
    return picks, verdicts
