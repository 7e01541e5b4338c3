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
        return space.truth_from_marks(_marks(space.spec, records, columns))
    if not is_long and space.truth_is_listed(records.holds_lists(columns[0])):
        return records.lists(columns[0])
    return np.asarray(records.column(columns[0]).to_numpy(zero_copy_only=False))


def _marks(spec: Spec, records: Records, columns: Sequence[int]) -> Mask:
    """(rows, labels)."""
    marks = np.column_stack([records.numbers(at, {}, _MARKS) for at in columns])
    wrong = np.asarray(~np.isin(marks, (0, 1)).all(1))
    has_one_true = spec.traits.supplies[0] is Supply.DISTRIBUTION
    if has_one_true:
        wrong |= marks.sum(1) != 1
    if wrong.any():
        cause = "the truth columns must hold 0 or 1" + (", with one 1 in each row" if has_one_true else "")
        raise records.error(cause, int(wrong.argmax()))
    return marks.astype(bool)
