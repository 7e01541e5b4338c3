"""JSON Lines, and one JSON array of rows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from decispec.spec.loading.tables.grid import MAX_JSON_ARRAY_BYTES, Grid

if TYPE_CHECKING:
    pass

from decispec.io.files.tables import TableFile, text_batches


class JsonLines(TableFile):
    """An object on each line, or one array of objects. The first one gives the header."""

    def __init__(self, grid: Grid, is_array: bool) -> None:
        self.grid, self.name, self._is_array = grid, grid.name, is_array
        if is_array and grid.is_larger_than(MAX_JSON_ARRAY_BYTES):
            raise grid.error(f"a JSON array has at most {MAX_JSON_ARRAY_BYTES >> 20} MiB; save it as JSON Lines")
        _, first = next(self._objects(), (None, {}))
        self.header = list(first)

    def _objects(self) -> Iterator[tuple[int | None, dict[str, Any]]]:
        """Each row, with its line if it has one of its own."""
        if self._is_array:
            for item in self._parse(self.grid.text(), None):
                yield None, self._as_object(item, None)
            return
        for line, text in enumerate(self.grid.lines(), 1):
            if text.strip():
                yield line, self._as_object(self._parse(text, line), line)

    def _parse(self, text: str, line: int | None) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise self.grid.error(f"not JSON: {error.msg}", line or error.lineno) from None
        except (ValueError, RecursionError) as error:
            raise self.grid.error(f"not JSON: {error}", line) from None

    def _as_object(self, item: object, line: int | None) -> dict[str, Any]:
        if isinstance(item, dict):
            return item
        if isinstance(item, list):
            return {"scores": item}
        raise self.grid.error("expected an object, or a list of scores, for each row", line)

    def place(self, record: int) -> str:
        if self._is_array:
            return super().place(record)
        line, _ = next(islice(self._objects(), record, None))
        return f"{self.name}:{line}"

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        rows = ([_cell_text(item.get(name)) for name in self.header] for _, item in self._objects())
        try:
            yield from text_batches(rows, columns)
        except UnicodeEncodeError as error:
            raise self.grid.error(f"{error.object[:60]!r} holds half of a surrogate pair, which is not text") from None


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
