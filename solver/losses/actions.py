"""Losses where a decision is one action. The Bayes action has the least risk."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Floats, Ints
from decispec.solver.kernels.records import TIE
from decispec.solver.losses.base import LOSSES, NO_LOSS, ExpectedLoss, FastPath, OwnValues, ZeroOneVariance
from decispec.solver.losses.small import SMALL, ArraysAsTheyCome, SmallTable
from decispec.solver.losses.tables import CostTable
from decispec.solver.losses.wide import WideTable
from decispec.solver.objectives import Risks, Ties
from decispec.solver.outputs.choice import ChoiceSpace
from decispec.solver.outputs.single import SingleSpace
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief, Distribution, Order
from decispec.spec.arithmetic import evaluate


class ActionLoss(ExpectedLoss):
    """A loss with a risk for each action."""

    @cached_property
    def ties(self) -> Ties:
        """Risks are sums, and are rounded. Values and orders are compared as they were given."""
        return Ties(self.spec.ties == "last", TIE if self.spec.supply.has_probabilities else 0.0)

    @abstractmethod
    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        """(rows, actions), in an array of its own. For a choice this needs numpy only."""

    def by_kernel(self, belief: Belief, inputs: Inputs) -> Answer | None:
        """The same as picking the least of `risks`, if there is a kernel for that."""
        return None

    @property
    def table_for_prices(self) -> SmallTable | None:
        """For a choice whose kernel can add a policy's prices."""
        return None

    def objective(self, belief: Belief, inputs: Inputs) -> Risks:
        return Risks(partial(self.risks, belief, inputs), partial(self.by_kernel, belief, inputs), self.ties)

    @property
    def formulas(self) -> list[str]:
        """The costs that depend on a row's inputs."""
        return []

    def table_at(self, inputs: Mapping[str, float]) -> Floats:
        """(actions, labels): the cost of each action when each label is certain."""
        return self.risks(Distribution(np.eye(len(self.spec.output.labels))), {}).T

    def best_when_certain(self, inputs: Mapping[str, float]) -> Ints:
        """(labels,): the first of the cheapest actions under each."""
        return np.asarray(self.table_at(inputs).argmin(0))


@LOSSES.register(NO_LOSS, on=SingleSpace)
class ActionValues(OwnValues, ActionLoss):
    """Each action's own utility or cost."""

    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        return belief.values.copy()


@LOSSES.register("zero_one", on=SingleSpace)
class WrongLabel(ZeroOneVariance, ActionLoss):
    """The actions are labels, though maybe not all of them, or in another order."""

    @cached_property
    def _label_of_action(self) -> Ints | slice:
        labels, actions = self.spec.output.labels, self.spec.actions
        place = {label: i for i, label in enumerate(labels)}
        return slice(None) if actions == labels else np.array([place[action] for action in actions])

    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        merits = belief.merits()[:, self._label_of_action]
        return -merits if isinstance(belief, Order) else 1 - merits

    def best_when_certain(self, inputs: Mapping[str, float]) -> Ints:
        best = np.zeros(len(self.spec.output.labels), int)
        best[self._label_of_action] = np.arange(len(self.spec.actions))
        return best

    @cached_property
    def _small(self) -> SmallTable | None:
        labels = np.arange(len(self.spec.output.labels))
        if len(labels) * len(self.spec.actions) > SMALL or not self.spec.supply.has_probabilities:
            return None
        return SmallTable(self.spec, 1.0 * (labels[self._label_of_action, None] != labels), {})

    def by_kernel(self, belief: Belief, inputs: Inputs) -> Answer | None:
        if isinstance(belief, Order):
            return None
        if self._small:
            picks, risks = self._small.decide(belief, inputs)
        else:
            from decispec.solver.kernels.choice import decide_likeliest

            labels = np.arange(len(self.spec.output.labels))[self._label_of_action]
            picks, risks = decide_likeliest(*belief.weights_or_logits(), labels, self.ties.last)
        return Answer.optimal(picks[:, None], risks, Method.BAYES)

    def fast_path(self) -> FastPath | None:
        return ArraysAsTheyCome(self.spec, self._small) if self._small else None


@LOSSES.register("matrix", on=SingleSpace)
class ActionMatrix(ActionLoss):
    """The product of the probabilities and the user's table."""

    @cached_property
    def table(self) -> CostTable:
        return CostTable(self.spec)

    @property
    def formulas(self) -> list[str]:
        return list(self.table.formulas.values())

    @property
    def is_small(self) -> bool:
        return self.table.numbers.size <= SMALL

    def table_at(self, inputs: Mapping[str, float]) -> Floats:
        return self.table.at(inputs)

    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        q, matrix = belief.probabilities(), self.table.numbers
        # BLAS rounds a row differently from one batch to the next, so it is kept for where it is needed.
        risks: Floats = np.einsum("ry,ay->ra", q, matrix) if self.is_small else q @ matrix.T
        for (action, label), formula in self.table.formulas.items():
            risks[:, action] += evaluate(formula, inputs) * q[:, label]
        return risks

    @cached_property
    def _small(self) -> SmallTable | None:
        return SmallTable(self.spec, self.table.numbers, self.table.formulas) if self.is_small else None

    @cached_property
    def _wide(self) -> WideTable:
        return WideTable(self.table.numbers, self.ties.last)

    def by_kernel(self, belief: Belief, inputs: Inputs) -> Answer | None:
        if self._small:
            picks, risks = self._small.decide(belief, inputs)
        elif self.table.formulas:
            return None
        else:
            picks, risks = self._wide.decide(belief)
        return Answer.optimal(picks[:, None], risks, Method.BAYES)

    def stakes(self, inputs: Inputs) -> Floats:
        return self.table.stakes(inputs)

    def variances(self, belief: Belief, inputs: Inputs, picks: Ints, expected: Floats) -> Floats:
        return self.table.variances(belief.probabilities(), inputs, picks)


@LOSSES.register("matrix", "absolute", "quadratic", on=ChoiceSpace)
class ChoiceMatrix(ActionMatrix):
    """A small table has a fast path, for serving one row at a time."""

    @property
    def table_for_prices(self) -> SmallTable | None:
        return self._small

    def fast_path(self) -> FastPath | None:
        return ArraysAsTheyCome(self.spec, self._small) if self._small else None
