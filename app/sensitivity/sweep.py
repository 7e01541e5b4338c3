"""Deciding some rows across a param's range, and adding up what changes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from decispec.sensitivity import breakpoints
from decispec.sensitivity.breakpoints import Breakpoints
from decispec.sensitivity.doubts import Doubt
from decispec.sensitivity.settings import Plan, Setting, setting_of
from decispec.solver.answer import Control
from decispec.solver.arrays import Floats
from decispec.solver.rows import Rows
from decispec.solver.weights import weights_of
from decispec.spec.errors import DecispecError
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec


@dataclass
class Tally:
    """Sums over the rows, by their weights. The arrays have an entry for each of the param's values."""

    changed: Floats
    kept: Floats  # the expected loss of today's decisions
    best: Floats
    rows: int = 0
    weight: float = 0.0
    ever_changed: float = 0.0
    moves: Counter[tuple[float, str, str]] = field(default_factory=Counter)  # at each end: from an action, to another
    breakpoints: int = 0
    nearest_below: float = -math.inf
    nearest_above: float = math.inf

    @staticmethod
    def empty(doubt: Doubt) -> Tally:
        return Tally(*np.zeros((3, len(doubt.values))))

    def add(self, other: Tally) -> None:
        self.changed += other.changed
        self.kept += other.kept
        self.best += other.best
        self.rows += other.rows
        self.weight += other.weight
        self.ever_changed += other.ever_changed
        self.moves.update(other.moves)
        self.breakpoints += other.breakpoints
        self.nearest_below = max(self.nearest_below, other.nearest_below)
        self.nearest_above = min(self.nearest_above, other.nearest_above)


def refuse_unfit(spec: Spec) -> None:
    if spec.policy or spec.guarantee:
        raise DecispecError(
            "a policy's prices hold only for the params that they were fitted with; "
            "use the spec without `policy` and `guarantee`, whose batch limits are then met exactly at each value"
        )
    if isinstance(spec, JointSpec):
        if spec.has_values_only:
            raise DecispecError("no head has an expected loss to compare")
    elif not spec.supply.has_probabilities:
        raise DecispecError(f"{spec.scores.kind} give no expected loss to compare")


class Sweep:
    """One param of a sound spec, ready for any rows. Threads may share it."""

    def __init__(self, doubt: Doubt) -> None:
        self.spec, self.doubt = doubt.spec, doubt
        self._settings = {value: setting_of(doubt, value) for value in doubt.values}
        self.today = self._settings[doubt.today]

    @property
    def has_row_breakpoints(self) -> bool:
        return self.doubt.is_linear and not self.spec.decides_together

    def over(self, rows: Rows, control: Control) -> tuple[Tally, list[Breakpoints]]:
        doubt, tally, found = self.doubt, Tally.empty(self.doubt), []
        kept = self.today.plan(rows, control)
        tally.rows = kept.size
        with rows.placing_errors():
            weights = weights_of(self.spec, rows, tally.rows)
        weights = np.ones(tally.rows) if weights is None else weights
        ever_changes = np.zeros(tally.rows)
        for i, (value, setting) in enumerate(self._settings.items()):
            plan = kept if setting is self.today else setting.plan(rows, control)
            changes = plan.differs_from(kept)
            ever_changes = np.maximum(ever_changes, changes)
            tally.changed[i] = weights @ changes
            tally.kept[i], tally.best[i] = (weights @ losses for losses in setting.losses(kept, plan))
            if value in (doubt.low, doubt.high) and changes.any():
                self._count_moves(tally, value, kept, plan)
                found += self._find_breakpoints(tally, rows, setting, kept, plan, control)
        tally.weight, tally.ever_changed = float(weights.sum()), float(weights @ ever_changes)
        return tally, found

    def _count_moves(self, tally: Tally, value: float, kept: Plan, plan: Plan) -> None:
        """Of each head that decides on one action."""
        for blocks, before, after in zip(kept.blocks, kept.picks, plan.picks, strict=True):
            objective = self.today.objective(blocks)
            for member, slots in zip(self.today.members, objective.slots_of, strict=True):
                if member.spec.is_single:
                    names = [f"{member.name}.{action}" if member.name else action for action in member.spec.actions]
                    pairs = np.hstack([before[:, slots], after[:, slots]])
                    moves, counts = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
                    for (old, new), count in zip(moves.tolist(), counts.tolist(), strict=True):
                        tally.moves[value, names[old], names[new]] += count

    def _find_breakpoints(
        self, tally: Tally, rows: Rows, end: Setting, kept: Plan, plan: Plan, control: Control
    ) -> list[Breakpoints]:
        """Between today's value and one end."""

        def solve(value: float) -> Plan:
            return setting_of(self.doubt, value).plan(rows, control)

        is_above, found, values = end.value > self.doubt.today, [], np.zeros(0)
        if self.has_row_breakpoints:
            found = list(breakpoints.of_rows(self.today, end, kept, plan, control))
            values = np.concatenate([each.values for each in found])
            tally.breakpoints += len(values)
        elif self.doubt.is_linear and (nearest := breakpoints.of_batch(self.today, end, kept, plan, solve)) is not None:
            values = np.array([nearest])
        if is_above:
            tally.nearest_above = float(values.min(initial=math.inf))
        else:
            tally.nearest_below = float(values.max(initial=-math.inf))
        return found
