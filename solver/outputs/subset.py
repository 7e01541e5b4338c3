"""A set of labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape
from decispec.solver.outputs.base import SPACES, Confusion, Reach
from decispec.solver.outputs.probing import Probing, random_marginals
from decispec.solver.outputs.sets import SetSpace
from decispec.solver.scores.layouts import Axis, Layout, Sizes, Vector
from decispec.spec.outputs.base import Decision
from decispec.spec.supply import Supply

_OUTCOMES = ("chosen, true", "chosen, false", "left out, true", "left out, false")


def marks_in(given: Array, labels: Collection[str]) -> Array | None:
    """The array, if it has a mark for each label. Where labels are called 0 or 1, only booleans are marks."""
    if given.shape[1:] != (len(labels),):
        return None
    may_be_marks = given.dtype.kind in "iuf" and not {"0", "1"} & set(labels)
    return given if given.dtype == bool or (may_be_marks and np.isin(given, (0, 1)).all()) else None


def confusion_by_label(picks: Ints, truth: Ints, labels: Sequence[str]) -> Confusion:
    return Confusion(np.indices(picks.shape)[1], labels, 2 * (1 - picks) + (1 - truth), _OUTCOMES)


class DrawnRows(Layout):
    """Draws of the true set, each with a 0 or 1 for each label."""

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis("draws"), self.last_axis]

    def cell_name(self, at: Sizes) -> str:
        return f"of {self.spec.columns[at[1]]!r} in draw {at[0]}"

    def fits(self, shape: Sizes) -> bool:
        return super().fits(shape) and shape[0] > 0

    @property
    def table_labels(self) -> Sequence[str]:
        return ()


class LabelProbing(Probing):
    """A probability for each label."""

    is_worth_enumerating = False  # any set is well formed, and pushing each limit finds one that breaks it

    def __init__(self, labels: int) -> None:
        self._labels = labels

    def shapes(self, longest: int) -> list[Shape]:
        return [(self._labels, 2)]

    def flat(self, shape: Shape) -> Floats:
        return np.full(self._labels, 0.5)

    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        return random_marginals((self._labels,), rng)

    def favouring(self, picks: Ints, shape: Shape, threshold: float) -> Floats:
        return np.where(picks, max(0.9, threshold), min(0.1, threshold / 2))


class LabelSetSpace(SetSpace):
    """Any set of the labels is well formed."""

    @property
    def method(self) -> str:
        return "taking the most valuable labels"

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        return np.ones(len(picks), bool)

    def reach(self) -> Reach:
        """Where only the size is limited, one label is as good as another."""
        if self.beyond_size:
            return super().reach()
        least, most = self.sizes
        return Reach(least <= most, range(self.label_count) if max(least, 1) <= most else (), is_complete=True)


@SPACES.register("subset")
class SubsetSpace(LabelSetSpace):
    """Any number of the labels may be true."""

    @cached_property
    def layout(self) -> Layout:
        return DrawnRows(self.spec) if self.spec.supply is Supply.DRAWS else Vector(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return LabelProbing(self.label_count)

    def true_picks_at_once(self, given: Array | Sequence[Decision], rows: Ints) -> Ints | None:
        marks = marks_in(given, self.index) if isinstance(given, np.ndarray) else None
        return None if marks is None else np.asarray(marks[rows], np.int32)

    def truth_from_marks(self, marks: Mask) -> Array:
        return marks

    def indicator(self, truth: Ints, shape: Shape) -> Floats:
        return truth.astype(float)

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        return confusion_by_label(picks, truth, self.output.labels)
