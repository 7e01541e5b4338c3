"""A delimited text file or a workbook as rows of text."""

from __future__ import annotations

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import IO, cast

import numpy as np

from decispec.spec.errors import ScoreError, listing
from decispec.spec.loading.tables.cells import LINE_END, Batch, Dialect, OpenQuoteError, Row, batches
from decispec.spec.loading.tables.dialect import bare_lines, filled, find_delimiter, fold
from decispec.spec.loading.tables.encoding import encoding_of
from decispec.spec.loading.tables.header import FRACTION, SAMPLE_ROWS, Top, find_top
from decispec.spec.loading.tables.workbook import best_sheets, sheet_rows

MAX_LINE_BYTES = 64 << 20  # one cell may hold the scores of a whole tree
MAX_JSON_ARRAY_BYTES = 512 << 20  # all the rows may stand on one line
_BLOCK_BYTES = 1 << 20
_FIRST_BLOCK = 1 << 13  # characters; those who want the first rows should not wait for more
_COLUMN_BYTES = 2000  # of a block
_WIDE = 500  # cells; longer rows are found faster one by one than in columns
_OPENS_ARRAY = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*\[")  # after any BOM, and in any of the encodings
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook; save it as .xlsx or CSV",
    b"ARROW1": "a Feather file; save it as Parquet",
    b"BZh91AY": "packed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard; unpack it, or use gzip",
}
_log = logging.getLogger(__name__)


def _first_line_length(block: bytes) -> int:
    ends = (block.find(b"\n"), block.find(b"\r"), len(block))
    return min(end for end in ends if end >= 0)


