"""Finding the delimiter and the header of a table from its first lines."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

DELIMITERS = "\t;,|"
_TITLE_ROWS = 30

Row = tuple[int, list[str]]  # the line that it ends on, and its cells


def composed(name: str) -> str:
    """With each accent as part of its letter; macOS often stores them apart."""
    return unicodedata.normalize("NFC", name)


def fold(name: str) -> str:
    """A header, without the differences that people do not see: case, and spaces for underscores."""
    return re.sub(r"[\s_]+", "_", composed(name).strip()).casefold()


def filled(cells: Sequence[str]) -> int:
    """How many of the cells are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def find_header(rows: Sequence[Row], expected: Collection[str]) -> tuple[int, int]:
    """Which of these non-empty rows is the header, and how many of the expected names it holds."""
    hits = [len({fold(cell) for cell in cells} & set(expected)) for _, cells in rows[:_TITLE_ROWS]]
    if any(hits):
        return hits.index(max(hits)), max(hits)
    widths = Counter(filled(cells) for _, cells in rows[-50:])
    usual, _ = widths.most_common(1)[0]
    wide_enough = max(usual - 1, min(usual, 2))  # an index column has no name
    return next(i for i, (_, cells) in enumerate(rows) if filled(cells) >= wide_enough), 0


def split(lines: Sequence[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader if filled(cells)]
    except csv.Error:
        return []


def find_delimiter(lines: Sequence[str], expected: Collection[str]) -> str:
    """The one under which the header is found, and the rows below it are as wide as it is."""

    def merit(delimiter: str) -> tuple[int, bool, bool, int]:
        rows = split(lines, delimiter)
        if not rows:
            return -1, False, False, 0
        at, hits = find_header(rows, expected)
        widths = [len(cells) for _, cells in rows[at:]]
        even = widths.count(widths[0]) > 0.8 * len(widths)
        return hits, even and widths[0] > 1, even, -len(rows)  # a line of bare delimiters is an empty row

    return max(DELIMITERS, key=merit)
