"""Reading a decision that a user wrote. Each function raises ValueError, with the cause, on what it cannot read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from decispec.spec.errors import suggest


def look_up(name: object, index: Mapping[str, int], what: str = "label") -> int:
    if isinstance(name, float | np.floating) and str(name) not in index and float(name).is_integer():
        name = int(name)  # a column of whole numbers with gaps is read as floats
    if str(name) not in index:
        raise ValueError(f"unknown {what} {str(name)!r}; {suggest(str(name), index)}")
    return index[str(name)]


def as_list(decision: object, length: int | None = None) -> list[Any]:
    if isinstance(decision, str | bytes | dict) or not isinstance(decision, Collection):
        raise ValueError(f"expected a list, found {decision!r}")
    if length is not None and len(decision) != length:
        raise ValueError(f"expected {length} entries, as in the scores, found {len(decision)}")
    return list(decision)


def whole_number(value: object, below: int, what: str) -> int:
    text = str(value).removesuffix(".0")
    if not (text.isdecimal() and int(text) < below):
        raise ValueError(f"expected a {what} from 0 to {below - 1}, found {str(value)!r}")
    return int(text)
