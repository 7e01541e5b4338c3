"""A Dask frame, or Parquet at a path or a URL, as delayed Arrow tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from dask.delayed import Delayed, delayed
from dask.utils import natural_sort_key
from fsspec import AbstractFileSystem, url_to_fs
from fsspec.implementations.local import LocalFileSystem
from pyarrow.parquet import ParquetFile

from decispec.io.files.parquet import Parquet
from decispec.io.files.parts import widened, widest
from decispec.io.frames import to_arrow
from decispec.spec.errors import ScoreError


@dataclass(frozen=True)
class Partitions:
    """A table in parts. `read` gives some columns of each part, named by their positions in the header."""

    name: str
    header: Sequence[str]
    read: Callable[[list[int]], list[Delayed]]
    is_frame: bool = False
    sizes: list[int] | None = None  # where they are known without reading
    schema: pa.Schema | None = None  # likewise


def columns_of(frame: Any, columns: list[int]) -> pa.Table:
    """The levels of the index follow the columns."""
    width = frame.shape[1]
    found = {at: frame.iloc[:, at] if at < width else frame.index.get_level_values(at - width) for at in columns}
    return pa.table({str(at): to_arrow(column) for at, column in found.items()})


def of_frame(parts: Sequence[Delayed], empty: Any) -> Partitions:
    """Ids and inputs may stand in a named index."""
    header = [str(name) for name in empty.columns]
    if all(name is not None and str(name) not in header for name in empty.index.names):
        header += [str(name) for name in empty.index.names]
    return Partitions("", header, lambda columns: [delayed(columns_of)(part, columns) for part in parts], True)


class RemoteParquet:
    """A file, a folder or a glob on a file system of fsspec's, in the natural order of the names."""

    def __init__(self, system: AbstractFileSystem, path: str, name: str) -> None:
        self.system, self.name = system, name
        self.files = sorted(self._listed(path), key=natural_sort_key)
        if not self.files:
            raise ScoreError("no Parquet files were found", place=name)
        schemas, self.groups = [], []
        for file in self.files:
            with self._opened(file) as reader:
                schemas.append(reader.schema_arrow)
                self.groups.append([reader.metadata.row_group(i).num_rows for i in range(reader.num_row_groups)])
        filled = [schema for schema, sizes in zip(schemas, self.groups, strict=True) if sum(sizes)] or schemas
        self.header = list(filled[0].names)
        types = ([field.type for each in filled for field in each if field.name == name] for name in self.header)
        self.schema = pa.schema(zip(self.header, map(widest, types), strict=True), filled[0].metadata)

    def _listed(self, path: str) -> Iterator[str]:
        """Within a folder, names such as `_SUCCESS` and `.part.crc` are no data."""
        for match in [path] if self.system.exists(path) else self.system.glob(path):
            for file in self.system.find(match):
                below = file.removeprefix(match if match == path else match.rpartition("/")[0])
                if not any(part.startswith(("_", ".")) for part in below.split("/")):
                    yield file

    @contextmanager
    def _opened(self, file: str) -> Iterator[ParquetFile]:
        with self.system.open(file, "rb") as stream:
            try:
                yield ParquetFile(stream)
            except pa.ArrowException as error:
                cause = f"not a readable Parquet file, or its columns differ from the other files': {error}"
                raise ScoreError(cause, place=self.system.unstrip_protocol(file)) from None

    def read(self, file: str, columns: Sequence[int], groups: Sequence[int]) -> Iterator[pa.Table]:
        names = [self.header[at] for at in columns]
        with self._opened(file) as reader:
            if missing := [name for name in names if name not in reader.schema_arrow.names]:
                raise pa.ArrowInvalid(f"no column {missing[0]!r}")
            table = reader.read_row_groups(groups, names, use_threads=False)
            stored = {at: table[self.header[at]].combine_chunks() for at in columns}
            arrays = {str(at): widened(column, self.schema.field(at).type) for at, column in stored.items()}
        yield pa.table(arrays)


def is_url(path: str) -> bool:
    return "://" in path


def open_parquet(path: str, storage_options: Mapping[str, Any] | None = None) -> Parquet | RemoteParquet:
    if not is_url(path):
        if storage_options:
            raise ValueError(f"storage_options are for a URL, and {path!r} is none")
        return Parquet(Path(path), path)
    try:
        system, inner = url_to_fs(path, **(storage_options or {}))
    except (ImportError, ValueError) as error:  # fsspec names the protocol, or the package that it needs
        raise ScoreError(str(error), place=path) from None
    if isinstance(system, LocalFileSystem) and system.exists(inner):
        return Parquet(Path(inner), path)
    return RemoteParquet(system, inner.rstrip("/") or inner, path)


def _read_group(source: Any, file: Path | str, group: int, columns: list[int]) -> pa.Table:
    return pa.concat_tables(source.read(file, columns, [group]))


def of_parquet(source: Parquet | RemoteParquet) -> Partitions:
    """Workers read the row groups themselves, so they must see the files under the same paths."""
    groups = [
        (file, i, size)
        for file, sizes in zip(source.files, source.groups, strict=True)
        for i, size in enumerate(sizes)
        if size
    ]
    shared = delayed(source)

    def read(columns: list[int]) -> list[Delayed]:
        parts = [delayed(_read_group)(shared, file, i, columns) for file, i, _ in groups]
        return parts or [delayed(pa.table({str(at): pa.array([], source.schema.field(at).type) for at in columns}))]

    sizes = [size for _, _, size in groups] or [0]
    return Partitions(source.name, source.header, read, sizes=sizes, schema=source.schema)
