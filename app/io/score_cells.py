"""The scores, from the columns of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decispec.io.arrow import as_one_array
from decispec.io.columns import Columns, without_padding
from decispec.io.packing import SURVEYED_ROWS, Packing, holds_positions, in_cells, record_fields
from decispec.io.predicted import of_predicted
from decispec.io.records import Records
from decispec.solver.arrays import Array, Floats
from decispec.solver.outputs import space_of
from decispec.solver.scores.blocks import as_array
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.named import Binder, is_number
from decispec.solver.scores.names import left_out
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec


def settled(spec: Spec, columns: Columns, sample: Callable[[list[int]], Records]) -> Columns:
    """With what only the cells can show. `sample` gives the first rows of some columns."""
    if columns.packing is not None:
        return columns
    columns = _with_packing(spec, columns, sample)
    has_whole_rows = columns.packing and columns.packing.in_cells and not columns.packing.is_long
    return without_padding(columns) if spec.traits.is_ordered and not has_whole_rows else columns


def _with_packing(spec: Spec, columns: Columns, sample: Callable[[list[int]], Records]) -> Columns:
    layout = space_of(spec).layout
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
        packing = in_cells(layout, header, records.cells(scores[0], {}) if cells else [], cells)
    else:
        packing = Packing()
    if packing.in_cells and spec.traits.is_ordered:
        rows = packing.cells(header, scores, lambda at: records.cells(at, {}))
        packing = replace(packing, is_long=holds_positions(layout, rows, columns.position is not None))
    beside = () if packing.names is None else (packing.names,)
    return replace(columns, scores=scores, beside=beside, packing=packing, refusal="")


def _has_a_number(records: Records, at: int) -> bool:
    return not np.isnan(records.numbers(at, {})).all()


def read_scores(layout: Layout, columns: Columns, records: Records, unread: dict[int, str]) -> Array | list[Any]:
    if columns.packing and columns.packing.in_cells:
        return _packed_scores(layout, columns.packing, columns.scores, records, unread)
    if columns.predicted is not None:
        named = records.column(columns.predicted).to_pylist()
        return of_predicted(layout.spec, records.numbers(columns.scores[0], unread), named, unread)
    is_wide = len(columns.scores) > records.table.num_rows and not (columns.absent or len(layout.unread))
    if is_wide and (numbers := records.numbers_at_once(columns.scores)) is not None:
        return layout.from_columns(numbers)
    scores = np.empty((records.table.num_rows, len(columns.scores) + len(columns.absent)))
    positions, absent, missing = iter(columns.scores), set(columns.absent), layout.spec.table.missing
    may_lack = columns.are_named and (columns.are_records or missing is not None)
    for i in range(scores.shape[1]):
        at, causes = None if i in absent else next(positions), dict[int, str]()
        if i in layout.unread:
            scores[:, i] = 0
            continue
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
