"""The rules that are compared. Each has a column: the named ones first, and then each constant action."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Ints
from decispec.solver.baselines import Baseline, applies, baseline_of, usual_shortcuts
from decispec.solver.baselines.base import Decider
from decispec.solver.head import Head
from decispec.solver.rows import Block

OPTIMAL, DEPLOYED, TUNED = "optimal", "deployed", "tuned threshold"
_MOST_CONSTANTS = 2000
_MOST_CONSTANTS_WITH_METRICS = 16


def baselines_of(head: Head) -> dict[str, Baseline]:
    declared = {DEPLOYED: head.spec.deployed} if head.spec.deployed else {}
    named = {**declared, **usual_shortcuts(head)}
    baselines = {name: baseline_of(head, each) for name, each in named.items() if applies(head, each)}
    return {name: baseline for name, baseline in baselines.items() if baseline.always_has_a_loss}


def constant_count(head: Head) -> int:
    spec = head.spec
    return len(spec.actions) if spec.is_single and spec.loss and len(spec.actions) <= _MOST_CONSTANTS else 0


@dataclass(frozen=True)
class Lineup:
    """The first rule is the one that the others are paired against."""

    head: Head
    names: Sequence[str]
    constants: int = 0
    are_models: bool = False  # each rule is the decoder, on another model's scores

    @property
    def columns(self) -> int:
        return len(self.names) + self.constants

    @property
    def columns_with_metrics(self) -> int:
        return self.columns if self.constants <= _MOST_CONSTANTS_WITH_METRICS else len(self.names)

    @cached_property
    def _unlimited(self) -> Head:
        return Head(self.head.spec.replace(batch=(), policy=None))

    def permitted(self, block: Block, actions: Ints) -> Ints:
        """(rows, any number): a shortcut's actions. One that is forbidden gives way to the best that is not."""
        if not self.head.spec.bans or (allowed := self.head.allowed(block)) is None:
            return actions
        best = self._unlimited.solve(block, Control())[0].picks
        return np.where(np.take_along_axis(allowed[:, 0], actions, 1), actions, best)

    def permitting(self, shortcut: Decider) -> Decider:
        return lambda block: self.permitted(block, shortcut(block))

    def constant_actions(self, block: Block) -> Ints:
        """(rows, constants)"""
        each = np.arange(self.constants, dtype=np.int32)
        return self.permitted(block, np.broadcast_to(each, (len(block.rows), self.constants)))
