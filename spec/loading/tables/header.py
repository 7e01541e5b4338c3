"""Which row of a table is its header, if it has one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from decispec.spec.loading.tables.cells import Row
from decispec.spec.loading.tables.dialect import filled, fold
from decispec.spec.loading.tables.numbers import is_number

SAMPLE_ROWS = 100
_TITLE_ROWS = 30
FRACTION = re.compile(r"\s*-?\d+[.,]\d+([eE][+-]?\d+)?\s*")
_LIST = re.compile(r"\s*[\[{].*\d.*[,\s]")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "?", "#div/0!", "#value!", "#ref!", "#num!", "#name?")


@dataclass(frozen=True)
class Top:
    """How a table starts."""

    names: list[str]  # "" for a column of row names; with no header, the cells of the first row
    line: int  # of those names
    hits: int  # how many of them are expected
    is_header: bool = True
    doubt: str = ""  # what was assumed, where the table could be read in another way


def are_default_names(names: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2, ..., as pandas calls columns that have no name."""
    return bool(names) and [name.strip() for name in names] == [str(i) for i in range(len(names))]


def is_one_list(cells: Sequence[str]) -> bool:
    """Whether a row is one cell with a list of numbers."""
    return len(cells) == 1 and bool(re.fullmatch(r"\s*\[[-+\d\s.,eE\[\]]*\]\s*", cells[0]))


def _is_numeric(cells: Sequence[str]) -> bool:
    return is_one_list(cells) or all(is_number(cell) or cell.strip().lower() in _MISSING for cell in cells)


def _uncommented(cells: list[str], expected: Collection[str], width: int) -> list[str]:
    """Without the `#` that NumPy puts before a header."""
    first = cells[0].lstrip()
    if first == "#" and len(cells) == width + 1:
        return cells[1:]
    if first == "#" and len(names := re.split(r"\s*[,;]\s*", " ".join(cells[1:]))) == width > 1:
        return names  # it writes them as they are given, whatever parts the numbers
    name = first.removeprefix("#").lstrip()
    if fold(first) not in expected and (first.startswith("# ") or (name != first and fold(name) in expected)):
        return [name, *cells[1:]]
    return cells


def _has_row_names(names: Sequence[str], body: Sequence[list[str]]) -> bool:
    """R leaves out the header's cell above its row names."""
    if not body or 2 * sum(len(cells) == len(names) + 1 and bool(cells[-1].strip()) for cells in body) <= len(body):
        return False
    firsts = [cells[0] for cells in body]
    words = (word.lstrip("*") for first in firsts for word in first.split())  # Weka stars a score
    return len(set(firsts)) == len(firsts) and not any(map(FRACTION.fullmatch, words))


def find_top(rows: Sequence[Row], expected: Collection[str], has_header: bool | None = None) -> Top:
    """From the first rows that are not empty. `expected` names are folded; `has_header` is what the user says."""
    usual, _ = Counter(filled(cells) for _, cells in rows[-50:]).most_common(1)[0]
    width, _ = Counter(len(cells) for _, cells in rows[-50:]).most_common(1)[0]
    heads = [_uncommented(cells, expected, width) for _, cells in rows[: _TITLE_ROWS + 1]]
    hits = [len({fold(cell) for cell in cells}.intersection(expected)) for cells in heads]

    def is_wide(at: int) -> bool:
        """As a header or a row is, and a title is not. An index column has no name."""
        is_series = len(heads[at]) == width == 2 and not heads[at][0].strip()
        return is_series or filled(heads[at]) >= max(usual - 1, min(usual, 2))

    def words_in(at: int) -> int:
        """Expected names that are no numbers. A row of scores may well hold the labels 0 and 1."""
        return len({fold(cell) for cell in heads[at] if not is_number(cell)}.intersection(expected))

    def is_above_row_names(at: int) -> bool:
        body = [cells for _, cells in rows[at + 1 :]]
        return rows[at + 1][0] == rows[at][0] + 1 and _has_row_names(heads[at], body) and _is_numeric(body[0][1:])

    def is_title(at: int) -> bool:
        if at + 1 == len(rows):
            return False
        if rows[at][1][0].lstrip().startswith("#") and len(heads[at]) != width:
            return 2 * hits[at] < filled(heads[at])  # a remark, unless it is mostly names
        if hits[at] or (not _is_numeric(heads[at]) and is_above_row_names(at)):
            return False
        is_set_off = rows[at + 1][0] > rows[at][0] + 1 and at + 2 < len(rows) and rows[at + 2][0] == rows[at + 1][0] + 1
        return not is_wide(at) or (is_set_off and not _is_numeric(heads[at]))

    def is_numbers(at: int) -> bool:
        may_be_row = is_wide(at) or holds_scores(at) or len(heads[at]) == width == 2 or at + 1 == len(rows)
        return may_be_row and _is_numeric(heads[at])

    def holds_scores(at: int) -> bool:
        cells = (cell for cell in heads[at] if fold(cell) not in expected)
        return any(FRACTION.fullmatch(cell) or _LIST.match(cell) for cell in cells)

    has_year_on_top = len(heads) > 1 and filled(heads[0]) == 1 and heads[0][0].strip().isdecimal() and words_in(1) > 0
    start = int(has_year_on_top and has_header is not False and not holds_scores(1))
    first = next((at for at in range(start, len(heads)) if is_numbers(at) or not is_title(at)), 0)
    first_row = next((at for at in range(start, first) if _is_numeric(rows[at][1])), first)  # it may be cut short
    headless = Top((rows[first][1] + [""] * width)[:width], rows[first_row][0], 0, is_header=False)
    if has_header is False:
        return headless
    numbers = next((at for at in range(first, len(heads)) if is_numbers(at)), len(heads))
    if numbers > first:
        later = (at for at in range(first + 1, numbers) if words_in(at) and not holds_scores(at))
        at = max([first, *later], key=hits.__getitem__)
        return _headed(heads[at], rows[at][0], hits[at], [cells for _, cells in rows[at + 1 :]])
    names, line = heads[first], rows[first][0]
    named = [name for name in names if name.strip()]
    if has_header or hits[first] == len(named) or are_default_names(named):
        is_sure = has_header or not names[0].strip() or not any(map(is_number, named)) or names != rows[first][1]
        doubt = "this row could be scores, and is taken for the header; if it is not, say `table: {header: false}`"
        top = _headed(names, line, hits[first], [cells for _, cells in rows[first + 1 :]])
        return top if is_sure or top.doubt else Top(names, line, hits[first], doubt=doubt)
    above = first - 1  # a header that an empty line sets off is no title
    if first and is_wide(above) and len(heads[above]) == width and not rows[above][1][0].lstrip().startswith("#"):
        return Top(heads[above], rows[above][0], 0)
    return headless


def _headed(names: list[str], line: int, hits: int, body: Sequence[list[str]]) -> Top:
    if _has_row_names(names, body):
        return Top(["", *names], line, hits, doubt="the header is one cell short, so each row starts with its name")
    return Top(names, line, hits)
