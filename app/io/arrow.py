"""Arrow columns, whatever encoding or wrapping their writer chose."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.solver.arrays import Array
from decispec.solver.scores.named import is_list, plain
from decispec.spec.errors import ScoreError

_JSON = json.JSONEncoder(default=str)


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_nested(column: pa.Array) -> bool:
    return hasattr(column.type, "value_type") and not pa.types.is_dictionary(column.type)


def is_tensor(column: pa.Array) -> bool:
    return isinstance(column.type, pa.FixedShapeTensorType)


def decoded(column: pa.Array) -> pa.Array:
    """Without categories, views and extensions. A tensor keeps its extension, which has its shape."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column.type, pa.UuidType):
        return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    if isinstance(column.type, pa.BaseExtensionType) and not is_tensor(column):
        if "permutation" in str(column.type):
            raise ScoreError(f"the axes of {column.type} are permuted; save the scores as nested lists")
        column = column.storage if column.type.extension_name.startswith("arrow.") else column
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _tensors(column: pa.Array) -> Array:
    """(rows, ...): the tensors that are not null."""
    values = column.storage.flatten().to_numpy(zero_copy_only=False)
    stored = values.reshape(-1, *column.type.shape)
    order = column.type.permutation or range(len(column.type.shape))  # logical axis i is stored as axis order[i]
    return np.asarray(stored.transpose(0, *(axis + 1 for axis in order)))


def as_one_array(column: pa.Array) -> Array | None:
    """(rows, ...), where the cells are tensors or lists of floats, and all of one shape."""
    if not len(column) or column.null_count or not is_nested(column):
        return None
    if is_tensor(column):
        return _tensors(column)
    if not pa.types.is_floating(column.type.value_type):
        return None
    lengths = pc.list_value_length(column).to_numpy()
    values = np.asarray(column.flatten().to_numpy(zero_copy_only=False))
    return values.reshape(len(column), lengths[0]) if (lengths == lengths[0]).all() else None


def cells_of(column: pa.Array) -> list[Any]:
    if not is_tensor(column):
        return list(column.to_pylist())
    given = iter(_tensors(column).tolist())
    return [next(given) if is_valid else None for is_valid in column.is_valid().to_pylist()]


def json_ready(value: Any) -> Any:
    """As dicts, lists and scalars at every depth."""
    value = plain(value)
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if is_list(value):
        return [json_ready(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def cell_text(value: Any) -> str | None:
    """Text as it is, and all else as JSON."""
    if value is None or isinstance(value, str):
        return value
    is_finite = type(value) is int or (type(value) is float and math.isfinite(value))
    return repr(value) if is_finite else _JSON.encode(value)


def as_text(column: pa.Array) -> pa.Array:
    """The one type that holds any column. A whole number is written in full, however it was stored."""
    if pa.types.is_nested(column.type) or is_tensor(column):
        return pa.array([cell_text(json_ready(cell)) for cell in cells_of(column)], pa.string())
    if not pa.types.is_floating(column.type):
        return column.cast(pa.string())
    column = column.cast(pa.float64())
    is_whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**63))
    whole = pc.if_else(is_whole, column, 0.0).cast(pa.int64())
    return pc.if_else(is_whole, whole.cast(pa.string()), column.cast(pa.string()))
