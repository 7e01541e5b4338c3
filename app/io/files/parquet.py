"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from decispec.io.columns import Header
from decispec.io.files.parts import data_files, widened, widest
from decispec.io.files.tables import TableFile, batch_rows, native
from decispec.spec.errors import ScoreError

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


class Parquet(TableFile):
    """A file, or the `files` of a folder. Each column has a type that holds it in every file.

    A subfolder such as `day=1` gives its files a column, if that is one of the `expected` names.
    """

    def __init__(
        self, path: Path, name: str, files: Sequence[Path] | None = None, expected: Sequence[str] = ()
    ) -> None:
        self.name, self._folder, self._expected = name, path.absolute(), Header(expected)
        if files is None:
            files = data_files(path, name) if path.is_dir() else [path]
        self.files = [file.absolute() for file in files]
        if not self.files:
            raise ScoreError("the folder holds no Parquet files", place=name)
        self.groups: list[list[int]] = []
        schemas: list[pa.Schema] = []
        for file, reader in zip(self.files, map(self._open, self.files), strict=True):
            self.groups.append([reader.metadata.row_group(i).num_rows for i in range(reader.num_row_groups)])
            indexes = [(name, pa.int64()) for name in _ranges(reader)]
            keys = [(name, pa.string()) for name in self._keys(file, reader)]
            schemas.append(pa.schema([*reader.schema_arrow, *indexes, *keys], reader.schema_arrow.metadata))
        self.rows = sum(map(sum, self.groups))
        # The types in a file with no rows are a writer's guess.
        schemas = [schema for schema, sizes in zip(schemas, self.groups, strict=True) if sum(sizes)] or schemas[:1]
        self.schema, self._first_width = _united(schemas), len(schemas[0])
        self.header = list(self.schema.names)

    def _open(self, file: Path) -> ParquetFile:
        from pyarrow import parquet

        source = native(file)
        try:
            return parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise ScoreError(f"not a readable Parquet file: {error}", place=str(file)) from None

    def _keys(self, file: Path, reader: ParquetFile) -> dict[str, str | None]:
        """The columns that the folders above a file stand for, and their values."""
        pairs = (unquote(folder).partition("=") for folder in file.parent.parts[len(self._folder.parts) :])
        return {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
            for key, sign, value in pairs
            if sign and self._expected.mentions(key) and key not in reader.schema_arrow.names
        }

    def type_of(self, at: int) -> pa.DataType:
        return self.schema.field(at).type

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        for file, sizes in zip(self.files, self.groups, strict=True):
            if sum(sizes):
                yield from self.read(file, columns)

    def read(self, file: Path, columns: Sequence[int], groups: Sequence[int] | None = None) -> Iterator[pa.Table]:
        """These columns of one file, from the given row groups, which are adjacent, or from all."""
        reader = self._open(file)
        stored, ranges, keys = set(reader.schema_arrow.names), _ranges(reader), self._keys(file, reader)
        names = {at: self.header[at] for at in columns}
        for at, name in names.items():
            if at < self._first_width and not any(name in own for own in (stored, ranges, keys)):
                raise ScoreError(f"no column {name!r}, which the folder's first file has", place=str(file))
        first = sum(reader.metadata.row_group(i).num_rows for i in range(groups[0] if groups else 0))
        size = batch_rows(max(1, len(names)), most_cells=2_000_000)
        wanted = [name for name in names.values() if name in stored]
        try:
            for batch in reader.iter_batches(size, groups, wanted, use_threads=False):
                rows = slice(first, first := first + batch.num_rows)
                arrays = {name: batch.column(name) for name in wanted}
                arrays |= {name: _as_array(index[rows]) for name, index in ranges.items()}
                arrays |= {name: pa.repeat(value, batch.num_rows) for name, value in keys.items()}
                blank = pa.nulls(batch.num_rows)
                yield pa.table({str(at): widened(arrays.get(names[at], blank), self.type_of(at)) for at in columns})
        except (pa.ArrowException, OSError) as error:
            raise ScoreError(
                f"the file is damaged, or its columns differ from the first file's: {error}", place=str(file)
            ) from None


def _united(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The first file's columns, then those that only later files have."""
    types: dict[str, list[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            types.setdefault(field.name, []).append(field.type)
    first = schemas[0].names  # with any repeats, which are refused only if that column is needed
    later = list(types)[len(set(first)) :]
    return pa.schema([(name, widest(types[name])) for name in (*first, *later)], schemas[0].metadata)


def _ranges(reader: ParquetFile) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers as a range in the metadata, and not as a column."""
    try:
        indexes = (reader.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in indexes
            if isinstance(index, dict) and index["name"] is not None
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
    # Another tool may have filtered the rows and kept the metadata.
    size, stored = reader.metadata.num_rows, reader.schema_arrow.names
    return {name: index for name, index in ranges.items() if len(index) == size and name not in stored}


def _as_array(numbers: range) -> pa.Array:
    return pa.array(numbers.start + numbers.step * np.arange(len(numbers)))
