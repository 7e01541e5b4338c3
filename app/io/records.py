"""The cells of an Arrow table as numbers, ids and lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.arrow import cells_of, decoded, is_nested, is_text
from decispec.io.literals import OPENING, parse_literal
from decispec.io.packing import SURVEYED_ROWS
from decispec.solver.arrays import Floats, Mask
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.numbers import parse_number

MISSHAPEN = "misshapen"  # a column that a reader may add, with the cause for each row of the wrong shape
_ID_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)


@dataclass(frozen=True)
class Records:
    """Some rows of a table. Each column is named by its position in the header."""

    table: pa.Table
    header: Sequence[str]
    place: Callable[[int], str]  # of a row of this table
    mark: str | None = None  # the file's decimal mark, where known

    def column(self, at: int) -> pa.Array:
        return decoded(self.table.column(str(at)).combine_chunks())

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
            return self._plain_numbers(column)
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

    def _plain_numbers(self, column: pa.Array | pa.ChunkedArray) -> Floats:
        if is_text(column) and self.mark == ",":
            if pc.any(pc.match_substring(column, ".")).as_py():
                raise pa.ArrowInvalid
            column = pc.replace_substring(column, ",", ".")
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))

    def numbers_at_once(self, columns: Sequence[int]) -> Floats | None:
        """(rows, columns), if they are of one type and hold nothing but plain numbers."""
        try:
            table = self.table.select([str(at) for at in columns])
            cells = pa.chunked_array([chunk for column in table.itercolumns() for chunk in column.chunks])
            numbers = self._plain_numbers(cells).reshape(len(columns), table.num_rows)
        except pa.ArrowException:
            return None
        return None if cells.null_count else np.ascontiguousarray(numbers.T)

    def _number(self, cell: str, words: dict[str, float]) -> float:
        number = words.get(cell.lower(), parse_number(cell, self.mark))
        if number is None:
            raise ValueError(f"{cell[:60]!r} is not a number" if cell else "the cell is empty")
        return number

    def is_empty(self, at: int) -> Mask:
        column = self.column(at)
        empty = pc.equal(pc.utf8_trim_whitespace(column).fill_null(""), "") if is_text(column) else column.is_null()
        return np.asarray(empty.to_numpy(zero_copy_only=False))

    def lists(self, at: int, may_be_empty: bool = False) -> list[Any]:
        """A column of lists, or of their text. Where a cell may be empty, it is None."""
        unread: dict[int, str] = {}
        cells = self.cells(at, unread)
        if faulty := unread.keys() - (np.flatnonzero(self.is_empty(at)).tolist() if unread and may_be_empty else ()):
            raise ScoreError(unread[min(faulty)], place=self.place(min(faulty)))
        return cells

    def cells(self, at: int, unread: dict[int, str]) -> list[Any]:
        """Lists and records as Python's. Text that is neither becomes None, and its cause goes into `unread`."""
        column = self.column(at)
        cells = cells_of(column)
        for row, cell in enumerate(cells if is_text(column) else ()):
            try:
                cells[row] = parse_literal(cell or "")
            except ValueError as error:
                cells[row] = None
                cause = error if cell and cell.strip() else "the cell is empty"
                unread.setdefault(row, f"column {self.header[at].strip()!r}: {cause}")
        return cells

    def holds_lists(self, at: int) -> bool:
        """Lists, or their text, as the first cell that is not empty shows."""
        column = self.column(at)
        if not is_text(column):
            return is_nested(column)
        texts = (str(cell.as_py() or "").strip() for cell in column)
        return next(filter(None, texts), "").startswith("[")

    def holds_many(self, at: int) -> bool:
        """Whether any cell is a list or a record, or the text of one."""
        column = self.column(at)
        if not is_text(column):
            return is_nested(column) or pa.types.is_nested(column.type)
        return bool(pc.any(pc.match_substring_regex(column.slice(0, SURVEYED_ROWS), OPENING)).as_py())
