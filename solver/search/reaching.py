"""Finding feasible outputs that hold wanted labels, far quicker than by a solve of CP-SAT for each."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Ints, Shape
from decispec.solver.objectives import Costs
from decispec.solver.outputs import Space
from decispec.solver.search.minimise import Request, Search

_CELLS_AT_ONCE = 4_000_000
_MOST_CELLS = 100_000_000  # for one known output
_PARTNERS = 3
_ROWS_AT_ONCE = 64


def labels_in(space: Space, picks: Ints, shape: Shape) -> set[int]:
    return set(np.flatnonzero(space.seen(picks, shape).present.any(0)).tolist())


def labels_one_exchange_away(space: Space, known: Ints, shape: Shape, wanted: Collection[int]) -> set[int]:
    """Wanted labels that some feasible output holds, among those that differ from `known` in one or two slots.

    A slot takes the option that brings the label in. Another slot that had this option may take the first one's: a
    member leaves a set, or two rows of a matching trade columns.
    """
    slots, options = np.nonzero(np.isin(space.occurrences(shape), list(wanted)))
    width = shape[0] + space.label_count
    affordable = min(len(slots), _MOST_CELLS // ((_PARTNERS + 1) * width))
    step = max(1, _CELLS_AT_ONCE // width)
    rng, found = np.random.default_rng(0), set[int]()
    for start in range(0, affordable, step):
        slot, option = slots[start : start + step], options[start : start + step]
        for has_partner in (False, *[True] * _PARTNERS):
            rows = np.arange(len(slot))
            picks = np.tile(known, (len(slot), 1))
            if has_partner:
                partner = (rng.random(picks.shape, np.float32) + (picks == option[:, None])).argmax(1)
                picks[rows, partner] = known[slot]
            picks[rows, slot] = option
            is_feasible = space.feasible(picks, shape)
            found |= labels_in(space, picks[is_feasible], shape)
            slot, option = slot[~is_feasible], option[~is_feasible]
    return found


def labels_that_kernels_reach(space: Space, shape: Shape, wanted: Collection[int]) -> set[int]:
    """Each wanted label is forced in, and the kernels complete the output. It stops once they fail on a whole block."""
    slots, options = np.nonzero(np.isin(space.occurrences(shape), list(wanted)))
    affordable = min(len(slots), _MOST_CELLS // (shape[0] * shape[1]))
    search, found = Search(space), set[int]()
    for start in range(0, affordable, _ROWS_AT_ONCE):
        slot, option = slots[start : start + _ROWS_AT_ONCE], options[start : start + _ROWS_AT_ONCE]
        rows, table = np.arange(len(slot)), np.zeros((len(slot), *shape))
        table[rows, slot] = np.inf
        table[rows, slot, option] = 0
        request = replace(Request.all(len(slot), Control()), kernels_only=True)
        answer = search.minimise(Costs.of(table, shape=shape), request)
        if not answer.decided.any():
            break
        found |= labels_in(space, answer.picks[answer.decided], shape)
    return found
