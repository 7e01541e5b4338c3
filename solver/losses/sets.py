"""Losses on label sets that are no plain sum over the labels."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.objectives import BySize, Costs, Listed, binary
from decispec.solver.scores.belief import Belief, log
from decispec.spec.fit import Supply
from decispec.spec.losses import FBeta


class ExpectedF(BySize):
    """1 - F. In a set of size k, label i is worth E[(1 + b^2) y_i / (k + b^2 |Y|)]."""

    def __init__(self, loss: FBeta, belief: Belief) -> None:
        self._weight = loss.beta**2
        self._draws = belief.values if belief.supply is Supply.DRAWS else None
        self._marginals = belief.probabilities()
        self.shape = self._marginals.shape[1], 2
        nothing = (1 - self._marginals).prod(1) if self._draws is None else (self._draws.sum(2) == 0).mean(1)
        self._empty = loss.empty * nothing

    def __len__(self) -> int:
        return len(self._marginals)

    def bounds(self, rows: Ints) -> Floats:
        from decispec.solver.kernels import f_measure

        if self._draws is None:
            best = f_measure.best_independent(self._marginals[rows], self._weight)
        else:
            best = f_measure.best_sampled(self._draws[rows], self._weight)
        best[:, 0] = self._empty[rows]
        return 1 - best

    def at(self, rows: Ints, sizes: Ints) -> Costs:
        from decispec.solver.kernels import f_measure

        sizes = sizes.astype(np.int64)
        if self._draws is None:
            worth = f_measure.worth_independent(self._marginals[rows], self._weight, sizes)
        else:
            worth = f_measure.worth_sampled(self._draws[rows], self._weight, sizes)
        return Costs(binary(0, -worth), np.where(sizes == 0, 1 - self._empty[rows], 1.0), sizes=sizes)


class DrawnSets(Listed):
    """The joint mode of samples: the most frequent draw that is feasible."""

    def __init__(self, draws: Floats) -> None:
        self._draws = draws.astype(np.int8)
        rows, count, labels = draws.shape
        self.shape = labels, 2
        owner = np.repeat(np.arange(rows, dtype=np.int64), count).view(np.uint8).reshape(-1, 8)
        keys = np.hstack([owner, np.packbits(self._draws.reshape(-1, labels), axis=1)])
        _, firsts, times = np.unique(keys.view(f"V{keys.shape[1]}"), return_index=True, return_counts=True)
        self.chances = np.zeros((rows, count))
        self.chances.flat[firsts] = times / count
        self.fallback = Costs.of(binary(draws.mean(1), 1 - draws.mean(1)))

    def at(self, rows: Ints, entries: Ints) -> Ints:
        return self._draws[rows, entries].astype(np.int32)

    def total(self, picks: Ints) -> Floats:
        return -log((self._draws == picks[:, None]).all(2).mean(1))
