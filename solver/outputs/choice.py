"""A choice: one action for each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Array, Ints, Shape
from decispec.solver.outputs.base import SPACES, Confusion
from decispec.solver.outputs.probing import OneDistribution, Probing
from decispec.solver.outputs.single import SingleSpace
from decispec.solver.scores.layouts import Axis, Layout, Sizes, Vector
from decispec.spec.errors import listing


class ColumnEach(Vector):
    """A score for each label, or each action."""

    def advice(self, shape: Sizes) -> str:
        columns = self.spec.columns
        if len(columns) == 2 and shape in ((), (1,)):
            return f"; if this is one column, say which label it scores with `positive` ({listing(columns)})"
        return ""


class OneColumn(Vector):
    """One score, for the positive one of two labels."""

    @cached_property
    def axes(self) -> list[Axis]:
        return []

    def cell_name(self, at: Sizes) -> str:
        return f"of {self.spec.scores.positive!r}"

    @property
    def axis_names(self) -> list[Sequence[str]]:
        return [self.spec.output.labels]

    def tidy_row(self, row: Array) -> Array:
        return row.reshape(()) if row.shape == (1,) else row

    def tidy_rows(self, rows: Array) -> Array:
        return rows[:, 0] if rows.shape[1:] == (1,) else rows


@SPACES.register("choice")
class ChoiceSpace(SingleSpace):
    """The actions need not be the labels."""

    @cached_property
    def layout(self) -> Layout:
        return ColumnEach(self.spec) if self.spec.scores.positive is None else OneColumn(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return OneDistribution(self.fixed_shape, np.arange(len(self.true_names)))

    @property
    def method(self) -> str:
        return "comparing every action"

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        return Confusion(picks, self.spec.actions, truth, self.true_names)
