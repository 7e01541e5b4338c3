"""The Bayes action under a large table. A cheap look rules out most actions, and the others are scored in float64.

No look rules out an action that could win or tie, so a row's answer does not depend on which one it got.
`weights`, (rows, labels), are probabilities up to a factor, and `matrix` is (actions, labels).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.choice import fill_weights, settle
from decispec.solver.kernels.jit import helper, kernel
from decispec.solver.kernels.numbers import greatest
from decispec.solver.kernels.records import TIE
from decispec.solver.kernels.sums import add_up, dot

OPEN = -1  # in place of a pick
_FLUSHED = 2.0**-60  # of the largest; below it, a float32 number counts as 0, since tiny ones are slow
_LEVELS = 255
_PARTS = 1 << 22  # of a whole; times the levels, they fit in 32 bits
_MISREAD = 0.505  # levels by which the sketch may be off: a half, and room for rounding
_ROUNDING = 2.0**-51  # what each term may add to the error of a float64 sum, as a share of the sizes, with room
_TINY = 1e-200  # smaller sums may have lost digits to underflow
_LIGHT = 1 / 4  # of a label's mean sway: lighter ones are only bounded
_MOST_HEAVY, _MOST_LEFT = 1 / 3, 1 / 16  # shares of the labels and of the actions; with more, the product is faster


@kernel
def fill_weights_of_logits(logits: Floats, weights: Floats) -> None:
    for row in range(len(logits)):
        fill_weights(logits[row], True, weights[row])


@helper
def _at_most(estimates: Floats | Ints, limit: float, candidates: Ints) -> int:
    """Fills `candidates` with the actions that are within the limit, and returns how many."""
    count = 0
    for a in range(len(estimates)):
        if np.float64(estimates[a]) <= limit:
            candidates[count] = a
            count += 1
    return count


@helper
def _rescored(
    weights: Floats, matrix: Floats, candidates: Ints, count: int, last: bool, risks: Floats
) -> tuple[int, float]:
    """The best of one row's first `count` candidates, and its risk. `risks` is working space."""
    for i in range(count):
        risks[i] = dot(weights, matrix[candidates[i]])
    winner = settle(candidates, risks, count, last)
    return candidates[winner], risks[winner] / add_up(weights)


# The first look: at the few labels that hold most of a row's *sway*, which is a label's weight times its step.
# Risks are counted in levels, as means that are weighted by sway.


class Sketch(NamedTuple):
    """A table in bytes. Each cell is its label's least cost plus so many steps, to within half a step."""

    levels: Ints  # (labels, actions)
    steps: Floats  # (labels,)
    sizes: Floats  # (labels,): of each one's largest cell

    @staticmethod
    def of(matrix: Floats) -> Sketch:
        above = matrix - matrix.min(0)
        steps = np.maximum(above.max(0) / _LEVELS, np.finfo(float).tiny)
        return Sketch(np.rint(above / steps).T.astype(np.uint8, order="C"), steps, np.abs(matrix).max(0))


@helper
def _weigh_heavy(weights: Floats, sketch: Sketch, whole: float, heavy: Ints, shares: Ints, totals: Ints) -> int:
    """Fills `totals`, (actions,), with the sum over one row's heavy labels of their shares times their levels.

    A share is of the row's `whole` sway, in parts, and rounded down. Returns the parts that are left unread,
    which are all of them where too many labels are heavy.
    """
    levels, steps, _ = sketch
    light, count, unread = _LIGHT * whole / len(weights), 0, _PARTS
    for y in range(len(weights)):  # counting is vectorised and listing is not, so a flat row leaves at little cost
        count += weights[y] * steps[y] > light
    if count > _MOST_HEAVY * len(weights) or not whole > _TINY:
        return unread

    count = 0
    for y in range(len(weights)):
        heavy[count] = y
        count += weights[y] * steps[y] > light
    for i in range(count):
        shares[i] = int(weights[heavy[i]] * steps[heavy[i]] / whole * _PARTS)
        unread -= int(shares[i])
    for i in range(count, count + 4):  # labels are taken four at a time
        heavy[i], shares[i] = 0, 0
    for a in range(len(totals)):
        totals[a] = 0
    for i in range(0, count, 4):
        y0, y1, y2, y3 = heavy[i], heavy[i + 1], heavy[i + 2], heavy[i + 3]
        s0, s1, s2, s3 = shares[i], shares[i + 1], shares[i + 2], shares[i + 3]
        for a in range(len(totals)):
            totals[a] += s0 * levels[y0, a] + s1 * levels[y1, a] + s2 * levels[y2, a] + s3 * levels[y3, a]
    return unread


