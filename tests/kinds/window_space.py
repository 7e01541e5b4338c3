"""The toy output's space: each label is a slot, with the options out and in. It has no kernel, and reuses no space."""

from itertools import pairwise

import numpy as np

from decispec.solver.objectives import Costs, binary
from decispec.solver.outputs.base import SPACES, Confusion, Space
from decispec.solver.outputs.names import as_list, look_up
from decispec.solver.outputs.subset import LabelProbing
from decispec.solver.scores.layouts import Vector


@SPACES.register("window")
class WindowSpace(Space):
    """Exactly one label opens a run."""

    method = "CP-SAT"

    @property
    def layout(self):
        return Vector(self.spec)

    @property
    def probing(self):
        return LabelProbing(self.label_count)

    @property
    def fixed_shape(self):
        return self.label_count, 2

    def shape_of(self, dense_row):
        return self.fixed_shape

    def occurrences(self, shape):
        return np.array([[-1, label] for label in range(shape[0])])

    def costs_of_parts(self, taken, left_out=None):
        return Costs.of(binary(0.0 if left_out is None else left_out, taken))

    def well_formed(self, picks, shape):
        return (np.diff(picks, prepend=0) == 1).sum(1) == 1

    def encode(self, encoding):
        members = [slot[1] for slot in encoding.picks]
        openings = [encoding.model.new_bool_var("") for _ in members]
        for (before, member), opening in zip(pairwise([0, *members]), openings, strict=True):
            encoding.model.add(opening >= member - before)
        encoding.model.add_at_most_one(openings)
        encoding.model.add_bool_or(members)

    def outputs(self, picks, shape):
        return [[self.output.labels[label] for label in np.flatnonzero(row)] for row in picks]

    def picks_of(self, decision, shape):
        members = {look_up(name, self.index) for name in as_list(decision)}
        return [int(label in members) for label in range(shape[0])]

    def indicator(self, truth, shape):
        return truth.astype(float)

    def confusion(self, picks, truth, shape):
        return Confusion(picks, ("out", "in"), truth, ("false", "true"))
