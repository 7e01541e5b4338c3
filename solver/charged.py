"""An objective on a structure, with a charge added to each option."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.objectives import BySize, BySpan, Costs, Objective, OverParts
from decispec.spec.kinds import UnknownKindError


def charged(objective: Objective, rows: Ints, charges: Floats, scale: Floats | None = None) -> OverParts:
    """Of these rows, which may repeat. `charges` is (rows, slots, options).

    `scale`, (rows,), may multiply each sum to keep its costs small, which changes no decision.
    """
    if isinstance(objective, BySpan):
        return replace(objective.take(rows), charges=charges)
    scale = np.ones(len(rows)) if scale is None else scale
    if isinstance(objective, BySize):
        return _ChargedBySize(objective, rows, charges, scale)
    if not isinstance(objective, Costs) or objective.is_surprisal or objective.pairs is not None:
        raise UnknownKindError("a price cannot be added to this loss")
    return _added(objective.take(rows), charges, scale)


def _added(costs: Costs, charges: Floats, scale: Floats) -> Costs:
    table = (costs.table + charges) * scale[:, None, None]
    return replace(costs, table=table, offset=costs.offset * scale, origin=None)


class _ChargedBySize(BySize):
    def __init__(self, inner: BySize, rows: Ints, charges: Floats, scale: Floats) -> None:
        self.shape, self.least, self.most = inner.shape, inner.least, inner.most
        self._inner, self._rows, self._charges, self._scale = inner, rows, charges, scale

    def __len__(self) -> int:
        return len(self._rows)

    def bounds(self, rows: Ints) -> Floats:
        absent, present = np.moveaxis(self._charges[rows], -1, 0)
        order = np.argsort(present - absent, 1)
        taken = np.take_along_axis(present, order, 1).cumsum(1)
        left_out = np.take_along_axis(absent, order[:, ::-1], 1).cumsum(1)[:, ::-1]
        least = np.pad(taken, ((0, 0), (1, 0))) + np.pad(left_out, ((0, 0), (0, 1)))
        return np.asarray((self._inner.bounds(self._rows[rows]) + least * (1 - 1e-12)) * self._scale[rows, None])

    def at(self, rows: Ints, sizes: Ints) -> Costs:
        return _added(self._inner.at(self._rows[rows], sizes), self._charges[rows], self._scale[rows])

    def warm_up(self) -> None:
        self._inner.warm_up()
