"""Losses that are a sum over the parts of a structure, and the most probable structure."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.losses.base import LOSSES, NO_LOSS, ExpectedLoss, OwnValues, ZeroOneVariance
from decispec.solver.losses.tables import CostTable
from decispec.solver.objectives import Costs, Objective
from decispec.solver.outputs import Space
from decispec.solver.outputs.hierarchy.multilabel import MultilabelSpace
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.solver.outputs.subset import LabelSetSpace
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief, Distribution, Emissions, Marginals
from decispec.spec.fields import PerLabel, for_each
from decispec.spec.kinds import UnknownKindError
from decispec.spec.losses import Hamming


@LOSSES.register(NO_LOSS, on=Space)
class PartValues(OwnValues):
    """The sum of the utilities or costs of the parts that are taken."""

    def objective(self, belief: Belief, inputs: Inputs) -> Costs:
        return self.space.costs_of_parts(belief.values)


@LOSSES.register("hamming", on=Space)
class WrongParts(ExpectedLoss):
    """A part that is taken costs the chance that it is false, and one that is left out the chance that it is true."""

    typical_error = 1.0

    def objective(self, belief: Belief, inputs: Inputs) -> Costs:
        true, false = self.space.part_chances(belief)
        return self.space.costs_of_parts(taken=false, left_out=true)


@LOSSES.register("hamming", on=LabelSetSpace)
@LOSSES.register("hamming", on=MultilabelSpace)
class WrongLabels(ExpectedLoss):
    """The same, with two costs for each label."""

    declared: Hamming

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.false_positive = self._by_slot(self.declared.false_positive)
        self.false_negative = self._by_slot(self.declared.false_negative)
        self.typical_error = float(max(self.false_positive.max(), self.false_negative.max()))

    def _by_slot(self, costs: PerLabel[float]) -> Floats:
        """A hierarchy's root has none: it is always true, and always taken."""
        labels, found = self.spec.output.costed_labels, np.zeros(self.space.label_count)
        found[[self.space.index[label] for label in labels]] = for_each(costs, labels)
        return found

    def objective(self, belief: Belief, inputs: Inputs) -> Costs:
        true, false = belief.chances()
        return self.space.costs_of_parts(taken=false * self.false_positive, left_out=true * self.false_negative)

    def stakes(self, inputs: Inputs) -> Floats:
        return np.maximum(self.false_positive, self.false_negative)


@LOSSES.register("matrix", on=SequenceSpace)
class PositionMatrix(ExpectedLoss):
    """The user's table, at each position."""

    @cached_property
    def table(self) -> CostTable:
        return CostTable(self.spec)

    def objective(self, belief: Belief, inputs: Inputs) -> Costs:
        # Not BLAS, whose rounding depends on where a row falls in the batch.
        return Costs.of(np.einsum("rty,ay->rta", belief.probabilities(), self.table.numbers))

    def stakes(self, inputs: Inputs) -> Floats:
        return self.table.stakes(inputs)

    def variances(self, belief: Belief, inputs: Inputs, picks: Ints, expected: Floats) -> Floats:
        return self.table.variances(belief.probabilities(), inputs, picks)


@LOSSES.register("zero_one", on=Space)
class Mode(ZeroOneVariance):
    """The most probable output has the least -log P, which is a sum over parts that are independent, or a CRF's."""

    is_mode = True

    def objective(self, belief: Belief, inputs: Inputs) -> Objective:
        match belief:
            case Emissions(values, chain):
                costs = chain.surprisals(values)
            case Distribution():
                costs = self.space.costs_of_parts(-belief.logs())
            case Marginals():
                costs = self.space.costs_of_parts(taken=-belief.logs(), left_out=-belief.negated().logs())
            case _:
                raise UnknownKindError(
                    f"the most probable {self.spec.form} cannot be told from {self.spec.scores.kind}"
                )
        return replace(costs, is_surprisal=True)

    def reported(self, total: Floats) -> Floats:
        return -np.expm1(-np.maximum(total, 0))
