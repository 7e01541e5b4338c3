"""How the counts of the rates change along a line of prices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints

_SAME = 1e-9  # switches that are closer than this, as a share, are one that rounding has parted
_STEP_IN = 1e-7  # likewise: far above the tolerance for ties, and far below any other effect


def _rising_order(at: Floats) -> Ints:
    """Positive floats rise with their bits. A radix sort of the leading ones leaves a merge sort little to do."""
    bits = at.view(np.int64)
    least = bits.min(initial=np.iinfo(np.int64).max, where=bits > 0)
    bands = np.maximum(bits - least, 0) >> max(int(bits.max(initial=least) - least).bit_length() - 16, 0)
    order = np.argsort(bands.astype(np.uint16), kind="stable")
    return order[np.argsort(at[order], kind="stable")]


@dataclass(frozen=True)
class Switches:
    """Each time that a row changes its decision. A count is (rates, 2): against the rate, and among its rows."""

    first: Floats  # (rates, 2): over all the rows, at the start of the line
    rows: Ints  # (switches,)
    at: Floats  # (switches,): how far along the line
    before: Floats  # (rates, 2, switches): of that row
    after: Floats

    @staticmethod
    def joined(first: Floats, parts: list[Switches]) -> Switches:
        none = np.zeros((*first.shape, 0))
        parts = [Switches(first, np.zeros(0, int), np.zeros(0), none, none), *parts]
        columns = zip(*((part.rows, part.at, part.before, part.after) for part in parts), strict=True)
        return Switches(first, *(np.concatenate(column, -1) for column in columns))

    @staticmethod
    def of_parts(rates: int, parts: Mapping[int, Switches]) -> Switches:
        """Each part numbers its own rows, and stands under the number of its first."""
        first = sum((part.first for part in parts.values()), np.zeros((rates, 2)))
        return Switches.joined(first, [replace(part, rows=part.rows + start) for start, part in parts.items()])

    def never_rising(self) -> Switches:
        """For one rate: each row counts as much as it does anywhere further along, as conformal prediction needs."""
        if (self.after <= self.before).all():
            return self
        before, after = self.before.copy(), self.after.copy()
        worst: dict[int, float] = {}
        for i in np.argsort(-self.at, kind="stable").tolist():
            after[0, 0, i] = worst.get(self.rows[i], after[0, 0, i])
            before[0, 0, i] = worst[self.rows[i]] = max(before[0, 0, i], after[0, 0, i])
        last = self.first + (self.after - self.before).sum(-1)
        return replace(self, first=last - (after - before).sum(-1), before=before, after=after)

    def curve(self) -> Curve:
        changes = self.after - self.before
        order = np.flatnonzero(changes.any((0, 1)))
        order = order[_rising_order(self.at[order])]
        at = self.at[order]
        counts = np.concatenate([self.first[..., None], changes.take(order, -1)], -1).cumsum(-1)
        is_last = np.diff(at, append=np.inf) > _SAME * at
        return Curve(at[is_last], counts.compress(np.append(True, is_last), -1))


class Curve(NamedTuple):
    """A step function. Step 0 is the start of the line, and step i begins just after `at[i - 1]`."""

    at: Floats  # (steps - 1,), rising
    counts: Floats  # (rates, 2, steps)

    def inside(self, step: int, end: float, telling_price: float) -> list[float]:
        """Two places on this step: as near its start as is safe from ties, and its middle."""
        start = float(self.at[step - 1]) if step else 0.0
        last_stop = min(end, 4 * start or telling_price)  # the last step may have no end
        stop = float(self.at[step]) if step < len(self.at) else last_stop
        half = (stop - start) / 2
        step_in = min(_STEP_IN * (start or half), half) if step else 0.0  # no row switches at the line's start
        return [start + step_in, start + half]
