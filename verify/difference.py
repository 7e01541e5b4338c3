"""Scores on which two specs decide differently, or the proof that there are none."""

from __future__ import annotations

import time
from contextlib import suppress
from itertools import product

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.outputs import Space
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.rows import Block
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.polytopes import Region
from decispec.verify.probes import random_probes
from decispec.verify.witnesses import Scores, Witness, approaches, declared_scores


def comparable(space: Space, decision: Decision) -> Decision:
    return None if decision is None else space.canonical(decision)


def _decisions(context: Context, block: Block) -> list[Decision]:
    """Rows that are bad, or undecided, get False."""
    good = context.head.screen.valid(block)
    decisions: list[Decision] = [False] * len(good)
    if good.any():
        answer = context.solve(block.take(good))
        for i, row in enumerate(np.flatnonzero(good)):
            if answer.status[i] == Status.OPTIMAL:
                decisions[row] = context.output(block, answer.picks[i])
            elif answer.status[i] == Status.INFEASIBLE:
                decisions[row] = None
    return decisions


class Difference:
    """Scores are matched by label, as a file's are."""

    def __init__(self, old: Spec, new: Spec) -> None:
        self.old, self.new = Context(old), Context(new)
        self._is_comparable = old.output.kind == new.output.kind and set(old.columns) == set(new.columns)
        self._order = [old.columns.index(name) for name in new.columns] if self._is_comparable else []

    def find(self) -> Witness | str:
        """A witness, or why there is none."""
        old, new = self.old.spec, self.new.spec
        if not self._is_comparable:
            return "The two specs take different scores, so their decisions cannot be compared."
        if self._has_regions():
            with suppress(UndecidedError):
                if verdict := self._between_regions():
                    return verdict
        names = list(dict.fromkeys([*old.inputs, *new.inputs]))
        for level in (1.0, 100.0, 10_000.0) if names else (1.0,):
            for scores, _ in random_probes(self.old):
                if witness := self._among(scores, dict.fromkeys(names, level)):
                    return witness
        return "A search found no scores on which one row is decided differently. That is no proof."

    def _has_regions(self) -> bool:
        """Whether both specs read the same distribution off the scores, and cut it up by a small, fixed table."""
        old, new = self.old.spec, self.new.spec
        if self.old.matrix is None or self.new.matrix is None or len(old.actions) * len(new.actions) > 2500:
            return False
        if old.scores.model_copy(update={"prior": None}) != new.scores.model_copy(update={"prior": None}):
            return False
        if old.scores.calibration:  # it may be listed in the labels' order
            return old.output.labels == new.output.labels
        return set(old.output.labels) == set(new.output.labels)

    def _among(self, scores: list[Scores], inputs: dict[str, float]) -> Witness | None:
        reordered = np.array(scores)[..., self._order] if len(self._order) > 1 else scores

        def decide(context: Context, rows: object) -> list[Decision]:
            own_inputs = {name: inputs[name] for name in context.spec.inputs}
            return [decision for block in context.blocks(rows, own_inputs) for decision in _decisions(context, block)]

        try:
            sides = decide(self.old, scores), decide(self.new, reordered)
        except ScoreError:  # the new kind of score has another shape
            return None
        for row, was, now in zip(scores, *sides, strict=True):
            are_decided = was is not False and now is not False
            if are_decided and comparable(self.old.head.space, was) != comparable(self.new.head.space, now):
                return {"scores": row, "old": was, "new": now, **({"inputs": inputs} if inputs else {})}
        return None

    def _between_regions(self) -> Witness | str | None:
        """None where the regions differ, and no scores were found in the difference."""
        old, new, deadline = self.old.spec, self.new.spec, time.monotonic() + budgets.DIFFERENCE_SECONDS

        def regions(context: Context) -> list[Region]:
            spec, matrix = context.spec, context.matrix
            assert matrix is not None
            in_old_order = [spec.output.labels.index(label) for label in old.output.labels]
            weighted = (matrix * context.head.transforms.prior_weights)[:, in_old_order]
            places = np.arange(len(matrix))
            return [Region(weighted - weighted[a], places > a if spec.ties == "last" else places < a) for a in places]

        is_proved = True
        inputs = dict.fromkeys([*old.inputs, *new.inputs], 1.0)
        before, after = (zip(side.spec.actions, regions(side), strict=True) for side in (self.old, self.new))
        for (was, ours), (now, theirs) in product(before, after):
            if time.monotonic() > deadline:
                raise UndecidedError
            centre = None if was == now else (ours & theirs).centre()
            if centre is not None:
                is_proved = False
                if witness := self._among(
                    [declared_scores(self.old.head, p) for p in approaches(centre, centre)], inputs
                ):
                    return witness
        if not is_proved:
            return None
        return "Proved: apart from any batch limits, the two specs decide every row alike, up to rounding."
