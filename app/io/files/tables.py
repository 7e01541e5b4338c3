"""Tables on disk, read in batches. A batch names each column by its position in the header."""

from __future__ import annotations

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.grid import MAX_JSON_ARRAY_BYTES, Grid
from decispec.spec.loading.tables.numbers import decimal_mark

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

BATCH_ROWS = 16_384
_SAMPLE_ROWS = 1000


class TableFile(ABC):
    """A table with a header. `name` is what messages call the file."""

    name: str
    header: list[str]
    rows: int | None = None  # where it is known without reading them

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """These columns of every row, in order."""

    def place(self, record: int) -> str:
        """Where to find this row, which counts from 0."""
        return f"{self.name}, row {record}"

    def mark(self, columns: Sequence[int]) -> str | None:
        """The decimal mark of these columns, from the first rows, so that it never depends on the chunking."""
        return "."


def _native(path: Path) -> pa.NativeFile:
    """Named in bytes, since pyarrow refuses a name that is not valid UTF-8."""
    return pa.OSFile(os.fsencode(path))


def _batch_rows(width: int, most_cells: int) -> int:
    return max(1, min(BATCH_ROWS, most_cells // width))


def _text_batches(rows: Iterable[Sequence[str | None]], columns: Sequence[int]) -> Iterator[pa.Table]:
    rows = iter(rows)
    size = _batch_rows(len(columns), most_cells=1_000_000)
    while part := list(islice(rows, size)):
        yield pa.table({str(at): pa.array([row[at] for row in part], pa.string()) for at in columns})


class Delimited(TableFile):
    """CSV and its kin, and workbooks. Every cell is read as text, so that `NA` and `007` stay as typed."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.name, self.header = grid, grid.name, grid.header

    def place(self, record: int) -> str:
        found = next(islice(self.grid.body(), record, None), None)
        return f"{self.name}:{found[0]}" if found else self.name

    def mark(self, columns: Sequence[int]) -> str | None:
        sample_size = max(20, min(_SAMPLE_ROWS, 10_000 // len(columns)))
        rows = islice(self.grid.body(), sample_size)
        return decimal_mark(cells[at] for _, cells in rows for at in columns)

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """pyarrow reads while the rows are regular. From the first that is not, the tolerant reader takes over."""
        grid, done = self.grid, 0
        if self._is_plain():
            try:
                for batch in self._regular_batches():
                    yield batch.select([str(at) for at in columns])
                    done += batch.num_rows
                return
            except (pa.ArrowInvalid, OSError):
                pass
        rest = islice(grid.body(), done, None)
        yield from _text_batches((cells for _, cells in rest), columns)

    def _is_plain(self) -> bool:
        """UTF-8, with no padding after the delimiters."""
        grid = self.grid
        if grid.is_workbook or grid.encoding != "utf-8-sig" or not grid.delimiter.isascii():
            return False
        header_text = next(islice(grid.lines(), grid.header_line - 1, None))
        return f"{grid.delimiter} " not in header_text

    def _regular_batches(self) -> Iterator[pa.Table]:
        grid, names = self.grid, [str(at) for at in range(len(self.header))]
        reading = csv.ReadOptions(
            skip_rows=grid.header_line,
            column_names=names,
            block_size=max(1 << 20, 2000 * len(names)),
        )
        parsing = csv.ParseOptions(delimiter=grid.delimiter, newlines_in_values=True)
        converting = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        source = pa.input_stream(_native(grid.path), compression="gzip" if grid.is_gzip else None)
        for batch in csv.open_csv(source, reading, parsing, converting):
            if self._may_hide_rows(batch):
                raise pa.ArrowInvalid("a quotation may be left open")
            yield pa.Table.from_batches([_without_blank_rows(batch)])

    def _may_hide_rows(self, batch: pa.RecordBatch) -> bool:
        """pyarrow forgives a stray quotation mark, and takes the rows after it for one cell."""
        for at, column in enumerate(batch.columns):
            characters = bytes(column.buffers()[2] or b"")
            if b"\n" not in characters and b"\r" not in characters:
                continue
            if at == batch.num_columns - 1 and any(end in column[-1].as_py() for end in "\r\n"):
                return True
            if any(self.grid.holds_rows(cell, at) for cell in column.to_pylist()):
                return True
        return False


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = True
    for column in batch.columns:
        blank = pc.and_(blank, pc.equal(pc.ascii_trim_whitespace(column), ""))
        if not pc.any(blank).as_py():
            return batch
    return batch.filter(pc.invert(blank))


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
            yield from _text_batches(rows, columns)
        except UnicodeEncodeError as error:
            raise self.grid.error(f"{error.object[:60]!r} holds half of a surrogate pair, which is not text") from None


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


class Parquet(TableFile):
    """A file, or a folder of them in the natural order of their names."""

    def __init__(self, path: Path, name: str) -> None:
        def is_data(file: Path) -> bool:
            is_hidden = any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
            return file.is_file() and not is_hidden and file.suffix.lower() in (".parquet", ".parq", ".pq", "")

        def natural(file: Path) -> list[int | str]:
            """Runs of digits compare as numbers, so `part.2` comes before `part.10`."""
            return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(file)))]

        self.name = name
        path = path.resolve()
        self.files = sorted(filter(is_data, path.rglob("*")), key=natural) if path.is_dir() else [path]
        if not self.files:
            raise ScoreError("the folder holds no Parquet files", place=name)
        self.schema = self._open(self.files[0]).schema_arrow
        self.header = list(self.schema.names)
        self.groups = [self._group_sizes(file) for file in self.files]
        self.rows = sum(map(sum, self.groups))

    def _group_sizes(self, file: Path) -> list[int]:
        metadata = self._open(file).metadata
        return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]

    def _open(self, file: Path) -> ParquetFile:
        from pyarrow import parquet

        source = _native(file)
        try:
            return parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise ScoreError(f"not a readable Parquet file: {error}", place=str(file)) from None

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        for file in self.files:
            yield from self.read(file, columns)

    def read(self, file: Path, columns: Sequence[int], groups: Sequence[int] | None = None) -> Iterator[pa.Table]:
        """These columns of one file, from the given row groups or from all."""
        names = [self.header[at] for at in columns]
        reader = self._open(file)
        if missing := [name for name in names if name not in reader.schema_arrow.names]:
            raise ScoreError(f"no column {missing[0]!r}, which the folder's first file has", place=str(file))
        size = _batch_rows(len(names), most_cells=2_000_000)
        try:
            for batch in reader.iter_batches(size, groups, names, use_threads=False):
                arrays = {}
                for at, name in zip(columns, names, strict=True):
                    arrays[str(at)] = _widened(batch.column(name), self.schema.field(at).type)
                yield pa.table(arrays)
        except (pa.ArrowException, OSError) as error:
            raise ScoreError(
                f"the file is damaged, or its columns differ from the first file's: {error}", place=str(file)
            ) from None


def _widened(array: pa.Array, first_type: pa.DataType) -> pa.Array:
    """The files of a folder may differ in a column's width. Nothing is narrowed."""
    if pa.types.is_floating(first_type):
        return array.cast(pa.float64())
    return array if array.type == first_type else array.cast(first_type)
