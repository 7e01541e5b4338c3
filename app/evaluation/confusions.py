"""Adding up what was decided against what was true."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

from decispec.evaluation.metrics import Labelled
from decispec.solver.arrays import Floats, Ints
from decispec.solver.outputs.base import Confusion

_Names = tuple[tuple[str, ...], tuple[str, ...]]  # of what was decided, and of what was true


def _summed(cells: Ints, weights: Floats) -> tuple[Ints, Floats]:
    distinct, places = np.unique(cells, return_inverse=True)
    return distinct, np.asarray(np.bincount(places, weights), float)


class Confusions:
    """Cells stay numbers until all the blocks are in, since naming them is slow where the labels are many."""

    def __init__(self, slices: int) -> None:
        self._slices = slices
        self._sums: defaultdict[_Names, list[tuple[Ints, Floats]]] = defaultdict(list)

    def add(self, confusion: Confusion, labelled: Labelled) -> None:
        names = tuple(confusion.decided_names), tuple(confusion.true_names)
        (height, width), size = map(len, names), len(labelled.truth)
        pairs = (confusion.decided.astype(np.int64) * width + confusion.true).ravel()
        rows = np.arange(size).repeat(len(pairs) // size) if confusion.rows is None else confusion.rows
        vars(self).pop("by_name", None)
        self._sums[names].append(_summed(labelled.slices[rows] * height * width + pairs, labelled.weights[rows]))

    @cached_property
    def by_name(self) -> list[Counter[tuple[str, str]]]:
        """For each slice: the weights, by what was decided and what was true."""
        named: list[Counter[tuple[str, str]]] = [Counter() for _ in range(self._slices)]
        for (decided, true), parts in self._sums.items():
            cells, sums = _summed(*map(np.concatenate, zip(*parts, strict=True)))
            places = np.unravel_index(cells, (self._slices, len(decided), len(true)))
            for at, down, across, weight in zip(*(each.tolist() for each in (*places, sums)), strict=True):
                named[at][decided[down], true[across]] += weight
        return named
