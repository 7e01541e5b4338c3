"""The cells of an Arrow table as numbers, ids and lists."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.columns import Columns
from decispec.solver.arrays import Array, Floats
from decispec.solver.scores.layouts import Layout
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.numbers import parse_number

MISSHAPEN = "misshapen"  # a column that a reader may add, with the cause for each row of the wrong shape
_ID_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_nested(column: pa.Array) -> bool:
    return hasattr(column.type, "value_type") and not pa.types.is_dictionary(column.type)


@dataclass(frozen=True)
class Records:
    """Some rows of a table. Each column is named by its position in the header."""

    table: pa.Table
    header: Sequence[str]
    place: Callable[[int], str]  # of a row of this table
    mark: str | None = None  # the file's decimal mark, where known

    def column(self, at: int) -> pa.Array:
        column = self.table.column(str(at)).combine_chunks()
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column

    def error(self, cause: str, row: int) -> ScoreError:
        return ScoreError(cause, place=self.place(row))

    def misshapen(self) -> dict[int, str]:
        """The rows with too few or too many cells, and the cause."""
        if MISSHAPEN not in self.table.column_names or self.table[MISSHAPEN].null_count == self.table.num_rows:
            return {}
        return {row: cause for row, cause in enumerate(self.table[MISSHAPEN].to_pylist()) if cause}

    def ids(self, at: int) -> pa.Array:
        """Of a type that every output format can write."""
        column = self.column(at)
        if is_text(column) or any(is_kept(column.type) for is_kept in _ID_TYPES):
            return column
        try:
            return column.cast(pa.string())
        except pa.ArrowException:
            raise ScoreError(f"the ids are {column.type}, not text or numbers") from None

    def numbers(self, at: int, unread: dict[int, str], words: dict[str, float] | None = None) -> Floats:
        """A cell that is no number becomes NaN, and its cause goes into `unread`."""
        column, name = self.column(at), self.header[at].strip()
        try:
            if is_text(column) and self.mark == ",":
                if pc.any(pc.match_substring(column, ".")).as_py():
                    raise pa.ArrowInvalid
                column = pc.replace_substring(column, ",", ".")
            return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        except pa.ArrowNotImplementedError:
            raise ScoreError(f"the column {name!r} holds {column.type}, not numbers") from None
        except pa.ArrowInvalid:
            values = np.full(len(column), np.nan)
        for row, cell in enumerate(self.column(at).to_pylist()):
            try:
                values[row] = self._number(str(cell or "").strip(), words or {})
            except ValueError as error:
                unread.setdefault(row, f"column {name!r}: {error}")
        return values

    def _number(self, cell: str, words: dict[str, float]) -> float:
        number = words.get(cell.lower(), parse_number(cell, self.mark))
        if number is None:
            raise ValueError(f"{cell[:60]!r} is not a number" if cell else "the cell is empty")
        return number

    def lists(self, at: int) -> list[Any]:
        """A column of lists, or of their JSON."""
        column = self.column(at)
        if not is_text(column):
            return list(column.to_pylist())
        cells = []
        for row, cell in enumerate(column.to_pylist()):
            try:
                cells.append(json.loads(cell))
            except (TypeError, ValueError, RecursionError):
                cause = f'column {self.header[at]!r}: expected a JSON list such as ["a", "b"], found {str(cell)[:60]!r}'
                raise ScoreError(cause, place=self.place(row)) from None
        return cells

    def holds_lists(self, at: int) -> bool:
        column = self.column(at)
        return is_nested(column) or (is_text(column) and len(column) > 0 and str(column[0]).lstrip().startswith("["))


def read_scores(layout: Layout, columns: Columns, records: Records, unread: dict[int, str]) -> Array | list[Any]:
    if len(columns.scores) == 1 and records.holds_lists(columns.scores[0]):
        column = records.column(columns.scores[0])
        if is_nested(column) and pa.types.is_floating(column.type.value_type) and not column.null_count:
            lengths = pc.list_value_length(column).to_numpy()
            if len(lengths) and (lengths == lengths[0]).all():
                return np.asarray(column.flatten().to_numpy(zero_copy_only=False)).reshape(len(column), -1)
        return records.lists(columns.scores[0])
    scores = np.empty((records.table.num_rows, len(columns.scores)))
    for i, at in enumerate(columns.scores):
        scores[:, i] = records.numbers(at, unread)
    return layout.from_columns(scores)
