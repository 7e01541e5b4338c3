"""Scores that are the probability of whichever of two labels the model predicted."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from decispec.solver.arrays import Array, Floats
from decispec.solver.scores.names import Names
from decispec.spec.errors import listing
from decispec.spec.model import Spec


def of_predicted(spec: Spec, scores: Array, predicted: Sequence[object], unread: dict[int, str]) -> Floats:
    """(rows, the spec's columns). A row that cannot be read is NaN, and its cause goes into `unread`."""
    labels = spec.output.labels
    find = cache(Names(labels).find)
    sides = np.array([find(str(name)) for name in predicted], float)  # NaN for what is no label
    given = scores.astype(np.float64)
    for row in np.flatnonzero(np.isnan(sides)).tolist():
        found = "nothing" if predicted[row] in (None, "") else repr(str(predicted[row])[:60])
        unread.setdefault(row, f"the predicted label is {found}, not one of {listing(labels)}")
    for row in np.flatnonzero((given < 0) | (given > 1 + spec.scores.tolerance)).tolist():
        unread.setdefault(row, f"the score of the predicted label is {given[row]:.6g}, which is no probability")
    other = np.maximum(1 - given, 0)
    both = np.where(sides[:, None] == np.arange(2), given[:, None], other[:, None])
    both[list(unread)] = np.nan
    return both[:, [labels.index(label) for label in spec.columns]]
