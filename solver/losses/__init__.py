"""From a belief and a loss to an objective: one module for each family. Importing one registers its losses."""

from decispec.solver.losses import actions, hierarchy, parts, sets, spans
from decispec.solver.losses.base import LOSSES, NO_LOSS, ExpectedLoss
from decispec.solver.outputs import Space
from decispec.spec import losses

__all__ = ["LOSSES", "ExpectedLoss", "actions", "expected_loss_of", "hierarchy", "parts", "sets", "spans"]

LOSSES.require(losses.LOSSES.kinds)


def expected_loss_of(space: Space) -> ExpectedLoss:
    loss = space.spec.loss
    return LOSSES.find(loss.kind if loss else NO_LOSS, type(space))(space)
