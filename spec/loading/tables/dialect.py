"""How names are compared, and how the cells of a table are parted."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence

from decispec.spec.loading.tables.numbers import is_number

_DELIMITERS = "\t;,|"
_NONE = "\t"  # for a table of one column
_SAMPLE_CHARACTERS = 20_000
_GAP = re.compile(r"[\s_]+")
_ENCLOSED = re.compile(r'"[^"]*+"|\[[^\[\]\r\n]*+\]')


def composed(name: str) -> str:
    """With each accent as part of its letter; macOS often stores them apart."""
    return unicodedata.normalize("NFC", name)


def fold(name: str) -> str:
    """A header, without the differences that people do not see: case, and spaces for underscores."""
    if name.isascii() and name.isalnum():  # a wide file has a million such calls
        return name.lower()
    return _GAP.sub("_", composed(name).strip()).casefold()


def filled(cells: Sequence[str]) -> int:
    """How many of the cells are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def bare_lines(text: str) -> list[str]:
    """The lines that are not empty, with a letter in the place of each quotation and each list."""
    return [line for line in re.split(r"[\r\n]+", _ENCLOSED.sub("x", text)) if line.strip()]


def _recurs(delimiter: str, lines: Sequence[str]) -> bool:
    """Whether it is in most of the lines from the first that has it; those above may be a title."""
    has = [delimiter in (line.strip() if delimiter == " " else line) for line in lines]
    return any(has) and sum(has) >= max((len(has) - has.index(True)) / 2, min(len(has), 2))


def _naming(text: str, expected: Collection[str]) -> list[str]:
    """The delimiters under which some line holds the most expected names, if that is more than one."""
    lines = [line[:_SAMPLE_CHARACTERS].replace('"', "").lstrip("# ") for line in text.splitlines() if line.strip()]

    def most_names(delimiter: str) -> int:
        return max(len({fold(cell) for cell in line.split(delimiter)}.intersection(expected)) for line in lines[:31])

    counts = {delimiter: most_names(delimiter) for delimiter in _DELIMITERS + " " if expected and delimiter in text}
    return [delimiter for delimiter, count in counts.items() if count == max(2, *counts.values())]


def _is_one_column(lines: Sequence[str], width: int, expected: Collection[str]) -> bool:
    """Whether each line is one number, such as `0,25` or `75 %`, below a single name or where one is expected."""
    above = [line for line in lines if not is_number(line)]
    if len(above) == len(lines) or not all(map(is_number, lines[len(above) :][-3:])):
        return False
    if above:
        is_under_title = lines[len(above)].strip() in expected and " " in above[-1]
        return is_under_title or not any(delimiter in above[-1] for delimiter in _DELIMITERS)
    counts_rows = len(lines) > 4 and all(line.startswith(f"{i},") for i, line in enumerate(lines))
    is_series = counts_rows or lines[0] == ",0"
    return width == 1 and not is_series and not all(re.fullmatch("[01],[01]", line) for line in lines)


def find_delimiter(text: str, expected: Collection[str], width: int, has_spaced_names: bool) -> str:
    """From the first lines. `width` is the number of columns that a table with no header should have, if known.

    CleverCSV chooses among the delimiters that can be meant (van den Burg, Nazábal and Sutton, 2019).
    """
    lines = bare_lines(text)
    if not lines or (width <= 1 and _is_one_column(lines, width, expected)):
        return _NONE
    rows = [line for line in lines if not line.startswith("#")] or lines
    named = [delimiter for delimiter in _naming(text, expected) if any(delimiter in line for line in rows)]
    recurring = [delimiter for delimiter in _DELIMITERS if _recurs(delimiter, rows)]
    in_empty_rows = [delimiter for delimiter in _DELIMITERS if any(set(line) == {delimiter} for line in lines)]
    candidates = [delimiter for delimiter in named if delimiter != " "] or recurring or in_empty_rows
    if not candidates:
        is_spaced = not has_spaced_names or all(map(is_number, lines[-1].split()))
        return " " if is_spaced and (named or _recurs(" ", lines)) else _NONE
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # slow to load

    sample = lines[-max(2, _SAMPLE_CHARACTERS // len(lines[-1])) :]
    dialect = clevercsv.Detector().detect("\n".join(line[:_SAMPLE_CHARACTERS] for line in sample), candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]
