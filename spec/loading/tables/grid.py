"""A delimited text file or a workbook as rows of text."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, cast

from decispec.spec.errors import ScoreError, missing_extra
from decispec.spec.loading.tables.dialect import Row, filled, find_delimiter, find_header, fold
from decispec.spec.loading.tables.encoding import detect_encoding

MAX_LINE_BYTES = 64 << 20  # one cell may hold the scores of a whole tree
MAX_JSON_ARRAY_BYTES = 512 << 20  # all the rows may stand on one line
_BLOCK_BYTES = 1 << 20
_OPENS_ARRAY = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*\[")  # after any BOM, and in any of the encodings
_SAMPLE_LINES = 100
_FRACTION = re.compile(r"\s*-?\d+[.,]\d+([eE][+-]?\d+)?\s*")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def _first_line_length(block: bytes) -> int:
    ends = (block.find(b"\n"), block.find(b"\r"), len(block))
    return min(end for end in ends if end >= 0)


class Grid:
    """The rows of a file, read afresh on each pass.

    `expected` names help to tell the header from a title above it. `name` is what messages call the file.
    """

    def __init__(self, path: Path, expected: Iterable[str] = (), name: str | None = None) -> None:
        self.path, self.name = path, name or str(path)
        self._expected = {fold(column) for column in expected}
        with path.open("rb") as file:
            magic = file.read(4)
        self.is_workbook = magic == b"PK\x03\x04"
        self.is_gzip = magic.startswith(b"\x1f\x8b")
        if magic == b"\xd0\xcf\x11\xe0":
            raise self.error("this is an old Excel workbook; save it as .xlsx or CSV")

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
        """Every reader of the text asks for this first, so the same pass checks the length of every line."""
        blocks = self._blocks()
        encoding = detect_encoding(blocks)
        for _ in blocks:
            pass
        return encoding

    def lines(self) -> Iterator[str]:
        with self.open() as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
            yield from text

    def text(self) -> str:
        with self.open() as file:
            return file.read().decode(self.encoding)

    @cached_property
    def _declared_delimiter(self) -> str | None:
        declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', next(self.lines(), ""), re.IGNORECASE)
        return declared[1] if declared else None

    @cached_property
    def delimiter(self) -> str:
        return self._declared_delimiter or find_delimiter(list(islice(self.lines(), _SAMPLE_LINES)), self._expected)

    def rows(self) -> Iterator[Row]:
        """Every row that is not empty."""
        rows = self._sheet() if self.is_workbook else self._text()
        return ((line, cells) for line, cells in rows if filled(cells))

    def _text(self) -> Iterator[Row]:
        reader = csv.reader(self.lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        skipped = 0 if self._declared_delimiter is None else 1  # the `sep=` line
        last = 0
        try:
            for cells in islice(reader, skipped, None):
                last = reader.line_num
                yield last, cells
        except csv.Error as error:
            raise self.error(f"not a table ({error}); is a quotation mark left open?", last + 1) from None

    def _sheet(self) -> Iterator[Row]:
        """The first sheet that holds an expected name, else the first that holds anything."""
        try:
            import openpyxl
        except ImportError:
            raise missing_extra("xlsx", f"reading {self.name}") from None
        with self.path.open("rb") as file:
            try:
                sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets

                def rows(sheet: openpyxl.worksheet.worksheet.Worksheet) -> Iterator[Row]:
                    sheet.reset_dimensions()  # some writers store wrong ones
                    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                        yield line, ["" if cell is None else str(cell) for cell in cells]

                def merit(sheet: openpyxl.worksheet.worksheet.Worksheet) -> int:
                    top = [row for row in islice(rows(sheet), _SAMPLE_LINES) if filled(row[1])]
                    return find_header(top, self._expected)[1] if top else -1

                yield from rows(max(sheets, key=merit))
            except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, OSError) as error:
                raise self.error(f"not a readable .xlsx workbook: {error}") from None

    @cached_property
    def _header(self) -> Row:
        top = list(islice(self.rows(), _SAMPLE_LINES))
        if not top:
            raise self.error("the file is empty")
        at, _ = find_header(top, self._expected)
        return top[at]

    @property
    def header(self) -> list[str]:
        return self._header[1]

    @property
    def header_line(self) -> int:
        return self._header[0]

    def holds_rows(self, cell: str, column: int) -> bool:
        """Whether a cell is what two stray quotation marks in one column make of the rows between them."""
        first, *others = (line.split(self.delimiter) for line in re.split(r"\r\n|\r|\n", cell))
        if not others or len(first) != len(self.header) - column or len(others[-1]) != column + 1:
            return False
        return any(_FRACTION.fullmatch(piece) for line in (first, *others) for piece in line)

    def _refuse_swallowed_rows(self, cells: list[str], last_line: int) -> None:
        for column, cell in enumerate(cells):
            if self.holds_rows(cell, column):
                cause = 'a quotation mark joins this row to those below it; as a cell of its own, write it """"'
                raise self.error(cause, last_line - len(re.findall(r"\r\n|\r|\n", cell)))

    def body(self) -> Iterator[Row]:
        """The rows below the header, each as wide as it is."""
        width = len(self.header)
        named = max(i for i, name in enumerate(self.header, 1) if name.strip())
        previous = self.header_line
        for line, cells in self.rows():
            if line <= self.header_line:
                continue
            if line > previous + 1 and not self.is_workbook:
                self._refuse_swallowed_rows(cells, line)
            previous = line
            if not self.is_workbook and (len(cells) < named or filled(cells[width:])):
                cause = f"this row has {len(cells)} cell{'s' * (len(cells) != 1)} and the header has {width}"
                if len(cells) > width and self.delimiter == ",":
                    cause += "; a number with a decimal comma needs quotes, or `;` between the cells"
                raise self.error(cause, line)
            yield line, cells[:width] + [""] * (width - len(cells))
