"""The kernels for dependency trees, given labelled arcs, and which limit under a head one of them should hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.constraints.checking import tally
from decispec.solver.constraints.limits import Limit
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import Kernel

_MOST_STEPS = 10**8  # of the kernel that counts a word's children, on one row: about a tenth of a second


class Valence(NamedTuple):
    """At most so many arcs with these labels hang from one word."""

    labels: list[int]
    most: int


@dataclass(frozen=True)
class TreeKernels:
    """Option `head * labels + label` of a word."""

    labels: int
    one_root: bool
    projective: bool
    per_head: Sequence[Limit]

    def plain(self, costs: Costs) -> tuple[Ints, Ints]:
        """Under no limit."""
        from decispec.solver.kernels.trees import arborescences, projective_trees

        kernel = projective_trees if self.projective else arborescences
        if self.labels == 1:
            return kernel(costs.table, self.one_root)
        arcs = self._arcs(costs)
        heads, verdicts = kernel(arcs.min(3), self.one_root)
        return self._picks(heads, _by_label(arcs, heads)), verdicts

    def valences(self, words: int) -> list[Valence]:
        """The limits that a kernel could hold, one at a time."""
        limits = self.per_head if self.projective else ()
        valences = [Valence(list(each.terms), min(each.high, words)) for each in limits if each.high is not None]
        return [each for each in valences if words**3 * (each.most + 1) ** 2 <= _MOST_STEPS]

    def counting(self, costs: Costs) -> tuple[Ints, Ints]:
        """Each row under the one limit that its plain tree breaks most."""
        picks, verdicts = self.plain(costs)
        valences = self.valences(costs.shape[0])
        excess = np.array([self._excess(each, picks) for each in valences])
        worst = np.where(excess.any(0), excess.argmax(0), -1)
        for i, valence in enumerate(valences):
            rows = np.flatnonzero(worst == i)  # even with none the kernel is called, so that warming up compiles it
            picks[rows], verdicts[rows] = self._holding(valence, costs.take(rows))
        return picks, verdicts

    def for_pricing(self, row: Costs) -> Kernel:
        """Holding a limit slows each of many calls, which pays only if the plain tree breaks it by far."""
        if not (valences := self.valences(row.shape[0])):
            return self.plain
        picks, _ = self.plain(row)
        excess = [int(self._excess(each, picks)[0]) for each in valences]
        worst = valences[excess.index(max(excess))]
        return partial(self._holding, worst) if max(excess) > worst.most else self.plain

    def _excess(self, valence: Valence, picks: Ints) -> Ints:
        """(rows,): the arcs too many, under all the words together."""
        heads, labels = np.divmod(picks, self.labels)
        under_words = tally(heads * np.isin(labels, valence.labels), picks.shape[1] + 1)[:, 1:]
        excess: Ints = np.maximum(under_words - valence.most, 0).sum(1)
        return excess

    def _holding(self, valence: Valence, costs: Costs) -> tuple[Ints, Ints]:
        from decispec.solver.kernels.counted_trees import counted_trees

        arcs = self._arcs(costs)
        is_counted = np.zeros(arcs.shape[2:], bool)  # (heads, labels)
        is_counted[1:, valence.labels] = True  # the root is no word
        cheapest = [arcs.min(3, where=kind, initial=np.inf) for kind in (~is_counted, is_counted)]
        heads, took_counted, verdicts = counted_trees(np.stack(cheapest, 3), valence.most, self.one_root)
        is_of_that_kind = is_counted[heads] == took_counted[:, :, None]
        return self._picks(heads, np.where(is_of_that_kind, _by_label(arcs, heads), np.inf)), verdicts

    def _arcs(self, costs: Costs) -> Floats:
        """(rows, words, heads, labels)"""
        words = costs.shape[0]
        return costs.table.reshape(len(costs), words, words + 1, self.labels)

    def _picks(self, heads: Ints, by_label: Floats) -> Ints:
        picks: Ints = (heads * self.labels + by_label.argmin(2)).astype(np.int32)
        return picks


def _by_label(arcs: Floats, heads: Ints) -> Floats:
    """(rows, words, labels): the costs of the arcs from these heads."""
    return np.take_along_axis(arcs, heads[:, :, None, None], 2)[:, :, 0]
