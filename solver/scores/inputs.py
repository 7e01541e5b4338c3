"""Reading each row's inputs: numbers as float64, and text as `Texts`."""

from __future__ import annotations

import datetime
import numbers
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from decispec.solver.arrays import Ints
from decispec.spec.conditions import Among
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.dialect import composed
from decispec.spec.model import Spec
from decispec.spec.texts import Texts

_FEW = 256  # values; up to here a Python loop is quicker than a call to Arrow
# What frames add when they save a whole number that stands beside a gap, and a date.
_PADDED = re.compile(r"(-?(?:0|[1-9]\d*))\.0|(\d{4}-\d\d-\d\d)[ T]00:00:00(?:\.0+)?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def column_of(name: str, inputs: Any) -> Any:
    try:
        return inputs[name]
    except (LookupError, TypeError, ValueError):
        raise ScoreError(f"the input {name!r} is missing; pass inputs={{{name!r}: ...}}") from None


def as_text(value: object) -> str:
    """As it would be written in a spec. A missing value is the empty text."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, str):
        return str(value)
    if value is None or str(value) in ("nan", "NaN", "NaT", "<NA>", "--"):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():  # how frames hold a date
        return value.date().isoformat()
    if isinstance(value, float | np.floating) and float(value).is_integer():  # and whole numbers beside a gap
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, numbers.Number | datetime.date | datetime.time) or not hasattr(value, "__len__"):
        return str(value)
    raise ScoreError(f"a {type(value).__name__} is no text")


def _bare(text: str) -> str:
    """Without what depends on the tool that saved it."""
    text = composed(text.strip())
    if padded := _PADDED.fullmatch(text):
        return padded[1] or padded[2]
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def named_values(spec: Spec, name: str) -> Collection[str]:
    """The values of this input that the spec speaks of."""
    tests = (test for ban in spec.bans for test in ban.condition.tests() if isinstance(test, Among))
    return set(spec.text_inputs[name] or (value for test in tests if test.name == name for value in test.values))


def named_dates(spec: Spec, name: str) -> Collection[str]:
    """The same, if all of them are dates."""
    named = named_values(spec, name)
    return named if all(map(_ISO_DATE.fullmatch, named)) else ()


def is_other_date(text: str) -> bool:
    """Such as 15/01/2024, Jan 15, or 45306 in a spreadsheet. Any digit counts, so that SQL can test it too."""
    return re.search("[0-9]", text) is not None and not _ISO_DATE.fullmatch(text)


def _spelled(texts: list[str], named: Collection[str]) -> list[str]:
    """As the spec has each, where only one of its values fits."""
    owners: dict[str, str] = {}
    for name in named:
        bare = _bare(name)
        owners[bare] = bare if bare in owners else name

    def spelled(text: str) -> str:
        if text in named:
            return text
        return text.strip() if text.strip() in named else owners.get(bare := _bare(text), bare)

    return list(map(spelled, texts))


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


def read_texts(spec: Spec, name: str, column: Any, size: int) -> Texts:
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
    try:
        texts = _spelled(list(map(as_text, values)), named_values(spec, name))
    except ScoreError as error:
        raise ScoreError(f"the values of {name!r} cannot be read: {error.cause}") from None
    places: dict[str, int] = {}
    merged = [places.setdefault(text, len(places)) for text in texts]
    return Texts(codes if len(places) == len(merged) else np.array(merged, np.int64)[codes], list(places))
