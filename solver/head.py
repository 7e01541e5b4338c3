"""A head: one output with its scores and its loss, made ready to decide blocks of rows."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from decispec.solver.answer import Answer, Control
from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.losses import ExpectedLoss, expected_loss_of
from decispec.solver.losses.actions import ActionLoss
from decispec.solver.losses.base import FastPath
from decispec.solver.objectives import Objective
from decispec.solver.outputs import space_of
from decispec.solver.permits import Permits
from decispec.solver.rows import Block, Inputs, Rows
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.blocks import Blocks
from decispec.solver.scores.screening import Screen
from decispec.solver.scores.transforms import Transforms
from decispec.solver.search.minimise import Engine, Search
from decispec.solver.search.ranking import best_k
from decispec.spec.arithmetic import labels_of
from decispec.spec.errors import DecispecError
from decispec.spec.model import Spec


class Head:
    """Scores give a belief, the loss makes that an objective, and the space has the outputs that minimise it.

    It holds nothing that a call changes, so threads may share it.
    """

    def __init__(self, spec: Spec, engine: Engine = "auto") -> None:
        self.spec = spec
        self.space = space_of(spec)
        self.layout = self.space.layout
        self.transforms = Transforms(self.layout)
        self.screen = Screen(spec, self.transforms)
        self.search = Search(self.space, engine)
        self.has_probabilities = spec.supply.has_probabilities

    @cached_property
    def loss(self) -> ExpectedLoss:
        """Looked up late, since scores can be screened under a spec whose loss is at fault."""
        return expected_loss_of(self.space)

    def require_every_piece(self) -> None:
        """Raises UnknownKindError now, and not at the first row, if nothing answers for the loss or a constraint."""
        _ = self.loss, self.space.restrictions, self.space.recheck

    @property
    def action_loss(self) -> ActionLoss:
        if not isinstance(self.loss, ActionLoss):
            raise DecispecError("only a single decision under a loss has an expected loss for each action")
        return self.loss

    @cached_property
    def _permits(self) -> Permits:
        return Permits(self.space)

    def blocks(self, rows: Rows, mark: bool = False) -> Blocks:
        blocks = Blocks(self.layout, rows, mark)
        if rows.allowed is not None:
            blocks.allowed = self._permits.reader(rows, blocks.size, blocks.kept)
        return blocks

    def shape(self, block: Block) -> Shape:
        return self.space.shape_of(block.values.shape[1:])

    def belief(self, block: Block) -> Belief:
        return self.transforms.belief(block.values)

    def probabilities(self, block: Block) -> Floats:
        """Of each label, or of each part."""
        return self.belief(block).probabilities()

    def scores_for(self, probabilities: Floats) -> Floats:
        """One row of scores as a user would pass it, from the model's probabilities in the shape of a dense row."""
        return self.layout.as_given(np.asarray(self.transforms.scores_for(probabilities)))

    def objective(self, block: Block) -> Objective:
        return self.loss.objective(self.belief(block), block.inputs)

    def risks(self, block: Block) -> Floats:
        """(rows, actions), infinite where the row may not have the action."""
        risks, allowed = self.action_loss.risks(self.belief(block), block.inputs), self.allowed(block)
        return risks if allowed is None else np.where(allowed[:, 0], risks, np.inf)

    def criteria(self, block: Block) -> Floats:
        """(rows, actions): what a row's action is the least of."""
        return self.risks(block)

    def allowed(self, block: Block) -> Mask | None:
        """(rows, slots, options): what neither the caller's mask nor a `forbid` rules out. None if that is all."""
        if not self.spec.bans:
            return block.allowed
        allowed = np.ones((len(block.rows), *self.shape(block)), bool)
        for ban in self.spec.bans:
            is_spared = ~ban.condition.on(block.inputs, block.texts).holds
            for action in ban.actions:
                allowed[:, 0, action] &= is_spared
        return allowed if block.allowed is None else allowed & block.allowed

    def variables(self, block: Block, formulas: Iterable[float | str]) -> Inputs:
        """What these formulas may read: the inputs, and the probabilities if any of them does."""
        if not any(map(labels_of, formulas)):
            return block.inputs
        return {**block.inputs, **self.transforms.chances(block.values)}

    def fast_path(self) -> FastPath | None:
        return self.loss.fast_path()

    def solve(self, block: Block, control: Control, k: int = 1) -> list[Answer]:
        """The k best answers for rows that passed the screen."""
        objective = self.objective(block)
        answers = best_k(self.search, objective, control, k, self.allowed(block))
        return [self.loss.detailed(answer, objective) for answer in answers]

    def expected(self, objective: Objective, picks: Ints) -> Floats:
        return self.loss.reported(objective.total(picks))

    def indicator(self, block: Block, truth: Ints) -> Floats:
        """The truth as probabilities of 0 and 1, in the shape of `probabilities`."""
        return self.space.indicator(truth, self.shape(block))

    def objective_given(self, block: Block, truth: Ints) -> Objective:
        """The objective of one who knows the truth: its expected loss is the realised loss."""
        return self.loss.objective_given(self.indicator(block, truth), truth, block.inputs)

    def realised(self, block: Block, truth: Ints, picks: Ints) -> Floats:
        return self.expected(self.objective_given(block, truth), picks)
