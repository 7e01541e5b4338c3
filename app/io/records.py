"""From the columns of an Arrow table to scores, inputs and truth."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.columns import Columns
from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.outputs import Space, space_of
from decispec.solver.rows import Rows
from decispec.solver.scores.layouts import Layout
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.dialect import composed
from decispec.spec.loading.tables.numbers import parse_number
from decispec.spec.model import Spec
from decispec.spec.supply import Supply

_MARKS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_ID_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_nested(column: pa.Array) -> bool:
    return hasattr(column.type, "value_type") and not pa.types.is_dictionary(column.type)


@dataclass(frozen=True)
class Records:
    """Some rows of a table. Each column is named by its position in the header."""

    table: pa.Table
    header: Sequence[str]
    place: Callable[[int], str]  # of a row of this table
    mark: str | None = None  # the file's decimal mark, where known

    def column(self, at: int) -> pa.Array:
        column = self.table.column(str(at)).combine_chunks()
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column

    def ids(self, at: int) -> pa.Array:
        """Of a type that every output format can write."""
        column = self.column(at)
        if is_text(column) or any(is_kept(column.type) for is_kept in _ID_TYPES):
            return column
        try:
            return column.cast(pa.string())
        except pa.ArrowException:
            raise ScoreError(f"the ids are {column.type}, not text or numbers") from None

    def numbers(self, at: int, unread: dict[int, str], words: dict[str, float] | None = None) -> Floats:
        """A cell that is no number becomes NaN, and its cause goes into `unread`."""
        column, name = self.column(at), self.header[at].strip()
        try:
            if is_text(column) and self.mark == ",":
                if pc.any(pc.match_substring(column, ".")).as_py():
                    raise pa.ArrowInvalid
                column = pc.replace_substring(column, ",", ".")
            return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        except pa.ArrowNotImplementedError:
            raise ScoreError(f"the column {name!r} holds {column.type}, not numbers") from None
        except pa.ArrowInvalid:
            values = np.full(len(column), np.nan)
        for row, cell in enumerate(self.column(at).to_pylist()):
            try:
                values[row] = self._number(str(cell or "").strip(), words or {})
            except ValueError as error:
                unread.setdefault(row, f"column {name!r}: {error}")
        return values

    def _number(self, cell: str, words: dict[str, float]) -> float:
        number = words.get(cell.lower(), parse_number(cell, self.mark))
        if number is None:
            raise ValueError(f"{cell[:60]!r} is not a number" if cell else "the cell is empty")
        return number

    def lists(self, at: int) -> list[Any]:
        """A column of lists, or of their JSON."""
        column = self.column(at)
        if not is_text(column):
            return list(column.to_pylist())
        cells = []
        for row, cell in enumerate(column.to_pylist()):
            try:
                cells.append(json.loads(cell))
            except (TypeError, ValueError, RecursionError):
                cause = f'column {self.header[at]!r}: expected a JSON list such as ["a", "b"], found {str(cell)[:60]!r}'
                raise ScoreError(cause, place=self.place(row)) from None
        return cells

    def holds_lists(self, at: int) -> bool:
        column = self.column(at)
        return is_nested(column) or (is_text(column) and len(column) > 0 and str(column[0]).lstrip().startswith("["))


def to_rows(spec: Spec, columns: Columns, records: Records) -> Rows:
    space = space_of(spec)
    unread: dict[int, str] = {}
    rows = Rows(_scores(space.layout, columns, records, unread), place=records.place, unread=unread)
    rows.inputs = {name: records.numbers(at, unread) for name, at in columns.inputs.items()} or None
    rows.ids = None if columns.id is None else records.ids(columns.id)
    is_flat = isinstance(rows.scores, np.ndarray) and rows.scores.ndim == 2
    is_long = is_flat and spec.traits.is_ordered  # a row of the table for each position
    if columns.truth:
        rows.truth = _truth(space, columns, records, is_long)
    return _gather_sequences(columns, records, rows) if is_long else rows


def _scores(layout: Layout, columns: Columns, records: Records, unread: dict[int, str]) -> Array | list[Any]:
    if len(columns.scores) == 1 and records.holds_lists(columns.scores[0]):
        column = records.column(columns.scores[0])
        if is_nested(column) and pa.types.is_floating(column.type.value_type) and not column.null_count:
            lengths = pc.list_value_length(column).to_numpy()
            if len(lengths) and (lengths == lengths[0]).all():
                return np.asarray(column.flatten().to_numpy(zero_copy_only=False)).reshape(len(column), -1)
        return records.lists(columns.scores[0])
    scores = np.empty((records.table.num_rows, len(columns.scores)))
    for i, at in enumerate(columns.scores):
        scores[:, i] = records.numbers(at, unread)
    return layout.from_columns(scores)


def _marks(spec: Spec, columns: Columns, records: Records) -> Mask:
    """(rows, labels), from a column of 0 and 1 for each label."""
    marks = np.column_stack([records.numbers(at, {}, _MARKS) for at in columns.truth])
    wrong = np.asarray(~np.isin(marks, (0, 1)).all(1))
    has_one_true = spec.traits.supplies[0] is Supply.DISTRIBUTION
    if has_one_true:
        wrong |= marks.sum(1) != 1
    if wrong.any():
        cause = "the truth columns must hold 0 or 1" + (", with one 1 in each row" if has_one_true else "")
        raise ScoreError(cause, place=records.place(int(wrong.argmax())))
    return marks.astype(bool)


def _truth(space: Space, columns: Columns, records: Records, is_long: bool) -> Array | list[Any]:
    at, labels = columns.truth[0], space.output.labels
    if columns.truth_is_marks:
        return space.truth_from_marks(_marks(space.spec, columns, records))
    if not is_long and space.truth_is_listed(records.holds_lists(at)):
        return records.lists(at)
    column = records.column(at)
    if is_text(column) and all(label == label.strip() for label in labels):
        column = pc.utf8_trim_whitespace(column)
    if is_text(column) and not all(label.isascii() for label in labels):
        column = _respelt(column, labels)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _respelt(column: pa.Array, labels: Sequence[str]) -> pa.Array:
    """Cells that differ from a label only in how an accent is stored become that label."""
    spellings = {composed(label): label for label in labels}
    if len(spellings) < len(labels):
        return column
    encoded = column.dictionary_encode()
    names = [spellings.get(composed(name), name) for name in encoded.dictionary.to_pylist()]
    return pa.array(names, pa.string()).take(encoded.indices)


def run_starts(ids: pa.Array) -> Ints:
    """Where each run of equal ids begins."""
    codes = ids.dictionary_encode(null_encoding="encode").indices.to_numpy()
    return np.flatnonzero(np.diff(codes, prepend=-1))


def _gather_sequences(columns: Columns, records: Records, words: Rows) -> Rows:
    """A long table has a row for each position. Sequences come in the order in which their ids are first met."""
    if words.ids is None:
        raise ScoreError("a table of sequences needs a column that tells them apart; name it with `table.id`")
    missing = words.ids.is_null() if not is_text(words.ids) else pc.equal(words.ids.fill_null(""), "")
    if pc.any(missing).as_py():
        raise ScoreError("the id is empty", place=records.place(pc.index(missing, True).as_py()))
    encoded = words.ids.dictionary_encode()
    owners = encoded.indices.to_numpy()
    unread: dict[int, str] = {}
    positions = np.arange(len(owners)) if columns.position is None else records.numbers(columns.position, unread)
    if unread:
        raise ScoreError(unread[min(unread)], place=records.place(min(unread)))
    order = np.lexsort((positions, owners))
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    if columns.position is not None:
        steps = np.diff(positions[order], prepend=np.nan)
        steps[starts] = 1
        if (wrong := (steps != 1) | (positions[order] % 1 != 0)).any():
            row, step = int(order[wrong.argmax()]), steps[wrong.argmax()]
            what = "is given twice" if step == 0 else "follows a gap" if step > 1 else "is not a whole number"
            raise ScoreError(f"position {positions[row]:g} of {str(words.ids[row])!r} {what}", place=records.place(row))

    def split(values: Array) -> list[Array]:
        return np.split(values[order], starts[1:]) if len(starts) else []

    faulty = {int(owners[row]): row for row in sorted(words.unread, reverse=True)}
    return Rows(
        split(words.scores),
        truth=None if words.truth is None else split(words.truth),
        ids=encoded.dictionary,
        place=lambda i: f"{records.place(faulty.get(i, int(order[starts[i]])))} (id {encoded.dictionary[i]})",
        unread={owner: words.unread[row] for owner, row in faulty.items()},
    )
