"""Reading each row's inputs: numbers as float64, and text as `Texts`."""

from __future__ import annotations

import datetime
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from decispec.solver.arrays import Ints
from decispec.spec.errors import ScoreError
from decispec.spec.texts import Texts

_FEW = 256  # values; up to here a Python loop is quicker than a call to Arrow


def column_of(name: str, inputs: Any) -> Any:
    try:
        return inputs[name]
    except (LookupError, TypeError, ValueError):
        raise ScoreError(f"the input {name!r} is missing; pass inputs={{{name!r}: ...}}") from None


def as_text(value: object, listed: Sequence[str] = ()) -> str:
    """As it would be written in a spec. A missing value is the empty text."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, str):
        return str(value)
    if value is None or str(value) in ("nan", "NaN", "NaT", "<NA>", "--"):
        return ""
    if isinstance(value, bool | np.bool_):
        word = str(value).lower()
        return next((name for name in listed if name.lower() == word), word)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():  # how frames hold a date
        return value.date().isoformat()
    if isinstance(value, float | np.floating) and float(value).is_integer():  # and whole numbers beside a gap
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, numbers.Number | datetime.date | datetime.time) or not hasattr(value, "__len__"):
        return str(value)
    raise ScoreError(f"a {type(value).__name__} is no text")


def _encoded_by_arrow(column: Any) -> tuple[Ints, list[object]] | None:
    """Each row's place among the distinct values. None for a column of mixed types, which Arrow cannot hold."""
    import pyarrow as pa

    try:
        column = column.to_arrow() if hasattr(column, "to_arrow") else column
        array = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        encoded = array.dictionary_encode()
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return None
    distinct = encoded.dictionary.to_pylist()
    return encoded.indices.cast(pa.int64()).fill_null(len(distinct)).to_numpy(), [*distinct, None]


def read_texts(name: str, column: Any, size: int, listed: Sequence[str] | None) -> Texts:
    """One value stands for all the rows."""
    is_one = isinstance(column, str | bytes) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0
    codes: Ints
    if is_one:
        codes, values = np.zeros(size, np.int64), [column[()] if isinstance(column, np.ndarray) else column]
    elif len(column) != size or getattr(column, "ndim", 1) != 1:
        found = getattr(column, "shape", (len(column),))
        raise ScoreError(f"expected {size} values of {name!r}, one for each row, found {found}")
    elif (size > _FEW or hasattr(column, "to_pylist")) and (encoded := _encoded_by_arrow(column)):
        codes, values = encoded
    else:
        codes, values = np.arange(size), list(column)
    places: dict[str, int] = {}
    try:
        merged = [places.setdefault(as_text(value, listed or ()), len(places)) for value in values]
    except ScoreError as error:
        raise ScoreError(f"the values of {name!r} cannot be read: {error.cause}") from None
    return Texts(codes if len(places) == len(merged) else np.array(merged, np.int64)[codes], list(places))
