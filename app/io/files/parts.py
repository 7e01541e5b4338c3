"""The files of a folder that together hold one table, and the types that hold the columns of them all."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from decispec.io.arrow import as_text, decoded
from decispec.spec.errors import listing, printable
from decispec.spec.loading.tables.grid import Grid

_PARQUET = {".parquet", ".parq", ".pq"}
_TABLES = {".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".npy", ".npz"}
_REMARKS = {".md", ".rst", ".log", ".html", ".yaml", ".yml", ".png", ".crc"}
_FEW_BYTES = 100  # fewer than any array or workbook has
_MARKS = {"", ".crc"}  # of the hidden files that writers leave


def is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1" or file.suffix.lower() in _PARQUET


def data_files(folder: Path, name: str) -> list[Path]:
    """In the natural order of their names. What is left out is told, but for writers' own marks such as `_SUCCESS`."""
    files = sorted(_walk(folder, ()), key=_natural)
    hidden = {file for file in files if any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)}
    shown = [file for file in files if file not in hidden]
    has_parquet = any(map(is_parquet, shown))

    def is_data(file: Path) -> bool:
        if has_parquet:
            return is_parquet(file) or not file.suffix or _is_called_a_table(file)
        return file.suffix.lower() not in _REMARKS

    kept = dict.fromkeys(filter(is_data, shown))
    skipped = [file for file in files if file not in kept and not (file in hidden and file.suffix in _MARKS)]
    if skipped:
        names = listing(file.relative_to(folder) for file in skipped)
        logging.getLogger(__name__).warning(printable(f"{name}: not read, as hidden or no table: {names}"))
    return [file for file in kept if is_parquet(file) or not _is_blank(file)]


def _is_blank(file: Path) -> bool:
    """As Spark and pandas write a part with no rows and no header, gzipped or not."""
    return file.stat().st_size < _FEW_BYTES and not Grid(file).text().strip()


def _is_called_a_table(file: Path) -> bool:
    suffixes = {suffix.lower() for suffix in file.suffixes}
    return bool(suffixes & (_PARQUET | _TABLES)) and file.suffix.lower() not in _REMARKS


def _walk(folder: Path, above: Sequence[Path]) -> Iterator[Path]:
    """Unlike `rglob`, it follows links and does not pass over a folder that it cannot list."""
    if folder.resolve() in above:
        return
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _walk(entry, (*above, folder.resolve()))
        else:
            yield entry


def _natural(file: Path) -> list[int | str]:
    """Runs of digits compare as numbers, so `part.2` comes before `part.10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(file)))]


def widest(types: Sequence[pa.DataType]) -> pa.DataType:
    """A type that holds the values of all these without loss. Where no other does, text does."""
    plain = list(dict.fromkeys(decoded(pa.nulls(0, each)).type for each in dict.fromkeys(types) if each != pa.null()))
    if len(plain) <= 1:
        return plain[0] if plain else pa.null()
    integers = list(filter(pa.types.is_integer, plain))
    if len(integers) == len(plain) and pa.uint64() in plain and any(map(pa.types.is_signed_integer, plain)):
        return pa.decimal128(20, 0)
    has_fractions = any(map(pa.types.is_floating, plain))
    if has_fractions and all(
        pa.types.is_floating(each) or (each in integers and each.bit_width < 64) for each in plain
    ):
        return pa.float64()
    if not has_fractions:  # a float cannot hold every 64-bit integer, nor every decimal
        with suppress(pa.ArrowException):
            schemas = [pa.schema({"column": each}) for each in plain]
            unified = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            for each in plain:
                pa.nulls(0, each).cast(unified)
            return unified
    return pa.string()


def widened(column: pa.Array, wide: pa.DataType) -> pa.Array:
    column = decoded(column)
    if column.type == wide:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), wide)
    return as_text(column) if wide == pa.string() else column.cast(wide)