@kernel
def decide_sharp(weights: Floats, sketch: Sketch, matrix: Floats, last: bool) -> tuple[Ints, Floats]:
    """Returns actions (rows,) and their risks (rows,). A row that is too flat for this look stays OPEN."""
    actions, labels = matrix.shape
    picks, least_risks = np.empty(len(weights), np.int32), np.empty(len(weights))
    heavy, shares = np.empty(labels + 4, np.uint32), np.empty(labels + 4, np.int32)
    totals, candidates, risks = np.empty(actions, np.int32), np.empty(actions, np.uint32), np.empty(actions)
    for row in range(len(weights)):
        own, picks[row] = weights[row], OPEN
        whole = dot(own, sketch.steps)
        unread = _weigh_heavy(own, sketch, whole, heavy, shares, totals)
        if unread == _PARTS:
            continue
        # Two actions may each be misread, differ by every level on what is unread, and still tie in float64.
        tied = 2 * (TIE + labels * _ROUNDING) * dot(own, sketch.sizes) / whole
        least = totals[0]
        for a in range(actions):
            least = min(least, totals[a])
        count = _at_most(totals, float(least) + (2 * _MISREAD + tied) * _PARTS + _LEVELS * unread, candidates)
        if count <= _MOST_LEFT * actions:
            picks[row], least_risks[row] = _rescored(own, matrix, candidates, count, last, risks)
    return picks, least_risks


# The second look: the whole product, in float32.


def rough_matrix(matrix: Floats) -> Floats:
    """(labels, actions) in float32, scaled by a power of two so that no cell is larger than 1."""
    scaled = np.ldexp(matrix.T, -np.frexp(np.abs(matrix).max())[1])
    return np.where(np.abs(scaled) > _FLUSHED, scaled, 0).astype(np.float32, order="C")


@kernel
def rough_weights(weights: Floats, rows: Ints) -> Floats:
    """Those of some rows, in float32."""
    rough = np.empty((len(rows), weights.shape[1]), np.float32)
    for i in range(len(rows)):
        own = weights[rows[i]]
        for y in range(len(own)):
            rough[i, y] = own[y] if own[y] > _FLUSHED else 0.0
    return rough


@kernel
def decide_rough(
    weights: Floats, rows: Ints, rough: Floats, matrix: Floats, may_cancel: bool, last: bool
) -> tuple[Ints, Floats]:
    """Returns the actions of these rows, and their risks.

    In any order of summation, a float32 product is off by less than (labels + 2) 2^-23 of the summed sizes of its
    terms (Higham, 2002, section 3.1; that is twice the first-order bound), and by what was flushed to 0.

    rough: (these rows, actions), the product of `rough_weights` and `rough_matrix`.
    may_cancel: whether any cell is negative. If none is, the summed sizes are the risk itself.
    """
    actions, labels = matrix.shape
    share = (labels + 2) * 2.0**-23 if labels < 1 << 21 else 1e300
    picks, least_risks = np.empty(len(rows), np.int32), np.empty(len(rows))
    candidates, risks = np.empty(actions, np.uint32), np.empty(actions)
    for i in range(len(rows)):
        own = weights[rows[i]]
        for a in range(actions):
            risks[a] = -rough[i, a]
        least, flushed = -greatest(risks), 4 * labels * _FLUSHED
        limit = least + 2 * flushed + 3 * share * (add_up(own) if may_cancel else least + flushed)
        count = _at_most(rough[i], limit, candidates)
        picks[i], least_risks[i] = _rescored(own, matrix, candidates, count, last, risks)
    return picks, least_risks
