"""JSON Lines, and one JSON document of rows."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from decispec.io.arrow import cell_text
from decispec.io.columns import Expected, Header
from decispec.io.files.tables import TableFile, batch_rows
from decispec.io.literals import STRICT_JSON
from decispec.spec.loading.tables.grid import MAX_JSON_ARRAY_BYTES, Grid

_PLAIN_JSON = json.JSONDecoder()
_INT64 = range(-(2**63), 2**63)


class JsonLines(TableFile):
    """A row on each line, one array of rows, or one object. The header has the keys of all the objects.

    `expected` names tell an array of rows from one row of named scores, where a file has only one line.
    """

    may_lack_cells = True

    def __init__(self, grid: Grid, expected: Expected) -> None:
        self.grid, self.name = grid, grid.name
        self._is_document = self._is_one_document(list(expected.names))
        self._texts = Header(expected.texts)
        if self._is_document and grid.is_larger_than(MAX_JSON_ARRAY_BYTES):
            raise grid.error(f"a JSON array has at most {MAX_JSON_ARRAY_BYTES >> 20} MiB; save it as JSON Lines")
        self._is_whole: dict[str, bool] = {}  # for each key: whether it holds nothing but whole numbers
        self.rows = objects = 0
        for _, row in self._rows(STRICT_JSON):
            self.rows += 1
            objects += isinstance(row, dict)
            for key, value in row.items() if isinstance(row, dict) else ():
                if self._is_whole.setdefault(key, True) and value is not None:
                    self._is_whole[key] = type(value) is int and value in _INT64
        self.header = list(self._is_whole)
        if objects < self.rows:
            self._is_whole = {}
        if self.rows and not self.header:
            self.header = ["scores"]

    def _is_one_document(self, expected: list[str]) -> bool:
        opening, *others = islice(filter(str.strip, self.grid.lines()), 2)
        if not others and opening.lstrip().startswith("[") and not _is_called_lines(self.grid):
            return True
        try:
            first = json.loads(opening)
        except (ValueError, RecursionError):  # it goes on below, unless the next line starts afresh
            return opening.lstrip().startswith("[") or not (others and others[0].startswith("{"))
        if others or not isinstance(first, list) or not first or not isinstance(first[0], dict):
            return False
        return not expected or any(map(Header(expected).mentions, first[0]))

    def _rows(self, decoder: json.JSONDecoder = _PLAIN_JSON) -> Iterator[tuple[int | None, Any]]:
        """Each row, with its line if it has one of its own."""
        if self._is_document:
            document = self._parse(decoder, self.grid.text(), None)
            yield from ((None, row) for row in (document if isinstance(document, list) else [document]))
            return
        for line, text in enumerate(self.grid.lines(), 1):
            if text.strip():
                yield line, self._parse(decoder, text, line)

    def _parse(self, decoder: json.JSONDecoder, text: str, line: int | None) -> Any:
        try:
            return decoder.decode(text)
        except json.JSONDecodeError as error:
            raise self.grid.error(f"not JSON: {error.msg}", line or error.lineno) from None
        except (ValueError, RecursionError) as error:
            raise self.grid.error(f"not JSON: {error}", line) from None

    def place(self, record: int) -> str:
        if self._is_document:
            return super().place(record)
        line, _ = next(islice(self._rows(), record, None))
        return f"{self.name}:{line}"

    def type_of(self, at: int) -> pa.DataType:
        return pa.int64() if self._is_whole.get(self.header[at]) else pa.string()

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        rows = (row for _, row in self._rows())
        while part := list(islice(rows, batch_rows(len(columns), most_cells=1_000_000))):
            yield pa.table({str(at): self._column(part, at) for at in columns})

    def _column(self, rows: list[Any], at: int) -> pa.Array:
        """A row that is no object stands in each cell, and so is never one that leaves its labels out."""
        key = self.header[at]
        if self._is_whole.get(key):
            return pa.array([row.get(key) for row in rows], pa.int64())
        cells = [row.get(key) if isinstance(row, dict) else "null" if row is None else row for row in rows]
        if self._texts.mentions(key):  # Python writes a frame's gaps as NaN
            cells = [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]
        try:
            return pa.array(map(cell_text, cells), pa.string())
        except UnicodeEncodeError as error:
            raise self.grid.error(f"{error.object[:60]!r} holds half of a surrogate pair, which is not text") from None


def _is_called_lines(grid: Grid) -> bool:
    return any(suffix in grid.path.name.lower() for suffix in (".jsonl", ".ndjson"))
