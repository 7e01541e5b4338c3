"""CSV and its kin, and workbooks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from decispec.spec.loading.tables.grid import Grid
from decispec.spec.loading.tables.numbers import decimal_mark

if TYPE_CHECKING:
    pass

from decispec.io.files.tables import TableFile, native, text_batches

_SAMPLE_ROWS = 1000


class Delimited(TableFile):
    """CSV and its kin, and workbooks. Every cell is read as text, so that `NA` and `007` stay as typed."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.name, self.header = grid, grid.name, grid.header

    def place(self, record: int) -> str:
        found = next(islice(self.grid.body(), record, None), None)
        return f"{self.name}:{found[0]}" if found else self.name

    def mark(self, columns: Sequence[int]) -> str | None:
        sample_size = max(20, min(_SAMPLE_ROWS, 10_000 // len(columns)))
        rows = islice(self.grid.body(), sample_size)
        return decimal_mark(cells[at] for _, cells in rows for at in columns)

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """pyarrow reads while the rows are regular. From the first that is not, the tolerant reader takes over."""
        grid, done = self.grid, 0
        if self._is_plain():
            try:
                for batch in self._regular_batches():
                    yield batch.select([str(at) for at in columns])
                    done += batch.num_rows
                return
            except (pa.ArrowInvalid, OSError):
                pass
        rest = islice(grid.body(), done, None)
        yield from text_batches((cells for _, cells in rest), columns)

    def _is_plain(self) -> bool:
        """UTF-8, with no padding after the delimiters."""
        grid = self.grid
        if grid.is_workbook or grid.encoding != "utf-8-sig" or not grid.delimiter.isascii():
            return False
        header_text = next(islice(grid.lines(), grid.header_line - 1, None))
        return f"{grid.delimiter} " not in header_text

    def _regular_batches(self) -> Iterator[pa.Table]:
        grid, names = self.grid, [str(at) for at in range(len(self.header))]
        reading = csv.ReadOptions(
            skip_rows=grid.header_line,
            column_names=names,
            block_size=max(1 << 20, 2000 * len(names)),
        )
        parsing = csv.ParseOptions(delimiter=grid.delimiter, newlines_in_values=True)
        converting = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        source = pa.input_stream(native(grid.path), compression="gzip" if grid.is_gzip else None)
        for batch in csv.open_csv(source, reading, parsing, converting):
            if self._may_hide_rows(batch):
                raise pa.ArrowInvalid("a quotation may be left open")
            yield pa.Table.from_batches([_without_blank_rows(batch)])

    def _may_hide_rows(self, batch: pa.RecordBatch) -> bool:
        """pyarrow forgives a stray quotation mark, and takes the rows after it for one cell."""
        for at, column in enumerate(batch.columns):
            characters = bytes(column.buffers()[2] or b"")
            if b"\n" not in characters and b"\r" not in characters:
                continue
            if at == batch.num_columns - 1 and any(end in column[-1].as_py() for end in "\r\n"):
                return True
            if any(self.grid.holds_rows(cell, at) for cell in column.to_pylist()):
                return True
        return False


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = True
    for column in batch.columns:
        blank = pc.and_(blank, pc.equal(pc.ascii_trim_whitespace(column), ""))
        if not pc.any(blank).as_py():
            return batch
    return batch.filter(pc.invert(blank))
