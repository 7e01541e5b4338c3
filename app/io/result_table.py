"""Results as Arrow tables. The schema depends on the spec alone, so that chunks always fit together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from decispec.result import STATUSES, Result
from decispec.spec.model import Spec


def _decisions(spec: Spec, result: Result) -> Any:
    if spec.is_single:
        return pa.array(spec.actions, pa.string()).take(pa.array(result.indices, mask=result.indices < 0))
    if spec.form == "tree" and spec.output.labels:
        arcs = [None if row is None else [tuple(arc) for arc in row] for row in result.outputs]
        return pa.array(arcs, pa.list_(pa.struct([("head", pa.int64()), ("label", pa.string())])))
    return pa.array(result.outputs, pa.list_(pa.string() if spec.output.names else pa.int64()))


def _one_rank(result: Result, first_id: int, details: bool, rank: int | None) -> Any:
    def numbers(values: Any) -> Any:
        return pa.nulls(len(result), pa.float64()) if values is None else pa.array(values, from_pandas=True)

    columns = {"id": pa.array(np.arange(first_id, first_id + len(result))) if result._ids is None else result._ids}
    if rank is not None:
        columns["rank"] = pa.array(np.full(len(result), rank))
    columns["decision"] = _decisions(result._program.spec, result)
    columns["expected_loss"] = numbers(result.expected_loss)
    columns["status"] = pa.array(STATUSES, pa.string()).take(result._codes)
    if result.value is not None:
        columns["value"] = numbers(result.value)
    if details:
        if result.log_probability is not None:
            columns["log_probability"] = numbers(result.log_probability)
        columns["method"], columns["bound"] = pa.array(result.method, pa.string()), numbers(result.bound)
        errors = result.errors
        columns["error"] = pa.array([errors.get(row) for row in range(len(result))], pa.string())
    return pa.table(columns)


def result_table(ranks: Sequence[Result], first_id: int = 0, details: bool = False, ranked: bool = False) -> Any:
    """Rows with no id of their own are numbered from `first_id`. With `ranked`, a row's k answers stand together."""
    tables = [_one_rank(result, first_id, details, i if ranked else None) for i, result in enumerate(ranks, 1)]
    if len(tables) == 1:
        return tables[0]
    return pa.concat_tables(tables).take(np.arange(len(ranks) * len(ranks[0])).reshape(len(ranks), -1).T.ravel())


def plain(cell: Any) -> Any:
    """An Arrow cell in the form of `Result.outputs`, where a labelled arc is a pair."""
    holds_arcs = isinstance(cell, list) and cell and isinstance(cell[0], dict)
    return [list(arc.values()) for arc in cell] if holds_arcs else cell


def to_pandas(table: Any) -> Any:
    """Lists stay lists, where Arrow would make arrays of them, and floats of a matching's columns."""
    import pandas

    frame = table.to_pandas()
    if pa.types.is_list(table["decision"].type):
        frame["decision"] = pandas.Series([plain(cell) for cell in table["decision"].to_pylist()], dtype=object)
    return frame
