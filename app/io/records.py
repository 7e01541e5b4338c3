"""From the columns of an Arrow table to scores, inputs and truth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.arrow import as_one_array, cells_of, decoded, is_nested, is_text
from decispec.io.columns import Columns
from decispec.io.literals import OPENING, parse_literal
from decispec.io.packing import SURVEYED_ROWS, Packing, holds_positions, names_column, record_fields
from decispec.io.predicted import of_predicted
from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.outputs import Space, space_of
from decispec.solver.rows import Rows
from decispec.solver.scores.blocks import as_array
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.named import Binder, is_number
from decispec.solver.scores.names import left_out
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.dialect import composed
from decispec.spec.loading.tables.numbers import parse_number
from decispec.spec.model import Spec
from decispec.spec.supply import Supply

_MARKS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_ID_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)


@dataclass(frozen=True)
class Records:
    """Some rows of a table. Each column is named by its position in the header."""

    table: pa.Table
    header: Sequence[str]
    place: Callable[[int], str]  # of a row of this table
    mark: str | None = None  # the file's decimal mark, where known

    def column(self, at: int) -> pa.Array:
        return decoded(self.table.column(str(at)).combine_chunks())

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

    def is_empty(self, at: int) -> Mask:
        column = self.column(at)
        empty = pc.equal(pc.utf8_trim_whitespace(column).fill_null(""), "") if is_text(column) else column.is_null()
        return np.asarray(empty.to_numpy(zero_copy_only=False))

    def lists(self, at: int) -> list[Any]:
        """A column of lists, or of their text."""
        unread: dict[int, str] = {}
        cells = self.cells(at, unread)
        if unread:
            raise ScoreError(unread[min(unread)], place=self.place(min(unread)))
        return cells

    def cells(self, at: int, unread: dict[int, str]) -> list[Any]:
        """Lists and records as Python's. Text that is neither becomes None, and its cause goes into `unread`."""
        column = self.column(at)
        cells = cells_of(column)
        for row, cell in enumerate(cells if is_text(column) else ()):
            try:
                cells[row] = parse_literal(cell or "")
            except ValueError as error:
                cells[row] = None
                cause = error if cell and cell.strip() else "the cell is empty"
                unread.setdefault(row, f"column {self.header[at].strip()!r}: {cause}")
        return cells

    def holds_lists(self, at: int) -> bool:
        """Lists, or their text, as the first cell that is not empty shows."""
        column = self.column(at)
        if not is_text(column):
            return is_nested(column)
        texts = (str(cell.as_py() or "").strip() for cell in column)
        return next(filter(None, texts), "").startswith("[")

    def holds_many(self, at: int) -> bool:
        """Whether any cell is a list or a record, or the text of one."""
        column = self.column(at)
        if not is_text(column):
            return is_nested(column) or pa.types.is_nested(column.type)
        return bool(pc.any(pc.match_substring_regex(column.slice(0, SURVEYED_ROWS), OPENING)).as_py())


def settled(spec: Spec, columns: Columns, sample: Callable[[list[int]], Records]) -> Columns:
    """With what only the cells can show. `sample` gives the first rows of some columns."""
    layout = space_of(spec).layout
    if columns.packing is not None:
        return columns
    if not columns.refusal and (len(columns.scores) != 1 or columns.absent or columns.predicted is not None):
        return replace(columns, beside=(), packing=Packing())
    records = sample([*columns.scores, *columns.beside])
    records = replace(records, table=records.table.slice(0, SURVEYED_ROWS))
    header, scores = records.header, columns.scores
    if columns.refusal:
        cells = {at: records.cells(at, {}) for at in columns.beside}
        if not (scores := record_fields(layout, header, cells)):
            raise ScoreError(columns.refusal)
        packing = Packing(in_cells=True, is_record=True)
    elif records.holds_many(scores[0]) or (len(layout.table_labels) != 1 and not _has_a_number(records, scores[0])):
        cells = {at: records.cells(at, {}) for at in columns.beside if records.holds_many(at)}
        names = names_column(layout, header, records.cells(scores[0], {}), cells) if cells else None
        packing = Packing(in_cells=True, names=names)
    else:
        packing = Packing()
    if packing.in_cells and spec.traits.is_ordered:
        rows = packing.cells(header, scores, lambda at: records.cells(at, {}))
        packing = replace(packing, is_long=holds_positions(layout, rows, columns.position is not None))
    beside = () if packing.names is None else (packing.names,)
    return replace(columns, scores=scores, beside=beside, packing=packing, refusal="")


def _has_a_number(records: Records, at: int) -> bool:
    return not np.isnan(records.numbers(at, {})).all()


def to_rows(spec: Spec, columns: Columns, records: Records) -> Rows:
    space = space_of(spec)
    columns = settled(spec, columns, lambda _: records)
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
    if columns.packing and columns.packing.in_cells:
        return _packed_scores(layout, columns.packing, columns.scores, records, unread)
    if columns.predicted is not None:
        named = records.column(columns.predicted).to_pylist()
        return of_predicted(layout.spec, records.numbers(columns.scores[0], unread), named, unread)
    scores = np.empty((records.table.num_rows, len(columns.scores) + len(columns.absent)))
    positions, absent, missing = iter(columns.scores), set(columns.absent), layout.spec.table.missing
    may_lack = columns.are_named and (columns.are_records or missing is not None)
    for i in range(scores.shape[1]):
        at, causes = None if i in absent else next(positions), dict[int, str]()
        scores[:, i] = np.nan if at is None else records.numbers(at, causes)
        if may_lack:
            lacking = np.ones(len(scores), bool) if at is None else records.is_empty(at)
            if missing is None:
                causes |= dict.fromkeys(np.flatnonzero(lacking).tolist(), left_out([layout.table_labels[i]]))
            else:
                scores[lacking, i] = missing
                causes = {row: cause for row, cause in causes.items() if not lacking[row]}
        for row, cause in causes.items():
            unread.setdefault(row, cause)
    return layout.from_columns(scores)


def _packed_scores(
    layout: Layout, packing: Packing, columns: Sequence[int], records: Records, unread: dict[int, str]
) -> Array | list[Any]:
    """Whole rows are left as they are, for the solver to bind their names and check their shapes."""
    shape = (len(layout.table_labels),)
    if packing.names is None and not packing.is_record:
        array = as_one_array(records.column(columns[0]))
        if array is not None and (array.shape[1:] == shape if packing.is_long else layout.fits(array.shape[1:])):
            return array
    if packing.is_record:
        cells = packing.cells(records.header, columns, lambda at: records.cells(at, {}))
    else:
        cells = packing.cells(records.header, columns, lambda at: records.cells(at, unread))
    if packing.is_long:
        return _positions(layout, cells, unread)
    for row, cell in enumerate(cells if layout.axes else ()):
        if is_number(cell):  # a chunk of such cells would pass for one row
            unread.setdefault(row, f"expected a list of scores, found {cell}")
            cells[row] = None
    return cells


def _positions(layout: Layout, cells: list[Any], unread: dict[int, str]) -> Floats:
    """(cells, labels), from a cell for each position of a sequence."""
    binder, scores = Binder(layout), np.full((len(cells), len(layout.table_labels)), np.nan)
    for row, cell in enumerate(cells):
        try:
            position = as_array(binder.position(cell))
            if position.shape != scores.shape[1:]:
                raise ScoreError(f"expected a score for each of {layout.last_axis}, found shape {position.shape}")
            scores[row] = position
        except ScoreError as error:
            unread.setdefault(row, error.cause)
    return scores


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
