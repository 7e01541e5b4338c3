"""Which row of a table is its header, if it has one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from decispec.spec.loading.tables.cells import Row
from decispec.spec.loading.tables.dialect import filled, fold
from decispec.spec.loading.tables.numbers import is_number

SAMPLE_ROWS = 100
_TITLE_ROWS = 30
FRACTION = re.compile(r"\s*-?\d+[.,]\d+([eE][+-]?\d+)?\s*")
_LIST = re.compile(r"\s*[\[{].*\d.*[,\s]")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "?", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_MAY_BE_SCORES = "this row could be scores, and is taken for the header; if it is not, say `table: {header: false}`"
_MAY_BE_TITLE = "this row is taken for the header, and the next for scores; if it is a title, remove it"
_MAY_BE_NAMES = "this row could name the columns, and is taken for scores; if it does, write its numbers without `.0`"
_IS_SHORT = "the header is one cell short, so each row starts with its name"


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


def counts_rows(cells: Sequence[str]) -> bool:
    """From 0 as pandas does, or from 1 as R does."""
    return are_default_names(cells) or are_default_names(["0", *cells])


def is_one_list(cells: Sequence[str]) -> bool:
    """Whether a row is one cell with a list of numbers."""
    return len(cells) == 1 and bool(re.fullmatch(r"\s*\[[-+\d\s.,eE\[\]]*\]\s*", cells[0]))


def _is_numeric(cells: Sequence[str]) -> bool:
    return is_one_list(cells) or all(is_number(cell) or cell.strip().lower() in _MISSING for cell in cells)


def _names_in_another_dialect(cells: list[str], expected: Collection[str], width: int) -> list[str]:
    """NumPy writes a header as it is given, whatever parts the numbers. Empty if this is no such header."""
    is_spaced = cells[0].strip() == "#"
    if width < 2 or not (is_spaced or filled(cells) == 1):
        return []
    text = " ".join(cells).strip().removeprefix("#").strip()
    for delimiter in (r"\s*[,;|\t]\s*", r"\s+"):
        names = re.split(delimiter, text)
        hits = sum(fold(name) in expected for name in names)
        if len(names) > 1 and (2 * hits > len(names) or (len(names) == width and (is_spaced or 2 * hits == width))):
            return names
    return []


def _uncommented(cells: list[str], expected: Collection[str], width: int) -> list[str]:
    """Without the `#` that NumPy puts before a header."""
    first = cells[0].lstrip()
    if first.startswith("#") and (names := _names_in_another_dialect(cells, expected, width)):
        return names
    if first == "#" and len(cells) == width + 1:
        return cells[1:]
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
    return all(firsts) and len(set(firsts)) == len(firsts) and not any(map(FRACTION.fullmatch, words))


def find_top(rows: Sequence[Row], expected: Collection[str], has_header: bool | None = None) -> Top:
    """From the first rows that are not empty. `expected` names are folded; `has_header` is what the user says."""
    return _Opening(rows, expected).top(has_header)


class _Opening:
    """The first rows of a table. Each is a title, the header, or a row of the body."""

    def __init__(self, rows: Sequence[Row], expected: Collection[str]) -> None:
        self._rows, self._expected = rows, expected
        latest = rows[:-51:-1]  # a tie goes to the last row, which is no title
        self._usual, _ = Counter(filled(cells) for _, cells in latest).most_common(1)[0]
        self._width, _ = Counter(len(cells) for _, cells in latest).most_common(1)[0]
        self._cells = [_uncommented(cells, expected, self._width) for _, cells in rows[: _TITLE_ROWS + 1]]
        self._hits = [len({fold(cell) for cell in cells}.intersection(expected)) for cells in self._cells]

    def top(self, has_header: bool | None) -> Top:
        count = len(self._cells)
        start = int(has_header is not False and self._has_year_on_top())
        first = next((at for at in range(start, count) if self._is_numbers(at) or not self._is_title(at)), 0)
        if has_header is False:
            return self._headless(first)
        if not self._is_numbers(first):
            return self._under_words(first)
        named = [name for name in self._cells[first] if name.strip()]
        if has_header or self._are_all_expected(first) or are_default_names(named):
            is_sure = has_header or not self._cells[first][0].strip() or self._is_remark(first)
            return self._headed(first, "" if is_sure else _MAY_BE_SCORES)
        above = first - 1  # a header that an empty line sets off is no title
        if first and self._is_wide(above) and len(self._cells[above]) == self._width and not self._is_remark(above):
            return self._headed(above)
        may_be_names = len(named) > 1 and are_default_names([name.strip().removesuffix(".0") for name in named])
        return replace(self._headless(first), doubt=_MAY_BE_NAMES * may_be_names)

    def _under_words(self, first: int) -> Top:
        """The first row that is no title holds words. A later one displaces it only by holding more expected names."""
        count = len(self._cells)
        numbers = next((at for at in range(first, count) if self._is_numbers(at)), count)
        later = [at for at in range(first + 1, min(numbers + 1, count)) if not self._holds_scores(at)]
        at = max([first, *(at for at in later if at < numbers and self._has_words(at))], key=self._hits.__getitem__)
        if self._hits[at]:
            return self._headed(at)
        # Names that are numbers may be scores too. They are the header only where a title is set off above them.
        for below in (each for each in later if self._hits[each] and self._follows_gap(each)):
            if all(sum(map(is_number, cells)) <= 1 for cells in self._cells[:below]):
                return self._headed(below, _MAY_BE_SCORES)
        is_doubtful = first + 1 < count and self._are_all_expected(first + 1)
        return self._headed(first, _MAY_BE_TITLE if is_doubtful else "")

    def _headed(self, at: int, doubt: str = "") -> Top:
        names, line = self._cells[at], self._rows[at][0]
        if _has_row_names(names, self._below(at)):
            return Top(["", *names], line, self._hits[at], doubt=_IS_SHORT)
        return Top(names, line, self._hits[at], doubt=doubt)

    def _headless(self, first: int) -> Top:
        """Numbers above the first whole row are a row that was cut short, and no title."""
        line = next(line for at, (line, cells) in enumerate(self._rows) if at == first or _is_numeric(cells))
        return Top((self._rows[first][1] + [""] * self._width)[: self._width], line, 0, is_header=False)

    def _below(self, at: int) -> list[list[str]]:
        return [cells for _, cells in self._rows[at + 1 :]]

    def _follows_gap(self, at: int) -> bool:
        return self._rows[at][0] > self._rows[at - 1][0] + 1

    def _is_remark(self, at: int) -> bool:
        return self._rows[at][1][0].lstrip().startswith("#")

    def _is_wide(self, at: int) -> bool:
        """As a header or a row is, and a title is not. An index column has no name."""
        cells = self._cells[at]
        is_series = len(cells) == self._width == 2 and not cells[0].strip()
        return is_series or filled(cells) >= max(self._usual - 1, min(self._usual, 2))

    def _has_words(self, at: int) -> bool:
        """Expected names that are no numbers. A row of scores may well hold the labels 0 and 1."""
        return any(fold(cell) in self._expected and not is_number(cell) for cell in self._cells[at])

    def _are_all_expected(self, at: int) -> bool:
        return self._hits[at] == filled(self._cells[at])

    def _holds_scores(self, at: int) -> bool:
        cells = (cell for cell in self._cells[at] if fold(cell) not in self._expected)
        return any(FRACTION.fullmatch(cell) or _LIST.match(cell) for cell in cells)

    def _is_numbers(self, at: int) -> bool:
        is_last, is_pair = at + 1 == len(self._rows), len(self._cells[at]) == self._width == 2
        return _is_numeric(self._cells[at]) and (self._is_wide(at) or self._holds_scores(at) or is_pair or is_last)

    def _has_year_on_top(self) -> bool:
        is_year = filled(self._cells[0]) == 1 and re.fullmatch(r"(19|20)\d\d", self._cells[0][0].strip())
        return bool(is_year and len(self._cells) > 1 and self._hits[1] and not self._holds_scores(1))

    def _is_title(self, at: int) -> bool:
        cells, left = self._cells[at], len(self._rows) - at - 1
        if not left:
            return False
        if self._is_remark(at) and len(cells) != self._width:
            return 2 * self._hits[at] < filled(cells)  # unless it is mostly names
        if self._hits[at] or self._heads_row_names(at):
            return False
        is_set_off = left > 1 and self._follows_gap(at + 1) and not self._follows_gap(at + 2)
        return not self._is_wide(at) or (is_set_off and not _is_numeric(cells))

    def _heads_row_names(self, at: int) -> bool:
        """As R's header does, which is too short to pass for one by its width."""
        body = self._below(at)
        if _is_numeric(self._cells[at]) or self._follows_gap(at + 1) or not _is_numeric(body[0][1:]):
            return False
        is_above_header = at + 1 < len(self._cells) and self._are_all_expected(at + 1)
        return not is_above_header and _has_row_names(self._cells[at], body)
