"""Decisions as a Dask frame, with the index of the scores and with types that Parquet can hold."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask import config
from dask.delayed import Delayed, delayed

from decispec.dask.partitions import Plan, Task, numbered, plan
from decispec.dask.sources import Partitions, columns_of, of_frame, of_parquet, open_parquet
from decispec.decoder import Decoder, OnError
from decispec.io.result_table import to_pandas
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike


def _series(column: pa.ChunkedArray) -> pd.Series:
    """numpy has no whole number that is missing, and a float would round large ids."""
    has_gaps = pa.types.is_integer(column.type) and column.null_count
    return column.to_pandas(types_mapper=pd.ArrowDtype if has_gaps else None)


def _declared(column: pa.ChunkedArray) -> pd.Series:
    """An empty column for Dask's `meta`, from which it takes a Parquet schema, and where objects would pass for text.

    The partitions themselves keep Python's lists and dates: pandas cannot read back a file written from Arrow lists.
    """
    series = _series(column)
    return column.to_pandas(types_mapper=pd.ArrowDtype) if series.dtype == object else series


def _indexed(frame: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """Dask cannot write an index that shares its name with a column."""
    return frame.set_axis(index.set_names([None if name in frame else name for name in index.names]))


def _frame(table: pa.Table, index: pd.Index) -> pd.DataFrame:
    return _indexed(to_pandas(table).assign(id=_series(table["id"])), index)


def _meta(decoder: Decoder, id_type: pa.DataType, index: pd.Index) -> pd.DataFrame:
    empty = decoder.decode([], inputs=decoder.spec.usual_inputs()).to_frame("arrow")
    empty = empty.set_column(0, "id", pa.array([], id_type))
    return _indexed(pd.DataFrame({name: _declared(empty[name]) for name in empty.column_names}), index)


def _index_of(table: pa.Table, names: Sequence[str | None]) -> pd.Index:
    levels = [_series(column) if table.num_rows else _declared(column) for column in table.columns]
    return pd.MultiIndex.from_arrays(levels, names=names) if len(levels) > 1 else pd.Index(levels[0]).rename(names[0])


def _stored_index(source: Partitions) -> tuple[pd.Index, list[Delayed]] | None:
    """An empty index and each partition's, where pandas or Dask saved one as columns."""
    saved = source.schema.pandas_metadata if source.schema is not None else None
    fields = saved["index_columns"] if saved else []
    if source.schema is None or not fields or not all(field in source.header for field in fields):
        return None
    names = [None if field.startswith(("__index_level_", "__null_dask_index__")) else field for field in fields]
    parts = source.read([source.header.index(field) for field in fields])
    return _index_of(source.schema.empty_table().select(fields), names), [delayed(_index_of)(p, names) for p in parts]


def _lazy_frame(
    decoder: Decoder, planned: Plan, index: tuple[pd.Index, list[Delayed]] | None, divisions: tuple[Any, ...] | None
) -> Any:
    """It has the partitions of the scores, and their divisions."""
    if index is None or planned.is_long:
        spans = pairwise(accumulate(planned.sizes, initial=0))
        index, divisions = (pd.RangeIndex(0), [delayed(pd.RangeIndex)(*span) for span in spans]), None
    meta = _meta(decoder, planned.id_type, index[0])
    parts = [delayed(_frame)(table, own) for table, own in zip(planned.tables, index[1], strict=True)]
    # Dask would otherwise turn every column of objects into text, lists too.
    with config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(parts, meta, divisions, verify_meta=False)


def _size(part: pd.DataFrame) -> pd.Series:
    return pd.Series([len(part)])


def _decoded_alone(task: Task, id_type: pa.DataType, part: pd.DataFrame, end: pd.Series) -> pd.DataFrame:
    table = numbered(columns_of(part, task.columns.used), end.item() - len(part))
    return _frame(task.run(id_type, table), part.index)


def _looked_up(part: pd.DataFrame, end: pd.Series, decided: pa.Table) -> pd.DataFrame:
    return _frame(decided.slice(end.item() - len(part), len(part)), part.index)


def _mapped_frame(decoder: Decoder, planned: Plan, scores: Any) -> Any:
    """Without divisions, Dask lines a column up with its frame only if it was mapped from that frame.

    Otherwise it shuffles both by their index, which mixes up the rows that share one, as those of several files do.
    Dask may yet merge the partitions, so each learns its place only when it is computed.
    """
    ends = scores.map_partitions(_size, meta=(None, "int64")).cumsum()
    options = {"meta": _meta(decoder, planned.id_type, scores._meta.index), "enforce_metadata": False}
    if decoder.spec.decides_together:
        return scores.map_partitions(_looked_up, ends, delayed(pa.concat_tables)(planned.tables), **options)
    return scores.map_partitions(partial(_decoded_alone, planned.task, planned.id_type), ends, **options)


def decode(
    spec: SpecLike | Decoder,
    scores: Any,
    *,
    on_error: OnError = "raise",
    time_limit: float | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """A Dask frame with the columns of `decispec decode`, in the order of the rows and with their index.

    `scores` is a Dask frame, or the path or URL of Parquet files; `storage_options` go to the URL's file system. A
    frame, a table of sequences or a batch with limits is gone through once at the call, to number its rows and to find
    the sequences and groups that span partitions.
    """
    decoder = spec if isinstance(spec, Decoder) else Decoder(spec)
    one_output(decoder.spec, "decoding on Dask")
    if on_error not in ("raise", "mark"):
        raise ValueError(f"on_error must be 'raise' or 'mark', not {on_error!r}")
    if isinstance(scores, str | os.PathLike):
        source = of_parquet(open_parquet(str(os.fspath(scores)), storage_options))
        index, divisions = _stored_index(source), None
    elif isinstance(scores, dd.DataFrame):
        if storage_options:
            raise ValueError("storage_options are for a URL, not for a frame")
        optimized = scores.optimize()  # which may merge partitions, and so change the divisions
        parts = optimized.to_delayed(optimize_graph=False)
        source = of_frame(parts, scores._meta)
        index = scores._meta.index, [part.index for part in parts]
        divisions = optimized.divisions if optimized.known_divisions else None
    else:
        raise TypeError(f"scores must be a Dask frame or the path of Parquet files, not {type(scores).__name__}")
    planned = plan(decoder, source, mark=on_error == "mark", time_limit=time_limit)
    if source.is_frame and divisions is None and not planned.is_long:
        return _mapped_frame(decoder, planned, scores)
    return _lazy_frame(decoder, planned, index, divisions)