class Grid:
    """The rows of a file, read afresh on each pass.

    `expected` names help to tell the header from a title above it. `name` is what messages call the file.
    `has_header` is what the user says, and `width` the number of columns that it should have without one.
    """

    def __init__(
        self,
        path: Path,
        expected: Iterable[str] = (),
        name: str | None = None,
        has_header: bool | None = None,
        width: int = 0,
    ) -> None:
        self.path, self.name = path, name or str(path)
        self._expected = {fold(column) for column in expected}
        self._has_header, self._width = has_header, width
        with path.open("rb") as file:
            magic = file.read(8)
        self.is_workbook = magic.startswith(b"PK\x03\x04")
        self.is_gzip = magic.startswith(b"\x1f\x8b")
        for start, what in _NOT_READ.items():
            if magic.startswith(start):
                raise self.error(f"this is {what}")

    def error(self, cause: str, line: int | None = None) -> ScoreError:
        return ScoreError(cause, place=f"{self.name}:{line}" if line else self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.is_gzip else self.path.open("rb") as file:
                yield cast(IO[bytes], file)
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
            raise self.error(f"the file is damaged, or is not text: {error}") from None

    def _blocks(self) -> Iterator[bytes]:
        """The unpacked content. A line that is too long is refused here, before anything tries to hold it."""
        with self.open() as file:
            block = file.read(_BLOCK_BYTES)
            limit = MAX_JSON_ARRAY_BYTES if _OPENS_ARRAY.match(block) else MAX_LINE_BYTES
            length = 0  # of the line that the blocks so far leave open
            while block:
                last_end = max(block.rfind(b"\n"), block.rfind(b"\r"))
                length += _first_line_length(block)
                if length > limit:
                    raise self.error(f"a line is longer than {limit >> 20} MiB; put each row on a line of its own")
                if last_end >= 0:
                    length = len(block) - last_end - 1
                yield block
                block = file.read(_BLOCK_BYTES)

    def is_larger_than(self, limit: int) -> bool:
        """In bytes, once a gzip is unpacked."""
        return any(size > limit for size in accumulate(map(len, self._blocks())))

    @cached_property
    def encoding(self) -> str:
        """Of the first block that is not ASCII. All readers ask for it, so the same pass checks every line's length."""
        sample, is_plain = b"", True
        for block, following in pairwise(chain(self._blocks(), [b""])):
            if not sample or (is_plain and not block.isascii()):
                sample, is_plain = block + following[:4], block.isascii()  # to the end of its last character
        return encoding_of(sample)

    @contextmanager
    def _open_text(self) -> Iterator[IO[str]]:
        with self.open() as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
            yield text

    def lines(self) -> Iterator[str]:
        with self._open_text() as text:
            yield from text

    def text(self) -> str:
        with self._open_text() as text:
            return text.read()

    def _text_blocks(self, width: int = 1) -> Iterator[str]:
        """Each holds whole lines, and enough of them to be worth parsing into so many columns."""
        with self._open_text() as text:
            size, largest = max(_FIRST_BLOCK, _COLUMN_BYTES * width // 2), max(_BLOCK_BYTES, _COLUMN_BYTES * width)
            while block := text.read(size):
                yield block + text.readline()
                size = min(4 * size, largest)

    @cached_property
    def _opening(self) -> list[str]:
        """The first lines, as far as they are needed to tell how cells are parted."""
        lines, size = [], 0
        for line in islice(self.lines(), SAMPLE_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _BLOCK_BYTES and len(lines) > 2:
                break
        return lines

    @cached_property
    def _declared_delimiter(self) -> str | None:
        declared = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', "".join(self._opening[:1]), re.IGNORECASE)
        return declared[1] if declared else None

    @cached_property
    def delimiter(self) -> str:
        is_list = not self._expected and ".csv" in self.path.name.lower()  # whose names may hold spaces
        return self._declared_delimiter or find_delimiter("".join(self._opening), self._expected, self._width, is_list)

    def _batches(self, dialect: Dialect, width: int) -> Iterator[Batch]:
        try:
            yield from batches(self._text_blocks(width), dialect, width, MAX_LINE_BYTES)
        except OpenQuoteError as error:
            raise self.error("not a table: a quotation mark is left open", error.line) from None

    def _rows(self, dialect: Dialect, width: int = 1) -> Iterator[Row]:
        """Rows of any width are found; those of this one are found faster."""
        skipped = 0 if self._declared_delimiter is None else 1  # the `sep=` line
        for batch in self._batches(dialect, width):
            yield from (row for row in batch.rows() if row[0] > skipped and filled(row[1]))

    @contextmanager
    def _open_workbook(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            try:
                yield file
            except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, OSError) as error:
                raise self.error(f"not a readable .xlsx workbook: {error}") from None

    @cached_property
    def _sheet_title(self) -> str | None:
        with self._open_workbook() as file:
            titles = best_sheets(file, self._expected, self.name)
        if len(titles) > 1:
            _log.warning("%s: only the sheet %r is read, and not %s", self.name, titles[0], listing(titles[1:]))
        return titles[0] if titles else None

    def _sheet(self) -> Iterator[Row]:
        if (title := self._sheet_title) is not None:
            with self._open_workbook() as file:
                yield from (row for row in sheet_rows(file, title, self.name) if filled(row[1]))

    @cached_property
    def _first_rows(self) -> list[Row]:
        rows, size = [], 0
        for row in islice(self._sheet() if self.is_workbook else self._rows(Dialect(self.delimiter)), SAMPLE_ROWS):
            rows.append(row)
            if (size := size + len(row[1])) > 20_000 and len(rows) > 5:  # a few wide rows tell as much
                break
        return rows

    @cached_property
    def top(self) -> Top:
        if not self._first_rows:
            raise self.error("the file is empty")
        top = find_top(self._first_rows, self._expected, self._has_header)
        written = next(cells for line, cells in self._first_rows if line == top.line)
        if top.is_header and len(top.names) > len(written) and self._may_split_numbers(top.line):
            return Top(top.names[1:], top.line, top.hits)
        return top

    def _may_split_numbers(self, header_line: int) -> bool:
        """Whether rows that are longer than the header could be so by a decimal comma."""
        if self.is_workbook:
            return True  # its rows end where they like
        body = self._opening[header_line:]
        return self.delimiter == "," and not any(line.startswith('"') or re.search(r"\d\.\d", line) for line in body)

    @cached_property
    def _dialect(self) -> Dialect:
        """Spaces after delimiters are padding if the header has them. Else they are a part of the cell."""
        header = bare_lines("".join(self._opening[self.top.line - 1 : self.top.line])) if self._first_rows else []
        return Dialect(self.delimiter, any(f"{self.delimiter} " in line for line in header))

    @property
    def header(self) -> list[str]:
        """The names of the columns. Where there are none, the cells of the first row."""
        return self.top.names

    def rows(self) -> Iterator[Row]:
        """Every row that is not empty."""
        if self.is_workbook:
            return self._sheet()
        width = len(self._first_rows[-1][1]) if self._first_rows else 1
        return self._rows(self._dialect, width if width <= _WIDE else 1)

    def _is_in_body(self, line: int) -> bool:
        return line >= self.top.line + self.top.is_header

    def _holds_rows(self, cell: str, column: int) -> bool:
        """Whether a cell is what two stray quotation marks in one column make of the rows between them."""
        first, *others = (line.split(self.delimiter) for line in LINE_END.split(cell))
        if not others or len(first) != len(self.header) - column or len(others[-1]) != column + 1:
            return False
        return any(FRACTION.fullmatch(piece) for line in (first, *others) for piece in line)

    @cached_property
    def _named_width(self) -> int:
        return max(i for i, name in enumerate(self.header, 1) if name.strip() or not self.top.is_header)

    def wrong_shape(self, row: Row) -> str | None:
        """Why this row of the body does not fit the header. Raises if it has swallowed other rows."""
        (line, cells), width = row, len(self.header)
        if self.is_workbook:
            return None
        fits = len(cells) >= self._named_width and not filled(cells[width:])
        for column, cell in enumerate(cells):
            if LINE_END.search(cell) and (not fits or self._holds_rows(cell, column)):
                cause = 'a quotation mark joins this row to those below it; as a cell of its own, write it """"'
                raise self.error(cause, line)
        if fits:
            return None
        others = "the header has" if self.top.is_header else "most have"
        cause = f"this row has {len(cells)} cell{'s' * (len(cells) != 1)} and {others} {width}"
        if len(cells) > width and self.delimiter == ",":
            cause += "; a number with a decimal comma needs quotes, or `;` between the cells"
        return cause

    @cached_property
    def empty_cell_lines(self) -> list[int]:
        """In a file of one column, pandas writes a missing value as `""`, which is a row and not an empty line."""
        if self.is_workbook or len(self.header) > 1 or not any('""' in each for each in self._text_blocks()):
            return []
        return [line for line, text in enumerate(self.lines(), 1) if text.strip() == '""']

    def body_rows(self) -> Iterator[Row]:
        """The rows below the header, as they are."""
        return (row for row in self.rows() if self._is_in_body(row[0]))

    def body(self) -> Iterator[Row]:
        """The rows below the header, each as wide as it is."""
        width = len(self.header)
        for line, cells in self.body_rows():
            if cause := self.wrong_shape((line, cells)):
                raise self.error(cause, line)
            yield line, cells[:width] + [""] * (width - len(cells))

    def body_batches(self) -> Iterator[Batch]:
        """The rows of a text file below its header, in columns."""
        for batch in self._batches(self._dialect, len(self.header)):
            above = int(np.searchsorted(batch.lines[:-1], self.top.line + self.top.is_header))
            misfits = {row - above: cells for row, cells in batch.misfits.items() if row >= above}
            yield Batch(batch.table.slice(above), batch.lines[above:], misfits)
