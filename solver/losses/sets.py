"""Losses on label sets that are no plain sum over the labels."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.losses.base import LOSSES, ExpectedLoss
from decispec.solver.losses.expected_f import ExpectedF, IndependentF, SampledF
from decispec.solver.losses.parts import Mode
from decispec.solver.objectives import Costs, Listed, Objective, binary
from decispec.solver.outputs.subset import SubsetSpace
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief, Draws, log
from decispec.spec.losses import FBeta


@LOSSES.register("f_beta", on=SubsetSpace)
class FMeasure(ExpectedLoss):
    """1 - F."""

    declared: FBeta
    space: SubsetSpace

    def objective(self, belief: Belief, inputs: Inputs) -> ExpectedF:
        if isinstance(belief, Draws):
            return SampledF(self.declared, belief, self.space.sizes)
        return IndependentF(self.declared, belief.probabilities(), self.space.sizes)


@LOSSES.register("zero_one", on=SubsetSpace)
class SetMode(Mode):
    """Samples have a mode of their own."""

    def objective(self, belief: Belief, inputs: Inputs) -> Objective:
        return DrawnSets(belief.values) if isinstance(belief, Draws) else super().objective(belief, inputs)


class DrawnSets(Listed):
    """The joint mode of samples: the most frequent draw that is feasible."""

    def __init__(self, draws: Floats) -> None:
        self._draws = draws.astype(np.int8)
        rows, count, labels = draws.shape
        self.shape = labels, 2
        # A draw's key is the bytes of its row's number, and then its labels as bits. Equal keys are counted.
        owner = np.repeat(np.arange(rows, dtype=np.int64), count).view(np.uint8).reshape(-1, 8)
        keys = np.hstack([owner, np.packbits(self._draws.reshape(-1, labels), axis=1)])
        _, firsts, times = np.unique(keys.view(f"V{keys.shape[1]}"), return_index=True, return_counts=True)
        self.chances = np.zeros((rows, count))
        self.chances.flat[firsts] = times / count

    def fallback(self) -> Costs:
        shares = self._draws.mean(1)
        return Costs.of(binary(shares, 1 - shares))

    def at(self, rows: Ints, entries: Ints) -> Ints:
        return self._draws[rows, entries].astype(np.int32)

    def total(self, picks: Ints) -> Floats:
        return -log((self._draws == picks[:, None]).all(2).mean(1))
