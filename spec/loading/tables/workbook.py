"""The rows of an .xlsx workbook."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, TYPE_CHECKING

from decispec.spec.errors import missing_extra
from decispec.spec.loading.tables.cells import Row
from decispec.spec.loading.tables.dialect import filled
from decispec.spec.loading.tables.header import SAMPLE_ROWS, find_top
from decispec.spec.loading.tables.numbers import Stored

if TYPE_CHECKING:  # an extra
    from openpyxl.worksheet.worksheet import Worksheet


def _text(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return Stored(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():  # how a workbook holds a date
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _rows(sheet: Worksheet) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers store wrong ones
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield line, [_text(cell) for cell in cells]


def _sheets(file: IO[bytes], name: str) -> list[Worksheet]:
    try:
        import openpyxl
    except ImportError:
        raise missing_extra("xlsx", f"reading {name}") from None
    sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    return [sheet for sheet in sheets if sheet.sheet_state == "visible"]


def best_sheets(file: IO[bytes], expected: Collection[str], name: str) -> list[str]:
    """The titles of the visible sheets, among those that hold anything, whose headers hold the most expected names."""
    hits = {}
    for sheet in _sheets(file, name):
        if top := [row for row in islice(_rows(sheet), SAMPLE_ROWS) if filled(row[1])]:
            hits[sheet.title] = find_top(top, expected).hits
    return [title for title, count in hits.items() if count == max(hits.values())]


def sheet_rows(file: IO[bytes], title: str, name: str) -> Iterator[Row]:
    return _rows(next(sheet for sheet in _sheets(file, name) if sheet.title == title))
