"""What a loss answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.answer import Answer
from decispec.solver.arrays import Array, Floats, Ints
from decispec.solver.objectives import Objective
from decispec.solver.outputs import Space
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief, belief_of
from decispec.spec.kinds import Registry

NO_LOSS = "none"  # where utilities or costs value the outputs themselves


class Decided(NamedTuple):
    """Each row's action and its risk, and the inputs that were read."""

    picks: Ints
    risks: Floats
    inputs: Inputs


# From an array of scores, the inputs as they were passed, and a number of threads. None if a row needs a closer look.
FastPath = Callable[[Array, Any, int], Decided | None]


class ExpectedLoss(ABC):
    """One kind of loss on one class of space.

    Under a belief that is certain of the truth, the expected loss is the realised one.
    """

    is_mode = False  # whether what is minimised is -log P(output)
    typical_error = 0.25  # what one mistake costs; this suits the losses that end at 1

    def __init__(self, space: Space) -> None:
        self.space, self.spec = space, space.spec
        if self.spec.loss is not None:
            self.declared = self.spec.loss

    @property
    def method(self) -> str:
        """Words for how a row is decided, to follow "found by"."""
        return self.space.method

    @abstractmethod
    def objective(self, belief: Belief, inputs: Inputs) -> Objective: ...

    def objective_given(self, happened: Floats, truth: Ints, inputs: Inputs) -> Objective:
        """Of one who knows the truth. `happened` is its `indicator`, in which a part may have been changed."""
        return self.objective(belief_of(self.spec.traits.supplies[0], happened), inputs)

    def detailed(self, answer: Answer, objective: Objective) -> Answer:
        """With whatever a result would otherwise have to work out a second time."""
        return answer

    def reported(self, total: Floats) -> Floats:
        """From what was minimised to what users read."""
        return total

    def fast_path(self) -> FastPath | None:
        """A kernel that screens and decides untransformed scores in one pass, if there is one."""
        return None

    def stakes(self, inputs: Inputs) -> Floats:
        """How much can hang on each part, against the others. It broadcasts to the probabilities."""
        return np.ones(1)

    def variances(self, belief: Belief, inputs: Inputs, picks: Ints, expected: Floats) -> Floats:
        """Of each decision's loss, if the belief is right. Rare errors that each cost c give about c times the mean."""
        return np.abs(expected) * self.typical_error / 2


class ZeroOneVariance(ExpectedLoss):
    """A loss that is 0 or 1."""

    def variances(self, belief: Belief, inputs: Inputs, picks: Ints, expected: Floats) -> Floats:
        return expected * (1 - expected)


class OwnValues(ExpectedLoss):
    """The scores are the costs, or the utilities."""

    def reported(self, total: Floats) -> Floats:
        return 0.0 - total if self.spec.scores.kind == "utilities" else total


LOSSES: Registry[type[ExpectedLoss]] = Registry("loss")
