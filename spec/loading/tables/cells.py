"""From text to cells. pyarrow parses every row of every delimited file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # it is slow to load
    import pyarrow as pa

Row = tuple[int, list[str]]  # the line that it starts on, and its cells
LINE_END = re.compile(r"\r\n|\r|\n")
_STEP = 256
_QUOTED = r'("(?:[^"]++|"")*+"?)?'
_LINE_START = r"(?<![^\r\n])"


class OpenQuoteError(Exception):
    """The quotation that starts on this line never ends."""

    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(frozen=True)
class Dialect:
    """How cells are parted. A space as the delimiter stands for any run of spaces and tabs."""

    delimiter: str
    is_padded: bool = False  # the spaces after a delimiter belong to it

    @property
    def separator(self) -> str:
        """What parts the cells of tidy text: pyarrow takes only ASCII."""
        return self.delimiter if self.delimiter.isascii() else "\x1f"

    def tidy(self, text: str) -> str:
        """The same lines, without the spaces that are not part of any cell."""
        delimiter = re.escape(self.delimiter)
        if self.delimiter == " ":
            gap = rf"{_LINE_START}[ \t]*+|[ \t]++(?![^\r\n])|([ \t]++)"
        elif self.is_padded:
            gap = rf"{_LINE_START}(?!{delimiter}) *+|({delimiter}) *+"
        elif self.separator != self.delimiter or (" " in text and ' "' in text):
            gap = rf'(?:{_LINE_START}(?!{delimiter})|({delimiter}))(?: ++(?="))?'
        else:
            return text
        return re.sub(f"(?:{gap}){_QUOTED}", lambda at: (self.separator if at[1] else "") + (at[2] or ""), text)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, the empty ones too. A column is named by its position."""

    table: pa.Table  # rows of another width are cut or filled up
    lines: NDArray[np.int64]  # (rows + 1,): the line that each row starts on, and the one after the last
    misfits: dict[int, list[str]]  # all the cells of the rows of another width

    def rows(self) -> Iterator[Row]:
        for first in range(0, self.table.num_rows, _STEP):  # many readers stop after a few
            for i, cells in enumerate(_cells(self.table.slice(first, _STEP)), first):
                yield int(self.lines[i]), self.misfits.get(i, cells)


def text_table(rows: list[list[str]], width: int) -> pa.Table:
    import pyarrow as pa

    columns = ([cells[at] if at < len(cells) else "" for cells in rows] for at in range(width))
    return pa.table({str(at): pa.array(column, pa.string()) for at, column in enumerate(columns)})


def _cells(table: pa.Table) -> list[list[str]]:
    return list(map(list, zip(*(column.to_pylist() for column in table.columns), strict=True)))


def _read(text: str, separator: str, width: int) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
    """The rows of this width, and the others."""
    import pyarrow as pa
    from pyarrow import csv

    names, others = [str(at) for at in range(width)], []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    raw = text.encode()
    buffer = pa.allocate_buffer(len(raw))  # its own, which its threads can free while Python shuts down
    memoryview(buffer).cast("B")[:] = raw
    table = csv.read_csv(
        pa.BufferReader(buffer),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(raw) + 1),
        csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        # No text is read as null in any case, but each column would build its own table of the words for it.
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False, null_values=[]),
    )
    return table, others


def _inner_line_ends(table: pa.Table) -> NDArray[np.int64]:
    """(rows,): how many the cells of each row hold."""
    import pyarrow.compute as pc

    counts = np.zeros(table.num_rows, np.int64)
    for column in table.columns:
        characters = b"".join(bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
        if b"\n" in characters or b"\r" in characters:
            counts += pc.count_substring_regex(column, LINE_END.pattern).to_numpy()
    return counts


def _cells_of(rows: list[pa.csv.InvalidRow], separator: str) -> dict[int, list[str]]:
    """By row number. A column is dear, so a row of one line is read as one column, with a line for each cell."""
    found: dict[int, list[str]] = {}
    if flat := [row for row in rows if "\n" not in row.text and "\r" not in row.text]:
        table, _ = _read("".join(row.text.replace(separator, "\n") + "\n" for row in flat), separator, 1)
        cells = (cell.replace("\n", separator) for cell in table[0].to_numpy())
        found = {row.number - 1: list(islice(cells, row.actual_columns)) for row in flat}
    tall = [row for row in rows if row.number - 1 not in found]
    for count in {row.actual_columns for row in tall}:
        alike = [row for row in tall if row.actual_columns == count]
        table, _ = _read("".join(row.text + "\n" for row in alike), separator, count)
        found.update(zip((row.number - 1 for row in alike), _cells(table), strict=True))
    return found


def _parse(text: str, separator: str, width: int, first_line: int) -> Batch:
    import pyarrow as pa

    table, others = _read(text, separator, width)
    inner = _inner_line_ends(table) if '"' in text else np.zeros(table.num_rows, np.int64)
    misfits = _cells_of(others, separator)
    if others:
        is_misfit = np.zeros(table.num_rows + len(others), bool)
        is_misfit[list(misfits)] = True
        order = np.argsort(np.argsort(is_misfit, kind="stable"))
        table = pa.concat_tables([table, text_table([misfits[row.number - 1] for row in others], width)]).take(order)
        inner = np.append(inner, [len(LINE_END.findall(row.text)) for row in others])[order]
    return Batch(table, np.cumsum(np.append(first_line, inner + 1)), misfits)


def batches(blocks: Iterable[str], dialect: Dialect, width: int, longest: int) -> Iterator[Batch]:
    """From blocks of whole lines. A row of more than `longest` characters is taken for an open quotation."""
    line, rest = 1, ""
    for block in blocks:
        # An empty line is put last. It comes back as a row of its own, unless a quotation is still open.
        text = rest + block + ("" if block.endswith(("\r", "\n")) else "\n")
        batch = _parse(dialect.tidy(text) + "\r\n", dialect.separator, width, line)
        last = batch.table.num_rows - 1
        is_open = batch.lines[-1] - batch.lines[-2] > 1
        rest = text[_start_of_line(text, int(batch.lines[last]) - line) :] if is_open else ""
        line = int(batch.lines[last])
        batch.misfits.pop(last, None)
        yield Batch(batch.table.slice(0, last), batch.lines[:-1], batch.misfits)
        if len(rest) > longest:
            break
    if rest:
        raise OpenQuoteError(line)


def _start_of_line(text: str, skipped: int) -> int:
    return len(text) - len(LINE_END.split(text, maxsplit=skipped)[-1]) if skipped else 0
