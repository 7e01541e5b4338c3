"""One row's costs as whole numbers, so small that a kernel adds them, and prices on them, without rounding."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.kernels.records import HUGE
from decispec.solver.objectives import Costs
from decispec.solver.scaling import exact_sum, exactly, nearest_float, typical_size

_SUM_BITS = 50  # of a sum of costs, which leaves three for prices and for a kernel's own differences
_FINE_BITS, _COARSE_BITS = 35, 31  # a unit is at most 2^-35 of a small cost or, for room, 2^-31 of a typical one
_SHRINK = 2.0**-40
_ROOM = 4  # prices may be this many times the costs


def _exponent(cost: float) -> int:
    return math.frexp(cost)[1] - 1


@dataclass(frozen=True)
class Grid:
    """Costs are counted from those of one output, in units of 2^`unit`. One over `reach` units is cut to that.

    Cutting lowers a cost, so bounds stay sound. An output that takes such a cost cannot be proved best here.
    """

    whole: Costs  # one row, with no offset
    unit: int
    reach: float
    step: float  # in units: what it usually costs to change a slot's pick
    offset: int  # exact

    @staticmethod
    def around(picks: Ints, row: Costs) -> Grid | None:
        """`picks` is (1, slots). None if the costs are too far apart to be rounded finely enough."""
        slots, chosen = row.shape[0], row.chosen(picks)[0]
        if not max(np.abs(chosen).max(), abs(row.offset[0])) < HUGE or row.takes_huge(picks)[0]:
            return None
        least_pair = 0.0 if row.pairs is None or slots == 1 else float(row.pairs.min())
        table, pairs = row.table - chosen[:, None], None if row.pairs is None else row.pairs - least_pair
        costs = table.ravel() if pairs is None else np.append(table, pairs)
        terms = slots if pairs is None else 2 * slots

        changes = np.where(table[0] != 0, np.abs(table[0]), np.inf).min(1)
        changes = changes[changes < HUGE] if (changes < HUGE).any() else np.ones(1)
        # Most changes may be to a mask such as -1e4, so the least one says how fine a unit is wanted.
        small, typical = np.maximum(typical_size(costs, 0.25), np.quantile(changes, [0, 0.25], method="lower"))
        if min(costs.min(), least_pair) <= -HUGE:
            return None

        def unit_for(cost: float) -> int:
            return math.frexp(_ROOM * cost * terms)[1] - _SUM_BITS

        # Dear costs may be cut, but gains may not.
        largest = float(np.abs(costs[costs < HUGE]).max(initial=0)) or 1.0
        unit = min(unit_for(largest), max(_exponent(small) - _FINE_BITS, unit_for(max(-costs.min(), small))))
        if unit > _exponent(typical) - _COARSE_BITS:
            return None
        reach = float((1 << _SUM_BITS) // terms)

        def whole(values: Floats) -> Floats:
            with np.errstate(over="ignore"):
                return np.where(values == np.inf, np.inf, np.minimum(np.rint(np.ldexp(values, -unit)), reach))

        rounded = replace(row, table=whole(table), pairs=None if pairs is None else whole(pairs))
        offset = exact_sum([*chosen.tolist(), row.offset[0]]) + (slots - 1) * exactly(least_pair)
        step = max(float(whole(changes).mean()), 1.0)
        return Grid(replace(rounded, offset=np.zeros(1), origin=None), unit, reach, step, offset)

    @property
    def grain(self) -> int:
        """Every total is a multiple of it. Where costs are round numbers, that closes most of a gap."""
        table, pairs = self.whole.table, self.whole.pairs
        costs = table.ravel() if pairs is None else np.append(table, pairs)
        return int(np.gcd.reduce(costs[costs < np.inf].astype(np.int64))) or 1

    def for_kernel(self, table: Floats) -> Costs:
        """From (slots, options), in units. A power of two keeps every digit, and no cost then looks huge."""
        pairs = self.whole.pairs
        return replace(self.whole, table=table[None] * _SHRINK, pairs=None if pairs is None else pairs * _SHRINK)

    def taken(self, picks: Ints) -> Floats:
        """The costs that an output pays. `picks` is (slots,)."""
        chosen: Floats = self.whole.table[0, np.arange(len(picks)), picks]
        return chosen if self.whole.pairs is None else np.append(chosen, self.whole.pairs[picks[:-1], picks[1:]])

    def floor(self, bound: float) -> float:
        """A bound on the costs as they were, from one on the whole numbers."""
        if math.isinf(bound):
            return bound
        rounding = 2 * self.whole.shape[0]  # under a unit for each slot, and for each pair of neighbours
        exact = (int(bound) - rounding) * exactly(1.0)
        exact = exact << self.unit if self.unit >= 0 else exact >> -self.unit
        return math.nextafter(nearest_float(exact + self.offset), -math.inf)
