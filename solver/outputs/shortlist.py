"""A shortlist: a set of labels, of which one is true."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Ints, Shape
from decispec.solver.outputs.base import SPACES, Confusion
from decispec.solver.outputs.probing import OneDistribution, Probing
from decispec.solver.outputs.single import OneTrueLabel
from decispec.solver.outputs.subset import LabelSetSpace
from decispec.solver.scores.layouts import Layout, Vector


@SPACES.register("shortlist")
class ShortlistSpace(OneTrueLabel, LabelSetSpace):
    """Any set of the labels, under one distribution over them."""

    @cached_property
    def layout(self) -> Layout:
        return Vector(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return OneDistribution(self.fixed_shape, np.arange(self.label_count))

    def right_picks(self, truth: Ints) -> Ints:
        return np.equal(truth, np.arange(self.label_count)).astype(np.int32)

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        sizes = [f"{size} listed" for size in range(self.label_count + 1)]
        is_missed = np.take_along_axis(picks, truth, 1)[:, 0] == 0
        return Confusion(picks.sum(1), sizes, is_missed, ("holds the truth", "misses it"))
