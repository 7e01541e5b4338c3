"""Scores as they come in Python: arrays, or pandas, Polars and Arrow tables matched by column name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from decispec.io.columns import Header, locate
from decispec.solver.rows import Rows
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec


def column_names(table: Any) -> list[Any] | None:
    """None for what is not a table."""
    if isinstance(table, Mapping):
        return list(table)
    names = getattr(table, "column_names", None) or getattr(table, "columns", None)
    return None if names is None else list(names)


def as_rows(
    spec: Spec,
    scores: Any,
    lengths: Any = None,
    inputs: Any = None,
    truth: Any = None,
    with_truth: bool = False,
    need_inputs: bool = True,
) -> Rows:
    """A table may hold the inputs and the truth too. What is passed apart from it comes first."""
    keys = column_names(scores)
    if keys is None:
        return Rows(scores, lengths, inputs, truth)
    import pyarrow as pa

    from decispec.io.records import Records
    from decispec.io.table_rows import to_rows

    names = [str(key) for key in keys]
    reads_inputs = inputs is None and (need_inputs or Header(names).has(spec.inputs))
    columns = locate(spec, names, with_truth and truth is None, spec.inputs if reads_inputs else (), is_frame=True)
    try:
        table = pa.table({str(at): to_arrow(scores[keys[at]]) for at in columns.used})
    except (pa.ArrowException, TypeError) as error:
        raise ScoreError(f"the table's columns cannot be read: {error}") from None
    data = to_rows(spec, columns, Records(table, names, "row {}".format))
    data.lengths = lengths
    if inputs is not None:
        data.inputs = inputs
    if truth is not None:
        data.truth, data.truth_place = truth, None
    return data


def to_arrow(column: Any) -> Any:
    import pyarrow as pa

    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    try:
        return pa.array(column)
    except pa.ArrowException:  # cells that are arrays of several axes
        return pa.array([cell.tolist() if hasattr(cell, "tolist") else cell for cell in column])
