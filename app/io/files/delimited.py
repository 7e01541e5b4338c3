"""CSV and its kin, and workbooks."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.columns import Expected, Header
from decispec.io.files.tables import TableFile, batch_rows
from decispec.io.records import MISSHAPEN
from decispec.solver.arrays import Ints, Mask
from decispec.spec.errors import listing
from decispec.spec.loading.tables.cells import Batch, text_table
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.loading.tables.header import FRACTION, SAMPLE_ROWS, are_default_names, counts_rows, is_one_list
from decispec.spec.loading.tables.numbers import Stored, decimal_mark

_SAMPLE_ROWS = 1000
_log = logging.getLogger(__name__)


class Delimited(TableFile):
    """CSV and its kin, and workbooks. Every cell is read as text, so that `NA` and `007` stay as typed.

    Where empty lines part the sentences of a long table, a last column holds their numbers as ids.
    """

    def __init__(self, grid: Grid, expected: Expected) -> None:
        self.grid, self.name, self._expected = grid, grid.name, expected
        self.header = list(grid.header) if grid.top.is_header else self._names_in_order()
        self.has_own_header, self._has_noted_gap = grid.top.is_header, False
        self._refuse_other_forms()
        if grid.top.doubt:
            _log.warning("%s:%s: %s", self.name, grid.top.line, grid.top.doubt)
        if expected.may_be_long and Header(self.header).has(expected.scores) and self._has_sentences():
            self.header = ["" if at == self._find(expected.id) else name for at, name in enumerate(self.header)]
            self.numbering = len(self.header)
            self.header.append(expected.id)

    def type_of(self, at: int) -> pa.DataType:
        return pa.int64() if at == self.numbering else pa.string()

    def _find(self, name: str) -> int | None:
        return Header(self.header).find(name)

    def _find_all(self, names: Sequence[str]) -> set[int | None]:
        return set(map(Header(self.header).find, names))

    def _sample(self, rows: int) -> Iterator[list[str]]:
        """The cells of the first rows."""
        return (cells for _, cells in islice(self.grid.body_rows(), rows))

    def _names_in_order(self) -> list[str]:
        """For a file with no header. A first column that counts the rows is an index."""
        grid, scores, width = self.grid, self._expected.scores, len(self.grid.header)
        if (empty := grid.empty_cell_lines) and empty[0] < grid.top.line:
            raise grid.error("the cell is empty", empty[0])
        if is_one_list(grid.header) and len(scores) != 1:
            return ["scores"]
        sample = list(self._sample(SAMPLE_ROWS))
        trailing = int(width > max(len(scores), 1) and not any(cells[-1].strip() for cells in sample))
        width -= trailing
        is_declared = self._expected.has_header is False and width == len(scores)
        index = int(width > 1 and not is_declared and _has_index(sample, has_room=width == len(scores) + 1))
        if scores and width - index != len(scores):
            found = f"{width - index} column{'s' * (width - index != 1)}{' after an index' * index}"
            cause = f"there is no header, and {found}; expected one for each of {listing(scores)}, or a header"
            hint = "; if the first column is no index, say `table: {header: false}`" * (width == len(scores))
            raise grid.error(cause + hint, grid.top.line)
        return [""] * index + list(scores or map(str, range(width - index))) + [""] * trailing

    def _refuse_other_forms(self) -> None:
        """A first row with both words and scores is not a header, and a guess at its columns would be one."""
        top, scores = self.grid.top, self._expected.scores
        words = [word for name in top.names for word in name.split()]
        is_no_name = len(top.names) == 1 and not any(map(str.isalpha, top.names[0])) and top.names != ["0"]
        is_assumed = top.is_header and not top.hits and not self._expected.has_header
        if scores and is_assumed and (is_no_name or any(map(FRACTION.fullmatch, words))):
            found = self.grid.delimiter.join(top.names)[:80]
            cause = f"found {found!r}; expected a header that names {listing(scores)}, or only their scores, in order"
            raise self.grid.error(cause, top.line)

    def _has_sentences(self) -> bool:
        """Whether empty lines part the rows, and no column of ids does. CoNLL's `id` counts a sentence's words."""
        at = self._find(self._expected.id)
        rows = self.grid.body_rows() if at is None else islice(self.grid.body_rows(), _SAMPLE_ROWS)
        has_gap = has_run = False
        for (above, before), (line, cells) in pairwise(rows):
            is_gap = line > above + 1 + sum(cell.count("\n") for cell in before)
            if at is not None:
                ids = ["".join(row[at : at + 1]).strip() for row in (before, cells)]
                if not ids[0].isdecimal() or ids[1] not in (("0", "1") if is_gap else (str(int(ids[0]) + 1),)):
                    return False
            has_gap, has_run = has_gap or is_gap, has_run or not is_gap
            if has_gap and has_run:
                return True
        return False

    def place(self, record: int) -> str:
        for batch, is_filled in self._body():
            lines = batch.lines[:-1][is_filled]
            if record < len(lines):
                return f"{self.name}:{lines[record]}"
            record -= len(lines)
        return self.name

    def mark(self, columns: Sequence[int]) -> str | None:
        if self.grid.is_workbook:
            return self._sheet_mark
        rows = self._sample(max(20, min(_SAMPLE_ROWS, 10_000 // len(columns))))
        return decimal_mark(cells[at] for cells in rows if len(cells) > max(columns) for at in columns)

    @cached_property
    def _text_columns(self) -> set[int | None]:
        return self._find_all(self._expected.texts)

    @cached_property
    def _sheet_mark(self) -> str | None:
        """That of the numbers which were typed as text."""
        rows = self._sample(max(20, min(_SAMPLE_ROWS, 10_000 // len(self.header))))
        return decimal_mark(cell for cells in rows for at, cell in enumerate(cells) if at not in self._text_columns)

    def _sheet_batches(self) -> Iterator[Batch]:
        """With an empty row where the sheet has some, and stored numbers written as the typed ones are."""
        width, mark = len(self.grid.header), self._sheet_mark or "."

        def written(at: int, cell: str) -> str:
            return cell.replace(".", mark) if isinstance(cell, Stored) and at not in self._text_columns else cell

        def rows() -> Iterator[tuple[int, list[str]]]:
            above = self.grid.top.line
            for line, cells in self.grid.body():
                if line > above + 1:
                    yield line - 1, []
                yield line, [written(at, cell) for at, cell in enumerate(cells)]
                above = line

        remaining = rows()
        while part := list(islice(remaining, batch_rows(width, most_cells=1_000_000))):
            lines = [line for line, _ in part]
            yield Batch(text_table([cells for _, cells in part], width), np.array([*lines, lines[-1] + 1]), {})

    def _body(self) -> Iterator[tuple[Batch, Mask]]:
        """Each batch, and which of its rows are not empty."""
        gap = None  # the first empty line
        for batch in self._sheet_batches() if self.grid.is_workbook else self.grid.body_batches():
            is_filled = _filled_rows(batch.table)
            for row, cells in batch.misfits.items():
                is_filled[row] = any(cell.strip() for cell in cells)
            if len(self.grid.header) == 1:
                is_filled |= np.isin(batch.lines[:-1], self.grid.empty_cell_lines)
            if gap is None and not is_filled.all():
                gap = int(batch.lines[is_filled.argmin()])
            if gap is not None and (batch.lines[:-1][is_filled] > gap).any():
                self._note_gap(gap)
            yield batch, is_filled

    def _note_gap(self, line: int) -> None:
        """With no ids, an empty line may have been a row whose scores are all missing."""
        if not self._has_noted_gap and not Header(self.header).mentions(self._expected.id):
            self._has_noted_gap = True
            _log.warning("%s:%s: empty lines are skipped, and are not counted as rows", self.name, line)

    def _misshapen(self, batch: Batch, is_filled: Mask) -> dict[int, str]:
        """The rows with too few or too many cells, and the cause."""
        if self.grid.is_workbook:
            return {}
        tall = np.flatnonzero(np.diff(batch.lines) > 1)
        cells = {row: list(found.values()) for row, found in _taken(batch.table, tall)}
        causes = {}
        for row, found in sorted((cells | batch.misfits).items()):
            if is_filled[row] and (cause := self.grid.wrong_shape((int(batch.lines[row]), found))):
                if not self._expected.scores:  # with no spec, no row is marked
                    raise self.grid.error(cause, int(batch.lines[row]))
                causes[row] = cause
        return causes

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """A misshapen row keeps only its id and position; the column MISSHAPEN has the cause."""
        width, sentences, follows_gap = len(self.grid.header), 0, True
        for batch, is_filled in self._body():
            table, rows = batch.table, len(is_filled)
            if rows and self.numbering is not None:
                starts = is_filled & np.append(follows_gap, ~is_filled[:-1])
                table = table.append_column(str(width), pa.array(sentences - 1 + np.cumsum(starts)))
                sentences, follows_gap = sentences + int(starts.sum()), not is_filled[-1]
            if not is_filled.any():
                continue
            found = {str(at): table[at] for at in columns} | {MISSHAPEN: pa.nulls(rows, pa.string())}
            if causes := self._misshapen(batch, is_filled):
                found[MISSHAPEN] = pa.array([causes.get(row) for row in range(rows)], pa.string())
                fits, kept = found[MISSHAPEN].is_null(), self._find_all([self._expected.id, self._expected.position])
                found |= {str(at): pc.if_else(fits, table[at], "") for at in columns if at not in kept}
            yield pa.table(found) if is_filled.all() else pa.table(found).filter(is_filled)


def _has_index(rows: Sequence[list[str]], has_room: bool) -> bool:
    """Whether the first column counts the rows. In one or two rows, that may be chance."""
    firsts = [cells[0] for cells in rows]
    if len(rows) > 2:
        return counts_rows(firsts)
    others = (cell for cells in rows for cell in cells[1:])
    is_told_apart = (len(rows) == 2 or (has_room and len(rows[0]) > 2)) and all(map(FRACTION.fullmatch, others))
    return are_default_names(firsts) and is_told_apart


def _taken(table: pa.Table, rows: Ints) -> Iterator[tuple[int, dict[str, str]]]:
    return zip(rows.tolist(), table.take(rows).to_pylist() if len(rows) else [], strict=True)


def _filled_rows(table: pa.Table) -> Mask:
    is_filled = np.zeros(table.num_rows, bool)
    for column in table.columns:
        is_filled |= (pc.binary_length(column).to_numpy() > 0) & ~pc.utf8_is_space(column).to_numpy()
        if is_filled.all():
            break
    return is_filled
