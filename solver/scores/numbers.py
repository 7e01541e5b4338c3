"""Arrays of numbers, from whatever holds them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from decispec.solver.arrays import Array
from decispec.spec.errors import ScoreError


def _holds_masks(values: object) -> bool:
    """Whether masked arrays stand in a list at any depth, where numpy would drop their masks."""
    level: list[Any] = [values] if is_list_of_rows(values) else []
    while level and len(level[0]) and not np.isscalar(level[0][0]):
        entries = list(chain.from_iterable(level))
        if any(isinstance(entry, np.ma.MaskedArray) for entry in entries):
            return True
        level = [entry for entry in entries if isinstance(entry, list | tuple)]
    return False


def as_array(values: Any, what: str = "scores") -> Array:
    """A view of the numbers where possible. CPU tensors are read without importing their library."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if "bfloat16" in str(values.dtype) else values).numpy()
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    elif _holds_masks(values):
        values = [as_array(each, what) for each in values]
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OV":  # None becomes NaN; bfloat16 is a void type to numpy
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ScoreError(f"the {what} are not an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise ScoreError(f"the {what} must be real numbers, not {array.dtype}")
    return array


def is_list_of_rows(scores: object) -> bool:
    if isinstance(scores, np.ndarray):
        return scores.dtype == object and scores.ndim == 1
    return isinstance(scores, Sequence) and not isinstance(scores, str | bytes)
