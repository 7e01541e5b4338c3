"""A hierarchy in a file: a table of edges, with or without a header, or a path on each line.

The labels are the leaves. So where no header says what a file holds, they tell, and nothing is guessed.
"""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from decispec.spec.errors import ScoreError, listing
from decispec.spec.loading.tables.dialect import composed, fold
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.taxonomy import ARROW, Edges, joint_of, rooted, steps_of, tops_of

_NEEDS_HEADER = "needs the header `parent,child`"


class _Row(NamedTuple):
    """The cells of one line, trimmed."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    @property
    def width(self) -> int:
        """Without the empty cells at its end."""
        return max(i for i, cell in enumerate(self.cells, 1) if cell)


def read_edges(grid: Grid, labels: Sequence[str], root: str | None) -> Edges | list[str]:
    """Pairs of a parent and a child, or paths."""
    return _EdgeFile(grid, labels, root).read()


class _EdgeFile:
    """The ways to read one file, and the choice among them."""

    def __init__(self, grid: Grid, labels: Sequence[str], root: str | None) -> None:
        self._grid, self._labels, self._root = grid, set(labels), root
        self._spellings = {composed(label): label for label in labels}

    def read(self) -> Edges | list[str]:
        lines = [] if self._grid.is_workbook else [line.strip() for line in self._grid.lines()]
        try:
            by_cells, no_table = self._rows(self._grid.rows()), None
        except ScoreError as error:  # a path may hold a stray quotation mark
            by_cells, no_table = [], error
        by_spaces = self._rows((number, _words(line)) for number, line in enumerate(lines, 1))
        for rows in (by_cells, by_spaces):
            if (edges := self._under_header(rows)) is not None:
                return edges

        rows = max(by_cells, by_spaces, key=self._labels_in_pairs)
        is_one_column = by_cells and all(row.width == 1 or row.is_comment for row in by_cells)
        paths = _uncommented([row.cells[0] for row in by_cells] if is_one_column else list(map(self._node, lines)))
        if all(label == composed(label) for label in self._labels):
            paths = list(map(composed, paths))
        if self._are_paths(paths, self._labels_in_pairs(rows)):
            return paths
        if no_table and not self._labels_in_pairs(rows):
            raise no_table
        return self._without_header([row for row in rows if not row.is_comment])

    def _node(self, cell: str) -> str:
        """Spellings that differ only in how an accent is stored are one node."""
        return self._spellings.setdefault(composed(cell.strip()), cell.strip())

    def _rows(self, rows: Iterable[tuple[int, list[str]]]) -> list[_Row]:
        trimmed = (_Row(line, [self._node(cell) for cell in cells]) for line, cells in rows)
        return [row for row in trimmed if any(row.cells)]

    def _error(self, row: _Row, cause: str) -> ValueError:
        return ValueError(f"{self._grid.path}:{row.line}: {cause}")

    def _labels_in_pairs(self, rows: list[_Row]) -> int:
        return len(self._labels & {cell for row in rows if row.width > 1 for cell in row.cells})

    def _are_paths(self, paths: list[str], labels_in_pairs: int) -> bool:
        """A name in a table may hold a slash, and a path a comma or a space. The reading with more labels wins."""
        joint = joint_of(paths, has_root=self._root is not None)
        split = [steps_of(path, joint) for path in paths]
        if all(len(steps) == 1 for steps in split) and not self._root:
            return False
        found = self._labels & {name for steps in split for name in (joint.join(steps), steps[-1])}
        return len(found) >= labels_in_pairs and (bool(found) or any(len(steps) > 1 for steps in split))

    def _under_header(self, rows: list[_Row]) -> Edges | None:
        """None if no row above the edges names the columns `parent` and `child`."""
        above = takewhile(lambda row: row.is_comment or self._labels.isdisjoint(row.cells), rows)
        for at, row in enumerate(rows[: len(list(above)) + 1]):
            names = [fold(cell.lstrip("#")) for cell in row.cells]
            if "parent" not in names or "child" not in names or ARROW.strip() in names:
                continue
            if row.is_comment and not (names := _commented_header(names, rows, at)):
                continue
            # A name may start with `#`, so below a header a comment is told by its cells too.
            body = [each for each in rows[at + 1 :] if not _is_remark(each, len(names))]
            if body and all(each.width == len(names) + 1 and each.cells[0].isdigit() for each in body):
                names.insert(0, "")  # R gives its row numbers no heading
            return self._edges(body, names.index("parent"), names.index("child"), len(names))
        return None

    def _without_header(self, rows: list[_Row]) -> Edges:
        uses = Counter(cell for row in rows for cell in row.cells)

        def is_heading(row: _Row) -> bool:
            """It cannot be an edge: a child is a label, or else a parent in another row."""
            return not any(cell in self._labels or uses[cell] > 1 for cell in row.cells if cell)

        body = list(dropwhile(is_heading, rows))
        if wide := next((row for row in body if row.width > 2), None):
            raise self._error(wide, f"a table of more than two columns {_NEEDS_HEADER}; found {listing(wide.cells)}")
        first, second = (self._labels & {cell for row in body for cell in row.cells[j : j + 1]} for j in (0, 1))
        if first and second:
            why = f"labels are leaves, and both columns hold some ({min(first)!r}, {min(second)!r})"
        elif not first and not second:
            why = f"no cell is a label; found {listing(rows[0].cells) if rows else 'nothing'}"
        else:
            return self._edges(body, parent_at=int(bool(first)), child_at=int(bool(second)), width=2)
        raise ValueError(f"{self._grid.path} {_NEEDS_HEADER} to tell which column is which: {why}")

    def _edges(self, body: list[_Row], parent_at: int, child_at: int, width: int) -> Edges:
        edges, orphans = [], []
        for row in body:
            is_short = len(row.cells) <= max(parent_at, child_at) and not self._grid.is_workbook
            if is_short or row.width > width:
                hint = "quote a name that holds the delimiter" if row.width > width else "an edge has two ends"
                raise self._error(row, f"expected {width} cells, found {listing(row.cells)}; {hint}")
            cells = row.cells + [""] * width
            if not cells[child_at]:
                raise self._error(row, "the child is missing")
            if cells[parent_at]:
                edges.append((cells[parent_at], cells[child_at]))
            else:  # a top may be listed with no parent
                orphans.append(cells[child_at])
        return edges if self._root is None else rooted(edges, [*tops_of(edges), *orphans], self._root)


def _words(line: str) -> list[str]:
    """The cells of a line with spaces between them."""
    if '"' not in line:
        return line.split()
    try:
        return next(csv.reader([line], delimiter=" ", skipinitialspace=True))
    except csv.Error:
        return line.split()


def _commented_header(names: list[str], rows: list[_Row], at: int) -> list[str]:
    """The names in a row that starts with `#`, if they head the columns. Empty for prose about them."""
    first = next((row for row in rows if not row.is_comment and row.width > 1), None)
    if first is None or first.line < rows[at].line:
        return []
    if not names[0] and len(names) > len(first.cells):  # a lone `#` may also head a column of row numbers
        names = names[1:]
    return names if len(names) == len(first.cells) else []


def _is_remark(row: _Row, width: int) -> bool:
    return row.is_comment and (row.width != width or row.cells[0].startswith("# "))


def _uncommented(lines: list[str]) -> list[str]:
    """If every line starts with `#`, that is the root's name."""
    filled = [line for line in lines if line]
    return [line for line in filled if not line.startswith("#")] or filled
