"""Decoding a Dask frame or partitioned Parquet. Tasks are pure, so the work of a lost worker is simply redone."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.decoder import Decoder, OnError, decide
from decispec.io.columns import Columns, locate
from decispec.io.files.parquet import Parquet
from decispec.io.frames import to_arrow
from decispec.io.records import Records
from decispec.io.result_table import to_pandas
from decispec.io.table_rows import to_rows
from decispec.result import result_table
from decispec.solver.answer import Control
from decispec.spec.errors import missing_extra
from decispec.spec.loading.reading import SpecLike

try:
    import dask.dataframe as dd
    from dask import config
    from dask.base import compute
    from dask.delayed import delayed
except ImportError:
    raise missing_extra("dask", "decoding on Dask") from None

__all__ = ["decode"]
_ROW = "row"  # each record's number in the whole table; other columns are named by position


@dataclass(frozen=True)
class Task:
    """What a worker needs to decode one partition."""

    decoder: Decoder
    header: Sequence[str]
    columns: Columns
    name: str = ""
    top: int | None = None
    mark: bool = False
    time_limit: float | None = None
    details: bool = False

    def run(self, *parts: pa.Table) -> pa.Table:
        table = pa.concat_tables(parts, promote_options="permissive")
        numbers = table[_ROW].to_numpy()
        prefix = f"{self.name}, " if self.name else ""
        records = Records(table, self.header, lambda row: f"{prefix}row {numbers[row]}")
        rows = to_rows(self.decoder.spec, self.columns, records)
        rows.ids = pa.array(numbers) if rows.ids is None else rows.ids
        results = decide(self.decoder, rows, Control(self.time_limit), self.top or 1, self.mark)
        return result_table(results, details=self.details, ranked=self.top is not None)


def _read_group(source: Parquet, file: Path, group: int, columns: list[int]) -> pa.Table:
    return pa.concat_tables(source.read(file, columns, [group]))


def _from_frame(frame: Any, columns: list[int]) -> pa.Table:
    return pa.table({str(at): to_arrow(frame.iloc[:, at]) for at in columns})


def _ids(table: pa.Table, at: int) -> pa.Array:
    return Records(table, (), str).ids(at)


def _survey(table: pa.Table, at: int | None) -> tuple[int, list[Any]]:
    return table.num_rows, [] if at is None else _ids(table, at).unique().to_pylist()


def _share(
    table: pa.Table, first: int, at: int | None = None, ids: list[Any] | None = None, keep: bool = True
) -> pa.Table:
    """The partition's numbered rows; with `ids`, only those that have one of them, or only the others."""
    table = table.append_column(_ROW, pa.array(np.arange(first, first + table.num_rows)))
    if at is None or not ids:
        return table
    listed = pc.is_in(_ids(table, at), pa.array(ids, _ids(table, at).type))
    return table.filter(listed if keep else pc.invert(listed))


def decoded_tables(task: Task, parts: list[Any], sizes: list[int] | None = None) -> list[Any]:
    """A delayed Arrow table for each partition. A sequence is decoded in the partition where it first appears."""
    spec, work = task.decoder.spec, delayed(task)
    at = task.columns.id if spec.traits.is_ordered else None
    if sizes is None or at is not None:
        surveys = compute(*(delayed(_survey)(part, at) for part in parts))
    else:
        surveys = [(size, []) for size in sizes]
    homes: dict[Any, int] = {}
    shares: list[list[Any]] = []
    first = 0
    for i, (part, (size, ids)) in enumerate(zip(parts, surveys, strict=True)):
        away: dict[int, list[Any]] = {}
        for each in ids:
            if (home := homes.setdefault(each, i)) != i:
                away.setdefault(home, []).append(each)
        for home, theirs in away.items():
            shares[home].append(delayed(_share)(part, first, at, theirs))
        leaving = [each for theirs in away.values() for each in theirs]
        shares.append([delayed(_share)(part, first, at, leaving, keep=False)])
        first += size
    if spec.batch:  # the limits hold for the whole batch, so one worker gets all of it
        shares = [[share for own in shares for share in own]]
    return [work.run(*own) for own in shares]


def parquet_tables(decoder: Decoder, source: Parquet, **options: Any) -> list[Any]:
    """Workers read the row groups themselves, so they must see the files under the same paths."""
    columns = locate(decoder.spec, source.header, False, decoder.spec.inputs)
    groups = [
        (file, i, size)
        for file, sizes in zip(source.files, source.groups, strict=True)
        for i, size in enumerate(sizes)
        if size
    ]
    shared = delayed(source)
    parts = [delayed(_read_group)(shared, file, i, columns.used) for file, i, _ in groups]
    parts = parts or [delayed(pa.table({str(at): pa.array([], pa.string()) for at in columns.used}))]
    return decoded_tables(
        Task(decoder, source.header, columns, source.name, **options),
        parts,
        [size for _, _, size in groups] or [0],
    )


def decode(
    spec: SpecLike | Decoder, scores: Any, *, on_error: OnError = "raise", time_limit: float | None = None
) -> Any:
    """A Dask frame with the columns of `decispec decode`, in the order of the rows.

    `scores` is a Dask frame, or the path of a Parquet file or folder. A frame, or a table of sequences, is gone through
    once at the call, to number its rows and to find the sequences that span partitions.
    """
    decoder = spec if isinstance(spec, Decoder) else Decoder(spec)
    if on_error not in ("raise", "mark"):
        raise ValueError(f"on_error must be 'raise' or 'mark', not {on_error!r}")
    is_path = isinstance(scores, str | os.PathLike)
    if not (is_path or isinstance(scores, dd.DataFrame)):
        raise TypeError(f"scores must be a Dask frame or the path of Parquet files, not {type(scores).__name__}")
    source = Parquet(Path(scores), str(scores)) if is_path else None
    empty = source.schema.empty_table().to_pandas(ignore_metadata=True) if source else scores._meta
    header = [str(name) for name in empty.columns]
    columns = locate(decoder.spec, header, False, decoder.spec.inputs, is_frame=not is_path)
    task = Task(decoder, header, columns, mark=on_error == "mark", time_limit=time_limit)
    if source:
        tables = parquet_tables(decoder, source, mark=task.mark, time_limit=time_limit)
    else:
        tables = decoded_tables(task, [delayed(_from_frame)(part, columns.used) for part in scores.to_delayed()])
    meta = to_pandas(result_table([decoder.decode([], inputs=dict.fromkeys(decoder.spec.inputs, 0.0))]))
    if columns.id is not None:
        meta["id"] = empty.iloc[:, columns.id].reset_index(drop=True)
    # Dask would otherwise turn every column of objects into text, lists too.
    with config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([delayed(to_pandas)(table) for table in tables], meta, verify_meta=False)
