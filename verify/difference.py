"""Scores on which two specs decide differently, or the proof that there are none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats
from decispec.solver.exact import shares_of
from decispec.solver.outputs import Space
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.rows import Block
from decispec.spec.errors import ScoreError, listing
from decispec.spec.losses import Cells
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.disagreement import Side, disagreements
from decispec.verify.probes import RandomSearch
from decispec.verify.ranges import corners, read_by, table_at, tried_inputs, unranged
from decispec.verify.shared_rows import SharedRows
from decispec.verify.situations import RowInputs
from decispec.verify.steps import Steps
from decispec.verify.winners import Winners
from decispec.verify.witnesses import Scores, Witness, approaches, declared_scores

_PROVED = "Proved: apart from any batch limits, the two specs decide every row that both accept alike, up to rounding."


def comparable(space: Space, decision: Decision) -> Decision:
    return None if decision is None else space.canonical(decision)


def _decisions(context: Context, block: Block, search: RandomSearch) -> list[Decision]:
    """Rows that are bad, or undecided, get False."""
    good = context.head.screen.valid(block)
    decisions: list[Decision] = [False] * len(good)
    if good.any():
        answer = search.solve(context, block.take(good))
        for i, row in enumerate(np.flatnonzero(good)):
            if answer.status[i] == Status.OPTIMAL:
                decisions[row] = context.output(block, answer.picks[i])
            elif answer.status[i] == Status.INFEASIBLE:
                decisions[row] = None
    return decisions


class Difference:
    """Scores are matched by label, as a file's are."""

    def __init__(self, old: Spec, new: Spec) -> None:
        self.old, self.new = Context(old, is_priced=True), Context(new, is_priced=True)
        self._is_comparable = old.output.kind == new.output.kind and set(old.columns) == set(new.columns)
        self._order = [old.columns.index(name) for name in new.columns] if self._is_comparable else []
        self._rows, self._search = SharedRows(old, new), RandomSearch()

    def find(self) -> Witness | str:
        """A witness, or why there is none."""
        if not self._is_comparable:
            return "The two specs take different scores, so their decisions cannot be compared."
        if apart := self._rows.apart:
            return f"The ranges of {listing(apart)} do not meet, so no row is decided by both specs."
        if self._has_regions():
            with suppress(UndecidedError):
                if verdict := self._between_regions():
                    return verdict
        for inputs in self._rows.to_search():
            for scores, _ in islice(self._search.probes(self.old), None if self._rows.are_costs_all else 1):
                if witness := self._among(scores, inputs):
                    return witness
        return "A search found no scores on which one row is decided differently. That is no proof."

    def _has_regions(self) -> bool:
        """Whether both specs read the same distribution off the scores, and cut it up by a small table."""
        old, new = self.old.spec, self.new.spec
        is_small = len(old.actions) * len(new.actions) <= budgets.MOST_ACTION_PAIRS
        if not (self.old.has_cost_table and self.new.has_cost_table and is_small):
            return False
        was, now = (spec.scores.without_record().model_copy(update={"prior": None}) for spec in (old, new))
        if was != now:
            return False
        if old.scores.calibration:  # it may be listed in the labels' order
            return old.output.labels == new.output.labels
        return set(old.output.labels) == set(new.output.labels)

    def _among(self, scores: list[Scores], inputs: RowInputs) -> Witness | None:
        reordered = np.array(scores)[..., self._order] if len(self._order) > 1 else scores

        def decide(context: Context, rows: object) -> list[Decision]:
            own_inputs = {name: inputs[name] for name in context.spec.inputs}
            return [
                decision
                for block in context.blocks(rows, own_inputs)
                for decision in _decisions(context, block, self._search)
            ]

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
        """None where the regions may differ, and no scores were found in the difference."""
        cells = _cells(self.old), _cells(self.new)
        ranges, work = read_by(self._rows.ranges, *cells), Steps(budgets.DIFFERENCE_STEPS)
        # Side by side, the tables at the ranges' corners are one table in which every row of inputs has its place.
        found = corners(ranges, *cells)
        if found and next(self._disagreements([corner.tables for corner in found], work), None) is None:
            if not self._rows.do_regions_tell_all():
                return None
            names = unranged(ranges)
            return _PROVED + (f" Assumed: {listing(names)}, with no range, may be any number." if names else "")
        for usual, inputs in product(self._rows.settings[:1], tried_inputs(ranges)):
            tables = [table_at(each, inputs) for each in cells]
            for p in self._disagreements([tables], work) if all(np.isfinite(each).all() for each in tables) else ():
                work.spend(budgets.REPLAY_STEPS)
                if witness := self._among(
                    [declared_scores(self.old.head, near) for near in approaches(p, p)], usual | inputs
                ):
                    return witness
        return None

    def _disagreements(self, tables: list[list[Floats]], work: Steps) -> Iterator[Floats]:
        """From one or more pairs of tables, the old and the new, each with its own spec's order of labels."""
        sides = []
        for context, own in zip((self.old, self.new), zip(*tables, strict=True), strict=True):
            spec = context.spec
            order = [spec.output.labels.index(label) for label in self.old.spec.output.labels]
            weights = np.tile(context.head.transforms.prior_weights[order], len(own))
            matrix = np.hstack([table[:, order] for table in own])
            sides.append(Side(spec.actions, Winners(matrix, spec.ties == "last", weights), weights))
        return map(shares_of, disagreements(sides[0], sides[1], work))


def _cells(context: Context) -> Cells:
    return context.spec.cells or context.matrix_at({}).tolist()
