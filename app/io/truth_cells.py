"""The truth, from the columns of a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from decispec.io.records import Records
from decispec.solver.arrays import Array, Mask
from decispec.solver.outputs import Space
from decispec.spec.model import Spec
from decispec.spec.supply import Supply

_MARKS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def read_truth_columns(
    space: Space, records: Records, columns: Sequence[int], are_marks: bool, is_long: bool = False
) -> Array | list[Any]:
    """`are_marks` where there is a column of 0 and 1 for each label; `is_long` where a row is one position."""
    if are_marks:
        is_blank = np.logical_and.reduce([records.is_empty(at) for at in columns])
        truth = space.truth_from_marks(_marks(space.spec, records, columns, is_blank))
        return _with_gaps(space, truth, is_blank) if is_blank.any() else truth
    if not is_long and space.truth_is_listed(records.holds_lists(columns[0])):
        return records.lists(columns[0], may_be_empty=True)
    return np.asarray(records.column(columns[0]).to_numpy(zero_copy_only=False))


def _with_gaps(space: Space, truth: Array | list[Any], is_blank: Mask) -> Array:
    """By name, and None in the rows that have no truth."""
    labels, entries = np.array(space.output.true_labels, object), np.full(len(truth), None)
    for row in np.flatnonzero(~is_blank):
        are_marks = isinstance(truth[row], np.ndarray) and truth[row].dtype == bool
        entries[row] = labels[truth[row]].tolist() if are_marks else truth[row]
    return entries


def _marks(spec: Spec, records: Records, columns: Sequence[int], is_blank: Mask) -> Mask:
    """(rows, labels)."""
    marks = np.column_stack([records.numbers(at, {}, _MARKS) for at in columns])
    wrong = np.asarray(~np.isin(marks, (0, 1)).all(1))
    has_one_true = spec.traits.supplies[0] is Supply.DISTRIBUTION
    if has_one_true:
        wrong |= marks.sum(1) != 1
    wrong &= ~is_blank
    if wrong.any():
        cause = "the truth columns must hold 0 or 1" + (", with one 1 in each row" if has_one_true else "")
        raise records.error(cause, int(wrong.argmax()))
    return marks.astype(bool)
