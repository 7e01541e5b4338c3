"""A loss matrix as numbers, beside the cells that are arithmetic on each row's inputs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.rows import Inputs
from decispec.spec.arithmetic import evaluate
from decispec.spec.model import Spec


class CostTable:
    """`numbers` is (actions, labels), with 0 in the cells that are formulas."""

    def __init__(self, spec: Spec) -> None:
        cells = spec.cells
        self.formulas: dict[tuple[int, int], str] = {}
        if spec.input_ranges:
            for action, row in enumerate(cells):
                self.formulas |= {(action, label): cell for label, cell in enumerate(row) if isinstance(cell, str)}
            cells = [[0.0 if isinstance(cell, str) else cell for cell in row] for row in cells]
        self.numbers: Floats = np.array(cells, float)

    def at(self, inputs: Mapping[str, float]) -> Floats:
        """The whole table, for one row's inputs."""
        table = self.numbers.copy()
        for cell, formula in self.formulas.items():
            table[cell] = evaluate(formula, inputs)
        return table

    @cached_property
    def _fixed_stakes(self) -> Floats:
        stakes: Floats = np.abs(self.numbers - np.median(self.numbers)).max(0)
        return stakes

    def stakes(self, inputs: Inputs) -> Floats:
        """(labels,), or with formulas (rows, labels): how far from a usual cost each label can take the loss."""
        stakes = self._fixed_stakes
        for (_, label), formula in self.formulas.items():
            sizes = np.abs(np.asarray(evaluate(formula, inputs)))[..., None]
            stakes = np.maximum(stakes, sizes * (np.arange(self.numbers.shape[1]) == label))
        return stakes

    def variances(self, probabilities: Floats, inputs: Inputs, picks: Ints) -> Floats:
        """Of each row's loss, with its slots taken as independent."""
        q = probabilities.reshape(*picks.shape, -1)  # (rows, slots, labels), as are the costs
        costs = self.numbers[picks]
        for (action, label), formula in self.formulas.items():
            values = np.broadcast_to(evaluate(formula, inputs), len(picks))[:, None]
            costs[..., label] = np.where(picks == action, values, costs[..., label])
        deviations = costs - (q * costs).sum(2, keepdims=True)
        variances: Floats = (q * deviations**2).sum((1, 2))
        return variances
