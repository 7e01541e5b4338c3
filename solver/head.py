"""A spec made ready to decide blocks of scores."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np

from decispec.solver.answer import Answer, Control, Method
from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.losses.actions import Bayes
from decispec.solver.losses.hierarchy import Nodes
from decispec.solver.losses.parts import PartCosts
from decispec.solver.objectives import Costs, Objective
from decispec.solver.outputs import space_of
from decispec.solver.outputs.sets import NodeSetSpace
from decispec.solver.scores.belief import Belief, believe
from decispec.solver.scores.blocks import Block
from decispec.solver.scores.screening import Screen
from decispec.solver.search.minimise import Request, Search
from decispec.solver.search.ranking import best_k
from decispec.spec.fit import Supply, supply
from decispec.spec.model import Spec
from decispec.spec.outputs import Hierarchy

# "plain" decides choices with numpy alone, which spares a check the time to load numba.
Engine = Literal["auto", "cpsat", "plain"]


class Program:
    """It holds nothing that a call changes, so threads may share it."""

    def __init__(self, spec: Spec, engine: Engine = "auto") -> None:
        self.spec, self.engine = spec, engine
        self.supply = supply(spec)
        self.space = space_of(spec)
        self.screen = Screen(spec)
        self.search = Search(self.space, use_kernels=engine != "cpsat")
        self.has_loss = self.supply not in (Supply.VALUES, Supply.ORDER)
        self.is_mode = not spec.is_single and spec.loss is not None and spec.loss.kind == "zero_one"

    @cached_property
    def nodes(self) -> Nodes | None:
        if isinstance(self.space, NodeSetSpace):
            return self.space.nodes
        return Nodes(self.spec.output.taxonomy) if isinstance(self.spec.output, Hierarchy) else None

    @cached_property
    def bayes(self) -> Bayes:
        return Bayes(self.spec, self.nodes)

    @cached_property
    def parts(self) -> PartCosts:
        return PartCosts(self.spec, self.nodes)

    def shape(self, block: Block) -> Shape:
        return self.space.shape_of(block.values.shape)

    def probabilities(self, block: Block) -> Floats:
        """Of each label, or of each part."""
        if self.supply is Supply.CHAIN:
            return self.parts.chain.marginals(block.values)
        return believe(self.spec, block.values).probabilities()

    def objective(self, block: Block, belief: Belief | None = None) -> Objective:
        """Under the block's own scores, unless another belief is given."""
        belief = belief or believe(self.spec, block.values)
        if self.spec.is_single:
            return Costs.of(self.bayes.risks(belief, block.inputs)[:, None])
        return self.parts.objective(belief)

    def solve(self, block: Block, control: Control, k: int = 1) -> list[Answer]:
        """The k best answers for rows that passed the screen."""
        request = Request.all(len(block.rows), control)
        if not self.spec.is_single:
            objective = self.objective(block)
            return [self.search.minimise(objective, request)] if k == 1 else best_k(self.search, objective, request, k)
        belief = believe(self.spec, block.values)
        if k == 1 and self.engine == "auto":
            return [self.bayes.decide(belief, block.inputs)]
        risks = self.bayes.risks(belief, block.inputs)
        if self.engine != "cpsat" or self.spec.batch:
            return self.bayes.ranked(risks, k)
        found = self.search.minimise(Costs.of(risks[:, None]), request)
        # CP-SAT knows nothing of the rule for ties, which is applied to the actions as good as its own.
        best = self.bayes.pick(
            np.where(risks <= found.total[:, None] + 1e-9 * np.abs(found.total[:, None]), risks, np.inf)
        )
        ranks = [best, *self.bayes.ranked(risks, k)[1:]]
        best.put(~found.decided, found.take(~found.decided))
        ranks[0].method[:] = Method.CPSAT
        return ranks

    def loss(self, total: Floats) -> Floats:
        """From what was minimised to what users read: an expected loss, or a utility or cost."""
        if self.is_mode:
            return -np.expm1(-np.maximum(total, 0))
        return 0.0 - total if self.spec.scores.kind == "utilities" else total

    def expected(self, objective: Objective, picks: Ints) -> Floats:
        return self.loss(objective.total(picks))
