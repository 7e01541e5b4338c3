"""From a belief and a loss to an objective over the parts of a structure."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.losses.hierarchy import ExpectedHF, Lineages, Nodes, Ratio
from decispec.solver.losses.sets import DrawnSets, ExpectedF
from decispec.solver.objectives import Costs, Objective, binary
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.chain import Chain
from decispec.spec import losses, outputs
from decispec.spec.fields import for_each
from decispec.spec.fit import Supply
from decispec.spec.model import Spec


class PartCosts:
    def __init__(self, spec: Spec, nodes: Nodes | None) -> None:
        self.spec, self.nodes = spec, nodes

    @cached_property
    def chain(self) -> Chain:
        return Chain.of(self.spec)

    @cached_property
    def _matrix(self) -> Floats:
        return np.array(self.spec.cells, float)

    @cached_property
    def _ratio(self) -> Ratio:
        assert self.nodes is not None and self.spec.loss is not None
        return self.nodes.ratio(self.spec.loss)

    def objective(self, belief: Belief) -> Objective:
        loss = self.spec.loss
        if loss is None:
            return self._of_parts(0.0, -belief.values if self.spec.scores.kind == "utilities" else belief.values)
        if isinstance(loss, losses.ZeroOne):
            return self._mode(belief)
        if isinstance(loss, losses.FBeta):
            return ExpectedF(loss, belief)
        if self.nodes is not None:
            if isinstance(loss, losses.HFBeta):
                return ExpectedHF(self.nodes, self._ratio, belief.weights())
            mass = np.minimum(self.nodes.masses(belief.probabilities()), 1)
            return self._of_parts(mass, 1 - mass)
        q = self.chain.marginals(belief.values) if belief.supply is Supply.CHAIN else belief.probabilities()
        if isinstance(loss, losses.Matrix):
            # Not BLAS, whose rounding depends on where a row falls in the batch.
            return Costs.of(np.einsum("rty,ay->rta", q, self._matrix))
        if belief.supply in (Supply.DISTRIBUTION, Supply.CHAIN):
            return Costs.of(1 - q)
        assert isinstance(loss, losses.Hamming)
        if self.spec.form == "matching":
            return self._of_parts(q, belief.negated().probabilities())
        missed, added = (for_each(cost, self.spec.output.labels) for cost in (loss.false_negative, loss.false_positive))
        return self._of_parts(q * missed, belief.negated().probabilities() * added)

    def _mode(self, belief: Belief) -> Objective:
        if self.nodes is not None:
            return Lineages(self.nodes, belief.probabilities())
        if belief.supply is Supply.DRAWS:
            return DrawnSets(belief.values)
        if belief.supply is Supply.CHAIN:
            table = self.chain.costs(belief.values)
            return Costs(table, self.chain.log_normaliser(table), self.chain.pairs, is_surprisal=True)
        if belief.supply is Supply.DISTRIBUTION:
            return Costs.of(-belief.logs(), is_surprisal=True)
        return self._of_parts(-belief.negated().logs(), -belief.logs(), is_surprisal=True)

    def _of_parts(self, absent: Floats | float, present: Floats, is_surprisal: bool = False) -> Costs:
        """Costs for each part, when it is left out and when it is taken."""
        output = self.spec.output
        if self.spec.form in ("subset", "node_set"):
            return Costs.of(binary(absent, present), is_surprisal)
        if not isinstance(output, outputs.Matching):
            return Costs.of(present)
        # A left item is a slot. Its options are the columns, and last of all none.
        rows, left, right = present.shape
        table = np.zeros((rows, left, right + 1))
        table[..., :right] = present
        if isinstance(absent, np.ndarray):  # running sums from both ends: subtracting would meet inf - inf
            table[..., 1:] += absent.cumsum(-1)
            table[..., : max(right - 1, 0)] += absent[..., :0:-1].cumsum(-1)[..., ::-1]
        left_out = abs(right - left)
        if output.cover == "none":  # one more row left out is one more column too
            table[..., right] += 2 * output.unmatched
            left_out = right - left
        return Costs(table, np.full(rows, output.unmatched * left_out), is_surprisal=is_surprisal)
