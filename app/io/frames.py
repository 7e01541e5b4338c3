"""Scores as they come in Python: arrays and lists, or tables and records that are matched by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from decispec.io.columns import Header, expected_of, locate, note_unread_padding
from decispec.io.packing import SURVEYED_ROWS, is_container
from decispec.solver.outputs import space_of
from decispec.solver.rows import NO_TOKENS, Rows, Tokens
from decispec.solver.scores.named import has_labelled_axes, is_list, is_number, is_record, is_title_of_names, plain
from decispec.solver.scores.names import Names
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec

_ANY_DEPTH = 9  # of a cell that does not show its own


def column_names(table: Any) -> list[Any] | None:
    """None for what is not a table."""
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray):
        return list(table.dtype.names) if table.dtype.names else None
    if hasattr(table, "iloc") and table.ndim == 1:  # a Series answers to any name in its index
        return None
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
    weights: Any = None,
    others: Collection[str] = (),
    tokens: Tokens = NO_TOKENS,
) -> Rows:
    """A table may hold the inputs, truth, weights, tokens and `others` too. What is passed apart comes first."""
    if type(scores) is np.ndarray and scores.dtype.kind in "fiub":
        return Rows(scores, lengths, inputs, truth, weights=weights, tokens=tokens)
    records = _records(spec, scores)
    columns = _columns(spec, scores) if records is None else _transposed(records)
    if columns is None:
        return Rows(_without_idle_names(scores), lengths, inputs, truth, weights=weights, tokens=tokens)
    import pyarrow as pa

    from decispec.io.records import Records
    from decispec.io.score_cells import settled
    from decispec.io.table_rows import to_rows

    names = [str(key) for key, _ in columns]
    is_one_column = records is None and column_names(scores) is None

    def read(used: list[int], count: int | None = None) -> Records:
        if single := [names[at] for at in used if isinstance(columns[at][1], str)]:
            raise ScoreError(f"expected a value of {single[0]!r} for each row, found one text")
        arrays = {str(at): to_arrow(columns[at][1] if count is None else _head(columns[at][1], count)) for at in used}
        return Records(pa.table(arrays), names, "row {}".format)

    reads_inputs = inputs is None and (need_inputs or Header(names).has(spec.inputs))
    wanted = with_truth and truth is None, spec.inputs if reads_inputs else ()
    found = locate(
        spec,
        names,
        *wanted,
        is_frame=True,
        are_records=records is not None,
        may_search=True,
        scores_at=0 if is_one_column else None,
        others=() if is_one_column else others,
    )
    # Texts are passed on as they are, since Arrow has no type for a mix of dates, numbers and words.
    texts = {name: columns[at][1] for name, at in found.inputs.items() if name in spec.text_inputs}
    found = replace(found, inputs={name: at for name, at in found.inputs.items() if name not in texts})
    try:
        count = len(columns[found.scores[0]][1]) if found.scores else None
        found = found.without([at for at in found.beside if not _is_column(columns[at][1], count)])
        found = settled(spec, found, lambda used: read(used, SURVEYED_ROWS))
        if records is not None:
            for at in found.scores:
                columns[at] = names[at], _with_strays(columns[at][1], records)
        table = read(found.used or [0])
    except (pa.ArrowException, TypeError) as error:
        raise ScoreError(f"the table's columns cannot be read: {error}") from None
    data = to_rows(spec, found, table)
    data.lengths, data.tokens = data.lengths if lengths is None else lengths, tokens.over(data.tokens)
    if data.lengths is None:
        note_unread_padding(spec, names, data.tokens.names, "the table")
    data.weights = data.weights if weights is None else weights
    data.inputs = ({**(data.inputs or {}), **texts} or None) if inputs is None else inputs
    if truth is not None:
        data.truth, data.truth_place = truth, None
    return data


def to_arrow(column: Any) -> Any:
    """Cells that share no Arrow type become text, so that one odd cell spoils one row."""
    import pyarrow as pa

    from decispec.io.arrow import cell_text, json_ready

    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    first = _first(column)
    if isinstance(first, Mapping) or not (is_record(first) or has_labelled_axes(first)):  # Arrow would drop names
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(column)
    nulls = column.isna() if hasattr(column, "isna") else [False] * len(column)
    cells = [None if is_null else json_ready(cell) for cell, is_null in zip(column, nulls, strict=True)]
    if is_list(first) or isinstance(first, np.ndarray):  # cells of several axes
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(cells)
    return pa.array(map(cell_text, cells), pa.string())


def _first(cells: Any) -> Any:
    return next((cell for cell in islice(cells, SURVEYED_ROWS) if cell is not None), None)


def _head(column: Any, count: int) -> Any:
    return getattr(column, "iloc", column)[:count]


def _is_column(value: Any, count: int | None = None) -> bool:
    if isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0:
        return False
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and count in (None, len(value))


# Tables.


def _columns(spec: Spec, scores: Any) -> list[tuple[Any, Any]] | None:
    """The name and the cells of each column. None for an array, or a list of rows."""
    if (keys := column_names(scores)) is not None:
        is_pandas = hasattr(scores, "iloc")
        columns = [(key, scores.iloc[:, at] if is_pandas else scores[key]) for at, key in enumerate(keys)]
        return columns + _index_columns(spec, scores, keys)
    if not (hasattr(scores, "iloc") or hasattr(scores, "to_arrow") or hasattr(scores, "to_pylist")):
        return None
    index = _index_columns(spec, scores, ())
    if not index and is_number(_as_python(_first(scores))):
        return None
    return [("scores", scores), *index]


def _as_python(cell: Any) -> Any:
    return cell.as_py() if hasattr(cell, "as_py") else 0.0 if cell is None else cell


def _index_columns(spec: Spec, frame: Any, keys: Any) -> list[tuple[Any, Any]]:
    """The levels of a pandas index that the spec asks for by name, and that no column holds."""
    if not hasattr(frame, "iloc") or not any(frame.index.names):
        return []
    taken, expected = Header([str(key) for key in keys]), Header(list(dict.fromkeys(expected_of(spec).names)))
    return [
        (name, frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if isinstance(name, str) and expected.mentions(name) and not taken.mentions(name)
    ]


# Records.


def _records(spec: Spec, scores: Any) -> list[Any] | None:
    """The rows of a list of records, or one request as a list of one. None for all else."""
    if isinstance(scores, Mapping):
        return [scores] if _is_one_request(spec, scores) else None
    if hasattr(scores, "iloc"):
        is_row = scores.ndim == 1 and has_labelled_axes(scores) and _is_one_named_row(spec, scores)
        return [plain(scores)] if is_row else None
    if not (is_list(scores) or (isinstance(scores, np.ndarray) and scores.dtype == object and scores.ndim == 1)):
        return None
    first = _first(scores)
    if isinstance(first, Mapping) or (_is_named_row(first) and _has_a_name(spec, plain(first))):
        return [plain(row) for row in scores]
    return None


def _is_named_row(row: Any) -> bool:
    """A named tuple, a Spark row or a pandas Series."""
    return type(row) is not list and (is_record(row) or (has_labelled_axes(row) and not hasattr(row, "columns")))


def _has_a_name(spec: Spec, record: Mapping[Any, Any]) -> bool:
    expected = Header(expected_of(spec).names)
    return any(expected.mentions(str(key)) or not is_number(value) for key, value in record.items())


def _without_idle_names(scores: Any) -> Any:
    """Rows of numbers that have none of the spec's names, and are no mappings, are in the labels' order."""
    if is_list(scores) and len(scores) and _is_named_row(scores[0]):
        return [list(row) if _is_named_row(row) and not isinstance(row, Mapping) else row for row in scores]
    return scores


def _transposed(records: list[Any]) -> list[tuple[Any, Any]]:
    rows = [row if isinstance(row, Mapping) else {} for row in records]
    keys = dict.fromkeys(key for row in rows for key in row) or {"": None}  # one column keeps the number of rows
    return [(key, [row.get(key) for row in rows]) for key in keys]


def _with_strays(cells: list[Any], records: list[Any]) -> list[Any]:
    """A row that is no record stands in each cell of its scores, and so is never one that leaves its labels out."""
    return [
        cell if isinstance(row, Mapping) else "None" if row is None else row
        for cell, row in zip(cells, records, strict=True)
    ]


def _score_names(spec: Spec) -> Names:
    return Names(spec.columns if spec.scores.over else spec.output.labels)


def _is_one_named_row(spec: Spec, series: Any) -> bool:
    """Whether a Series is indexed by the names of one row, and not by the ids of many."""
    if all(map(_score_names(spec).has, series.index)):
        return is_number(series.iloc[0])
    if len(spec.columns) == 1 and series.dtype != object:
        return False
    return any(map(Header(expected_of(spec).names).mentions, map(str, series.index[:SURVEYED_ROWS]))) and not all(
        is_container(plain(cell)) for cell in series.iloc[:2]
    )


def _is_one_request(spec: Spec, given: Mapping[Any, Any]) -> bool:
    """Whether a mapping is one record, and not a dict of columns."""
    values = list(given.values())
    if not any(map(_is_column, values)):
        return bool(values) or spec.table.missing is not None
    try:
        found = locate(spec, [str(key) for key in given], False, (), is_frame=True)
    except ScoreError:
        return not all(map(_is_column, values)) or not any(is_container(plain(_first(cells))) for cells in values)
    if not found.scores or not _is_column(scores := values[found.scores[0]]):
        return True
    if found.id is not None and not _is_column(values[found.id]):
        return not found.are_named
    if found.are_named or found.id is not None or found.predicted is not None:
        return False
    axes, labels = len(space_of(spec).layout.axes), _score_names(spec)
    if axes == 0 and len(scores) == 2:  # two rows, or the scores of both labels beside their names
        listed = (values[at] for at in found.beside if is_title_of_names(list(given)[at]) and _is_column(values[at], 2))
        if any({labels.find(name) for name in names} == {0, 1} for names in listed):
            return True
    return len(scores) > 0 and _depth(_first(scores), labels) < axes


def _depth(cell: Any, labels: Names) -> int:
    """How many axes of scores a cell spans. A name with its number is less than a bare number, which may be a row."""
    cell = plain(_as_python(cell))
    if isinstance(cell, Mapping):
        is_entry = not any(labels.has(key) or is_container(plain(value)) for key, value in cell.items())
        return -1 if is_entry else 1 + max((_depth(value, labels) for value in cell.values()), default=0)
    if not is_list(cell):
        return 0 if is_number(cell) else _ANY_DEPTH
    if len(cell) == 2 and isinstance(cell[0], str):
        return -1
    return 1 + max(0, _depth(cell[0], labels)) if cell else _ANY_DEPTH
