"""Tables on disk, read in batches. A batch names each column by its position in the header."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.loading.tables.numbers import decimal_mark

BATCH_ROWS = 16_384
_SAMPLE_ROWS = 1000


class TableFile(ABC):
    name: str
    header: list[str]
    rows: int | None = None  # where it is known without reading them

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[Any]: ...

    def place(self, record: int) -> str:
        return f"{self.name}, row {record}"

    def mark(self, columns: Sequence[int]) -> str | None:
        """The decimal mark of these columns, from the first rows, so that it never depends on the chunking."""
        return "."


def _text_batches(rows: Iterable[Sequence[str | None]], columns: Sequence[int]) -> Iterator[Any]:
    rows = iter(rows)
    while part := list(islice(rows, max(1, min(BATCH_ROWS, 1_000_000 // len(columns))))):
        yield pa.table({str(at): pa.array([row[at] for row in part], pa.string()) for at in columns})


class Delimited(TableFile):
    """CSV and its kin, and workbooks. Every cell is read as text, so that `NA` and `007` stay as typed."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.name, self.header = grid, grid.name, grid.header

    def place(self, record: int) -> str:
        found = next(islice(self.grid.body(), record, None), None)
        return f"{self.name}:{found[0]}" if found else self.name

    def mark(self, columns: Sequence[int]) -> str | None:
        rows = islice(self.grid.body(), max(20, min(_SAMPLE_ROWS, 10_000 // len(columns))))
        return decimal_mark(cells[at] for _, cells in rows for at in columns)

    def batches(self, columns: Sequence[int]) -> Iterator[Any]:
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
        yield from _text_batches((cells for _, cells in islice(grid.body(), done, None)), columns)

    def _is_plain(self) -> bool:
        """UTF-8, with no padding after the delimiters."""
        grid = self.grid
        if grid.is_workbook or grid.encoding != "utf-8-sig" or not grid.delimiter.isascii():
            return False
        return f"{grid.delimiter} " not in next(islice(grid.lines(), grid.header_line - 1, None))

    def _regular_batches(self) -> Iterator[Any]:
        from pyarrow import csv

        grid, names = self.grid, [str(at) for at in range(len(self.header))]
        reading = csv.ReadOptions(
            skip_rows=grid.header_line,
            column_names=names,
            block_size=max(1 << 20, 2000 * len(names)),
        )
        parsing = csv.ParseOptions(delimiter=grid.delimiter, newlines_in_values=True)
        converting = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        source = pa.input_stream(str(grid.path), compression="gzip" if grid.is_gzip else None)
        for batch in csv.open_csv(source, reading, parsing, converting):
            if self._may_hide_rows(batch):
                raise pa.ArrowInvalid("a quotation may be left open")
            yield pa.Table.from_batches([_without_blank_rows(batch)])

    def _may_hide_rows(self, batch: Any) -> bool:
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


def _without_blank_rows(batch: Any) -> Any:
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
        self.header = list(next(self._objects(), (0, {}))[1])

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        texts = [(0, "".join(self.grid.lines()))] if self._is_array else enumerate(self.grid.lines(), 1)
        for line, text in texts:
            try:
                parsed = json.loads(text) if self._is_array else [json.loads(text)] if text.strip() else []
            except (ValueError, RecursionError) as error:
                raise self.grid.error(
                    f"not JSON: {getattr(error, 'msg', error)}", line or getattr(error, "lineno", None)
                ) from None
            for item in parsed:
                if not isinstance(item, dict | list):
                    raise self.grid.error("expected an object, or a list of scores, for each row", line)
                yield line, item if isinstance(item, dict) else {"scores": item}

    def place(self, record: int) -> str:
        if self._is_array:
            return super().place(record)
        line, _ = next(islice(self._objects(), record, None))
        return f"{self.name}:{line}"

    def batches(self, columns: Sequence[int]) -> Iterator[Any]:
        def text(value: Any) -> str:
            return "" if value is None else value if isinstance(value, str) else json.dumps(value)

        rows = ([text(item.get(name)) for name in self.header] for _, item in self._objects())
        try:
            yield from _text_batches(rows, columns)
        except UnicodeEncodeError as error:
            raise self.grid.error(f"{error.object[:60]!r} holds half of a surrogate pair, which is not text") from None


class Parquet(TableFile):
    """A file, or a folder of them in the natural order of their names."""

    def __init__(self, path: Path, name: str) -> None:
        def is_data(file: Path) -> bool:
            is_hidden = any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
            return file.is_file() and not is_hidden and file.suffix.lower() in (".parquet", ".parq", ".pq", "")

        def natural(file: Path) -> list[Any]:
            return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(file)))]

        self.name, path = name, path.resolve()
        self.files = sorted(filter(is_data, path.rglob("*")), key=natural) if path.is_dir() else [path]
        if not self.files:
            raise ScoreError("the folder holds no Parquet files", place=name)
        self.schema = self._open(self.files[0]).schema_arrow
        self.header = list(self.schema.names)
        metadata = (self._open(file).metadata for file in self.files)
        self.groups = [[each.row_group(i).num_rows for i in range(each.num_row_groups)] for each in metadata]
        self.rows = sum(map(sum, self.groups))

    def _open(self, file: Path) -> Any:
        from pyarrow import parquet

        try:
            return parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except pa.ArrowException as error:
            raise ScoreError(f"not a readable Parquet file: {error}", place=str(file)) from None

    def batches(self, columns: Sequence[int]) -> Iterator[Any]:
        for file in self.files:
            yield from self.read(file, columns)

    def read(self, file: Path, columns: Sequence[int], groups: Sequence[int] | None = None) -> Iterator[Any]:
        names, reader = [self.header[at] for at in columns], self._open(file)
        if missing := [name for name in names if name not in reader.schema_arrow.names]:
            raise ScoreError(f"no column {missing[0]!r}, which the folder's first file has", place=str(file))
        try:
            for batch in reader.iter_batches(
                max(1, min(BATCH_ROWS, 2_000_000 // len(names))), groups, names, use_threads=False
            ):
                arrays = {str(at): batch.column(name) for at, name in zip(columns, names, strict=True)}
                yield pa.table({at: _widened(array, self.schema.field(int(at)).type) for at, array in arrays.items()})
        except (pa.ArrowException, OSError) as error:
            raise ScoreError(
                f"the file is damaged, or its columns differ from the first file's: {error}", place=str(file)
            ) from None


def _widened(array: Any, first_type: Any) -> Any:
    """The files of a folder may differ in a column's width. Nothing is narrowed."""
    if pa.types.is_floating(first_type):
        return array.cast(pa.float64())
    return array if array.type == first_type else array.cast(first_type)
