"""Side constraints as inequalities on the cells of one shape. A cell is one option of one slot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.outputs.base import Ceiling


class CellCeilings:
    """`weights @ taken <= bounds`, in whole numbers. Every feasible output obeys them, and others may too."""

    def __init__(self, ceilings: Sequence[Ceiling], shape: Shape) -> None:
        self._slots, self._options = shape
        count, sizes = len(ceilings), [len(each.cells) for each in ceilings]
        cells = np.concatenate([each.cells for each in ceilings])
        weights = np.concatenate([each.weights for each in ceilings])
        self._matrix = csr_array((weights, cells, np.cumsum([0, *sizes])), (count, self._slots * self._options))
        self._matrix.sort_indices()
        self._transposed = self._matrix.T.astype(float)
        self._cells, self._weights = self._matrix.indices, self._matrix.data
        self._owners = np.repeat(np.arange(count), sizes)
        self._firsts = np.arange(self._slots) * self._options

        # A group is the terms that one ceiling has in one slot.
        keys = self._owners * self._slots + self._cells // self._options
        keys, self._starts, self._groups = np.unique(keys, return_index=True, return_inverse=True)
        self._group_owners, self._group_slots = np.divmod(keys, self._slots)

        self.heaviest = np.ones(count, np.int64)  # of each ceiling's weights
        np.maximum.at(self.heaviest, self._owners, np.abs(self._weights))
        extreme = self._slots * self.heaviest  # beyond it, a bound says always or never
        self._bounds = np.clip([each.bound for each in ceilings], -extreme - 1, extreme)
        # Options that weigh the same in every ceiling are of one kind. Those in no ceiling are of kind 0.
        self.kinds = self.charges(np.random.default_rng(0).random(count))

    def __len__(self) -> int:
        return len(self._bounds)

    def highest_prices(self, reach: float) -> Floats:
        """Up to these, no cell pays more than `reach`. If `reach * slots` is at most 2^50, int64 holds every sum."""
        sharing = max(np.bincount(self._cells).max(initial=1), len(self) / 1024)
        return np.floor(reach / sharing / self.heaviest)

    def charges(self, prices: Floats) -> Floats:
        """(slots, options): what each cell pays at these prices."""
        charged: Floats = self._transposed @ prices
        return charged.reshape(self._slots, self._options)

    def excess(self, picks: Ints) -> Ints:
        """By how much an output, (slots,), is over each ceiling."""
        taken = np.zeros(self._slots * self._options, np.int64)
        taken[self._firsts + picks] = 1
        excess: Ints = self._matrix @ taken - self._bounds
        return excess

    def narrowed(self, allowed: Mask) -> Mask | None:
        """Without the cells that break a ceiling whatever the other slots pick. None if no output is left."""
        allowed = allowed.copy()
        while (counts := allowed.sum(1)).all():
            is_open = allowed.ravel()[self._cells]
            least = np.minimum.reduceat(np.where(is_open, self._weights, self.heaviest[self._owners]), self._starts)
            can_avoid = np.add.reduceat(is_open, self._starts, dtype=int) < counts[self._group_slots]
            least = np.where(can_avoid, np.minimum(least, 0), least)
            slack = self._bounds.copy()
            np.subtract.at(slack, self._group_owners, least)
            if (slack < 0).any():
                break
            is_barred = is_open & (self._weights - least[self._groups] > slack[self._owners])
            if not is_barred.any():
                return allowed
            allowed.flat[self._cells[is_barred]] = False
        return None
