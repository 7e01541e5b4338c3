"""Writing decisions as CSV, JSON Lines or Parquet."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.records import is_nested
from decispec.io.result_table import plain

FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_ROW_GROUP = 131_072
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def format_of(path: Path | None) -> str | None:
    """None for an extension that is not written."""
    return "csv" if path is None or not path.suffix else FORMATS.get(path.suffix.lower())


def _json_cell(cell: Any) -> Any:
    return None if isinstance(cell, float) and not math.isfinite(cell) else plain(cell)


def _csv_cells(column: Any) -> Any:
    if is_nested(column):
        texts = [None if cell is None else json.dumps(plain(cell), ensure_ascii=False) for cell in column.to_pylist()]
        column = pa.array(texts, pa.string())
    cells = column.cast(pa.string()).fill_null("")
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or not _has_special(cells):
        return cells
    # A spreadsheet would run these as formulas. Numbers such as -1 are harmless, and stay.
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '[",;\t\r\n]'), quoted, cells)


def _content(texts: Any) -> bytes:
    """All the characters of a string array, back to back."""
    if not len(texts):
        return b""
    offsets = memoryview(texts.buffers()[1]).cast("i")
    return bytes(memoryview(texts.buffers()[2] or b"")[offsets[texts.offset] : offsets[texts.offset + len(texts)]])


def _has_special(texts: Any) -> bool:
    content = _content(texts)
    return any(character in content for character in b'=+-@",;\t\r\n')


def encode(table: Any, form: str) -> Any:
    """What `write` takes. The text is made here, so that it can be made in a worker."""
    if form == "csv":
        cells = [_csv_cells(column.combine_chunks()) for column in table.columns]
        lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, ","), "", "\n")
        return (",".join(table.column_names) + "\n").encode(), _content(lines)
    if form == "jsonl":
        rows = ({name: _json_cell(cell) for name, cell in row.items()} for row in table.to_pylist())
        return b"", "".join(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows).encode()
    return table


def write(parts: Iterable[Any], form: str, file: IO[bytes]) -> None:
    if form == "parquet":
        _write_parquet(parts, file)
        return
    for i, (header, body) in enumerate(parts):
        file.write(body if i else header + body)


def _write_parquet(tables: Iterable[Any], file: IO[bytes]) -> None:
    """Row groups have a fixed size, so that the file is the same whatever the chunking."""
    from pyarrow import parquet

    tables = iter(tables)
    pending = next(tables)
    with parquet.ParquetWriter(file, pending.schema) as writer:
        for table in tables:
            pending = pa.concat_tables([pending, table])
            while pending.num_rows > _ROW_GROUP:
                writer.write_table(pending.slice(0, _ROW_GROUP).combine_chunks())
                pending = pending.slice(_ROW_GROUP)
        writer.write_table(pending.combine_chunks(), _ROW_GROUP)
