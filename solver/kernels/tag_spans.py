"""The probabilities of spans under a chain over tags (Culotta and McCallum, 2004).

A backward pass turns the chain into a `Posterior`. A span's probability is then a product: that it opens, that it
stays at each of its joins, and that it closes.
"""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.forward import SAFE
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.numbers import exp_minus
from decispec.solver.kernels.records import HUGE, Found, Posterior, Roles

LANES = 64  # rows that are worked on side by side
_ROOM = 1 << 16  # numbers; fewer rows go at once where more would not stay in cache


@kernel
def scaled_posterior(table: Floats, pairs: Floats, roles: Roles) -> tuple[Posterior, Mask]:
    """On rescaled weights, with rows side by side. Also returns the rows in which underflow could matter.

    table: (rows, positions, tags), costs.
    pairs: (tags, tags), costs.
    """
    rows, positions, tags = table.shape
    befores, afters = roles.befores.astype(np.int64), roles.afters.astype(np.int64)
    opens, closes = np.empty(table.shape), np.empty(table.shape)
    stays = np.empty((rows, positions, len(befores)))
    is_unsafe = np.zeros(rows, np.bool_)
    factors = np.exp((pairs.min() if pairs.min() < np.inf else 0.0) - pairs)
    breaks = np.where(roles.joins, 0.0, factors)

    lanes = max(1, min(LANES, rows, _ROOM // max(positions * tags, 1)))
    onward = np.empty((positions, tags, lanes))  # the weight of all ways on from a tag, its own included
    shares = np.empty((positions, tags, lanes))  # 1 over the weight of all ways on after it
    sums, chances, before = np.empty((tags, lanes)), np.empty((tags, lanes)), np.empty((tags, lanes))
    least, total, weakest = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for first in range(0, rows if positions else 0, lanes):
        count = min(lanes, rows - first)
        weakest[:] = 1.0
        for t in range(positions - 1, -1, -1):
            is_last = t == positions - 1
            least[:] = np.inf
            total[:] = 0.0
            for y in range(tags):
                for r in range(count):
                    onward[t, y, r] = table[first + r, t, y]
                for r in range(count):
                    least[r] = onward[t, y, r] if onward[t, y, r] < least[r] else least[r]

            # The ways on: first those that close a span, then all.
            for x in range(tags):
                for r in range(count):
                    before[x, r] = 1.0 if is_last else 0.0
                for y in range(0 if is_last else tags):
                    factor = breaks[x, y]
                    if factor > 0:
                        for r in range(count):
                            before[x, r] += factor * onward[t + 1, y, r]
                for r in range(count):
                    sums[x, r] = before[x, r]
            for j in range(0 if is_last else len(befores)):
                x, y = befores[j], afters[j]
                factor = factors[x, y]
                for r in range(count):
                    sums[x, r] += factor * onward[t + 1, y, r]

            for y in range(tags):
                for r in range(count):
                    onward[t, y, r] = exp_minus(onward[t, y, r] - least[r])
                for r in range(count):
                    weakest[r] = sums[y, r] if sums[y, r] < weakest[r] else weakest[r]
                    onward[t, y, r] *= sums[y, r]
                    total[r] += onward[t, y, r]
                for r in range(count):
                    shares[t, y, r] = 1 / sums[y, r]
                for r in range(count):
                    closes[first + r, t, y] = before[y, r] * shares[t, y, r]
            for r in range(count):
                weakest[r] = weakest[r] if least[r] < HUGE else 0.0
                total[r] = 1 / total[r]
            for y in range(tags):
                for r in range(count):
                    onward[t, y, r] *= total[r]
        for r in range(count):
            is_unsafe[first + r] = not weakest[r] > SAFE

        for t in range(positions):
            for y in range(tags):
                for r in range(count):
                    sums[y, r] = 0.0 if t else 1.0
                for x in range(tags if t else 0):
                    factor = breaks[x, y]
                    if factor > 0:
                        for r in range(count):
                            sums[y, r] += factor * before[x, r]
                for r in range(count):
                    chances[y, r] = sums[y, r] * onward[t, y, r]
                for r in range(count):
                    opens[first + r, t, y] = chances[y, r]
            for j in range(len(befores) if t else 0):
                x, y = befores[j], afters[j]
                factor = factors[x, y]
                for r in range(count):
                    total[r] = factor * onward[t, y, r]
                for r in range(count):
                    chances[y, r] += before[x, r] * total[r]
                for r in range(count):
                    stays[first + r, t - 1, j] = shares[t - 1, x, r] * total[r]
            for y in range(tags):
                for r in range(count):
                    before[y, r] = chances[y, r] * shares[t, y, r]
        stays[first : first + count, positions - 1] = 0.0
    return Posterior(opens, stays, closes), is_unsafe


@kernel
def fill_posterior(first: Floats, later: Floats, roles: Roles, posterior: Posterior, row: int) -> None:
    """One row, from the chances of its first tag and of each later one given the tag before it.

    first: (tags,).
    later: (positions - 1, tags before, tags).
    """
    opens, stays, closes = posterior.opens[row], posterior.stays[row], posterior.closes[row]
    chances = first.copy()
    opens[:], stays[:], closes[:] = 0.0, 0.0, 0.0
    opens[0], closes[-1] = first, 1.0
    for t in range(len(later)):
        following = np.zeros(len(first))
        for x in range(len(first)):
            for y in range(len(first)):
                following[y] += chances[x] * later[t, x, y]
                if not roles.joins[x, y]:
                    opens[t + 1, y] += chances[x] * later[t, x, y]
                    closes[t, x] += later[t, x, y]
        for j in range(len(roles.befores)):
            stays[t, j] = later[t, roles.befores[j], roles.afters[j]]
        chances = following


@kernel
def expected_counts(opens: Floats, roles: Roles) -> Floats:
    """(rows, types)"""
    counts = np.zeros((len(opens), len(roles.tag_starts) - 1))
    for row in range(len(opens)):
        for y in roles.tags:
            total = 0.0
            for t in range(opens.shape[1]):
                total += opens[row, t, y]
            counts[row, roles.types[y]] += total
    return counts


@kernel
def chances_of(posterior: Posterior, roles: Roles, found: Found) -> Floats:
    """(spans,)"""
    opens, stays, closes = posterior
    _, _, befores, afters, join_starts, tags, tag_starts = roles
    running, following = np.zeros(opens.shape[2]), np.zeros(opens.shape[2])  # the chance to have come so far, by tag
    result = np.empty(len(found.rows))
    for span in range(len(result)):
        row, start, kind, end = found.rows[span], found.starts[span], found.types[span], found.ends[span]
        own = range(tag_starts[kind], tag_starts[kind + 1])
        for i in own:
            running[tags[i]] = opens[row, start, tags[i]]
        for t in range(start, end - 1):
            for j in range(join_starts[kind], join_starts[kind + 1]):
                following[afters[j]] += running[befores[j]] * stays[row, t, j]
            for i in own:
                running[tags[i]], following[tags[i]] = following[tags[i]], 0.0
        chance = 0.0
        for i in own:
            chance += running[tags[i]] * closes[row, end - 1, tags[i]]
        result[span] = min(chance, 1.0)
    return result


@kernel
def _list_spans(posterior: Posterior, roles: Roles, least: Floats, fields: Ints, chances: Floats) -> int:
    """Fills as many as there is room for, and returns how many there are. A span is given up once it is too faint."""
    opens, stays, closes = posterior
    _, _, befores, afters, join_starts, tags, tag_starts = roles
    running, following = np.zeros(opens.shape[2]), np.zeros(opens.shape[2])
    count = 0
    for row in range(len(opens)):
        for start in range(opens.shape[1]):
            for kind in range(len(least)):
                own, left, t = range(tag_starts[kind], tag_starts[kind + 1]), 0.0, start
                for i in own:
                    running[tags[i]] = opens[row, start, tags[i]]
                    left += running[tags[i]]
                while left > least[kind]:  # nothing stays after the last position
                    chance = left = 0.0
                    for j in range(join_starts[kind], join_starts[kind + 1]):
                        following[afters[j]] += running[befores[j]] * stays[row, t, j]
                    for i in own:
                        chance += running[tags[i]] * closes[row, t, tags[i]]
                        left += following[tags[i]]
                        running[tags[i]], following[tags[i]] = following[tags[i]], 0.0
                    t += 1
                    if chance > least[kind]:
                        if count < len(chances):
                            fields[count, 0], fields[count, 1], fields[count, 2], fields[count, 3] = row, start, kind, t
                            chances[count] = min(chance, 1.0)
                        count += 1
    return count


def spans_above(posterior: Posterior, roles: Roles, least: Floats) -> tuple[Ints, Floats]:
    """The fields of `Found`, (spans, 4), and the probabilities, for the spans above their type's `least`."""
    room, count = 0, max(1, posterior.opens[..., 0].size)
    while count > room:
        room = count
        fields, chances = np.empty((room, 4), np.int64), np.empty(room)
        count = _list_spans(posterior, roles, least, fields, chances)
    return fields[:count], chances[:count]
