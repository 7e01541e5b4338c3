"""Parquet files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from decispec.spec.errors import ScoreError

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

from decispec.io.files.tables import TableFile, batch_rows, native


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

        source = native(file)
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
        size = batch_rows(len(names), most_cells=2_000_000)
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
