"""What production really did, from a column of the table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.baselines.base import BASELINES, Baseline, Decider
from decispec.solver.outputs import Space
from decispec.solver.rows import Block, Kept, Rows
from decispec.solver.truth import as_entries, where_kept, with_meanings
from decispec.spec.errors import DecispecError, ScoreError
from decispec.spec.outputs.base import Decision
from decispec.spec.sections.deployed import Logged


@BASELINES.register("logged", on=Space)
class LoggedDecisions(Baseline):
    """They are written as the decoder writes its own, or with the values that the truth has."""

    deployed: Logged

    def picks(self, merits: Floats) -> Ints:
        raise DecispecError("logged decisions do not follow from the scores")

    def decider(self, rows: Rows, size: int) -> Decider:
        column, actions = self.deployed.column, self.deployed.actions
        entries = as_entries(rows.others[column], f"column {column!r}")
        if len(entries) != size:
            raise ScoreError(f"there are {size} rows of scores and {len(entries)} of {column!r}")
        of_truth = {value: actions.get(label, label) for value, label in (self.spec.table.truth_values or {}).items()}
        if meanings := {**of_truth, **actions}:
            entries = with_meanings(entries, meanings)

        def decide(block: Block) -> Ints:
            shape, known, picks = self.head.shape(block), dict[str, Sequence[int]](), []
            for row in block.rows.tolist():
                if not isinstance(entry := entries[row], str):
                    picks.append(self._read(entry, shape, row, block.kept))
                else:  # as a rule a few names come again and again
                    picks.append(known.get(entry) or known.setdefault(entry, self._read(entry, shape, row)))
            return np.array(picks, np.int32).reshape(len(picks), shape[0])

        return decide

    def _read(self, entry: Decision, shape: Shape, row: int, kept: Kept | None = None) -> Sequence[int]:
        try:
            if kept is not None and self.spec.traits.is_ordered:
                entry = where_kept(entry, kept, row)
            return self.space.picks_of(entry, shape)
        except ValueError as error:
            raise ScoreError(f"column {self.deployed.column!r}: {error}", row) from None

    @property
    def always_has_a_loss(self) -> bool:
        return True  # what is no decision of this spec is not read
