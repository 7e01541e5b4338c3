"""Writing decisions as CSV, JSON Lines or Parquet."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from decispec.io.arrow import as_text, is_nested
from decispec.io.result_table import plain

FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_ROW_GROUP = 131_072
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class EncodedRows(NamedTuple):
    """A chunk of a text format. Only the first chunk's header is written."""

    header: bytes
    body: bytes


Encoded: TypeAlias = "EncodedRows | pa.Table"


def format_of(path: Path | None) -> str | None:
    """None for an extension that is not written."""
    return "csv" if path is None or not path.suffix else FORMATS.get(path.suffix.lower())


def _json_cell(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else plain(cell)


def _csv_cells(column: pa.Array) -> pa.Array:
    if is_nested(column):
        texts = [None if cell is None else json.dumps(plain(cell), ensure_ascii=False) for cell in column.to_pylist()]
        column = pa.array(texts, pa.string())
    cells = column.cast(pa.string()).fill_null("")
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if is_numeric or not _has_special(cells):
        return cells
    # A spreadsheet would run these as formulas. Numbers such as -1 are harmless, and stay.
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    needs_quotes = pc.match_substring_regex(cells, '[",;\t\r\n]')
    return pc.if_else(needs_quotes, quoted, cells)


def _content(texts: pa.Array) -> bytes:
    """All the characters of a string array, back to back."""
    if not len(texts):
        return b""
    _, offset_buffer, characters = texts.buffers()
    offsets = memoryview(offset_buffer).cast("i")
    start = offsets[texts.offset]
    end = offsets[texts.offset + len(texts)]
    return bytes(memoryview(characters or b"")[start:end])


def _has_special(texts: pa.Array) -> bool:
    content = _content(texts)
    return any(character in content for character in b'=+-@",;\t\r\n')


def _as_csv(table: pa.Table) -> EncodedRows:
    header = ",".join(_csv_cells(pa.array(table.column_names)).to_pylist()) + "\n"
    if pa.types.is_float64(table["id"].type):  # pandas makes floats of whole ids once one of them is missing
        table = table.set_column(0, "id", as_text(table["id"].combine_chunks()))
    columns = [_csv_cells(column.combine_chunks()) for column in table.columns]
    return EncodedRows(header.encode(), _lines(columns))


def _lines(columns: list[pa.Array]) -> bytes:
    """Arrow's writer takes half the time of joining, but refuses cells that are quoted already."""
    if any(b'"' in _content(column) for column in columns):
        rows = pc.binary_join_element_wise(*columns, ",")  # the last argument is the separator
        return _content(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")) + b"\n"
    lines, table = io.BytesIO(), pa.table(columns, names=[""] * len(columns))
    csv.write_csv(table, lines, csv.WriteOptions(include_header=False, quoting_style="none"))
    return lines.getvalue()


def _as_json_lines(table: pa.Table) -> EncodedRows:
    lines = []
    for row in table.to_pylist():
        cells = {name: _json_cell(cell) for name, cell in row.items()}
        lines.append(json.dumps(cells, ensure_ascii=False, default=str) + "\n")
    return EncodedRows(b"", "".join(lines).encode())


def encode(table: pa.Table, form: str) -> Encoded:
    """What `write` takes. The text is made here, so that it can be made in a worker."""
    if form == "csv":
        return _as_csv(table)
    if form == "jsonl":
        return _as_json_lines(table)
    return table


def write(parts: Iterable[Encoded], form: str, file: IO[bytes]) -> None:
    if form == "parquet":
        _write_parquet(parts, file)
        return
    for i, (header, body) in enumerate(parts):
        if i == 0:
            file.write(header)
        file.write(body)


def _write_parquet(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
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
