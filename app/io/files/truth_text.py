"""The truth, from a text file or a workbook of its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from decispec.io.columns import Header, is_index, truth_columns
from decispec.io.files.conll import read_arcs, read_tags
from decispec.io.records import Records
from decispec.io.truth_cells import read_truth_columns
from decispec.solver.outputs import space_of
from decispec.solver.outputs.names import spelling
from decispec.spec.errors import listing
from decispec.spec.loading.tables.cells import Row, text_table
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.loading.tables.header import SAMPLE_ROWS, are_default_names, counts_rows
from decispec.spec.loading.tables.numbers import is_number
from decispec.spec.model import Spec

IsLabel = Callable[[str], bool]


@dataclass(frozen=True)
class Entries:
    """True outputs, as the user wrote them."""

    values: Any
    lines: Sequence[Sequence[int]] = ()  # of each entry, or of each of its positions; none in an array
    ids: Sequence[str] | None = None
    header: str = ""  # what was skipped because it is no label
    may_have_header: bool = False  # the first entry is a label, and also what pandas calls a column with no name
    are_ids_named: bool = True  # or else they are the one other column, which may hold anything

    def without_first(self) -> Entries:
        return Entries(self.values[1:], self.lines[1:])


def read_entries(spec: Spec, path: Path) -> Entries:
    names, id_name = truth_columns(spec), spec.table.id or "id"
    grid, is_label = Grid(path, [*names, id_name], width=2), _label_test(spec)
    lines = [] if grid.is_workbook else [(at, text.strip()) for at, text in enumerate(grid.lines(), 1) if text.strip()]
    if not lines and not grid.is_workbook:
        return Entries([])
    opening = [text for _, text in lines[:SAMPLE_ROWS]]
    if spec.traits.has_one_true_label and _are_labels(opening, is_label):
        return _one_a_line(spec, lines, is_label)
    if any(text.startswith("[") and text.endswith("]") and not is_label(text) for text in opening[:2]):
        rows = [(at, [text]) for at, text in lines[not opening[0].startswith("[") :]]
        return _from_columns(spec, grid, ["truth"], rows, [0])
    if spec.traits.has_lengths and not any(text.endswith((']"', "]")) for text in opening[1:2]):
        labels = spec.output.labels
        sentences = read_tags(grid, is_label, names[0]) if spec.traits.is_ordered else read_arcs(grid, bool(labels))
        return Entries([[tag for _, tag in each] for each in sentences], [[at for at, _ in each] for each in sentences])
    if grid.top.is_header and grid.header == ["0", "1"] and list(spec.output.labels) != ["1", "0"]:
        grid = Grid(path, has_header=False)  # pandas' default names, or the first row: the number of rows will tell
        return replace(_from_table(spec, grid, is_label), may_have_header=True)
    return _from_table(spec, grid, is_label)


def _are_labels(lines: Sequence[str], is_label: IsLabel) -> bool:
    """Whether each is one label. `1,0` is one with a decimal comma, unless other lines show it to be two cells."""
    others = [line for line in lines if not is_label(line)]
    return 2 * len(others) <= len(lines) > 0 and not any(re.fullmatch(r"\d+,\d+", line) for line in others)


def _label_test(spec: Spec) -> IsLabel:
    known = [dict.fromkeys([*spec.output.labels, *spec.columns]), spec.table.truth_values or {}]
    return cache(lambda text: any(spelling(text, names) is not None for names in known))


def _one_a_line(spec: Spec, lines: list[tuple[int, str]], is_label: IsLabel) -> Entries:
    """A whole line is a label, whatever it holds. What stands above the first is a header, or a title too."""

    def unquoted(text: str) -> str:
        return text[1:-1].replace('""', '"') if text[0] == text[-1] == '"' and not is_label(text) else text

    values = [unquoted(text) for _, text in lines]
    first = next(at for at, value in enumerate(values) if is_label(value))
    codes = (at for at, value in enumerate(values[:first]) if is_number(value) and value != "0")
    first = next(codes, first)  # a wrong code is no name
    header = values[first - 1] if first else ""
    may_have_header = values[first] == "0" and not header and spec.table.header is not False
    return Entries(values[first:], [[at] for at, _ in lines[first:]], None, header, may_have_header)


def _from_table(spec: Spec, grid: Grid, is_label: IsLabel) -> Entries:
    names, labels, rows = truth_columns(spec), spec.output.true_labels, list(grid.body())
    header = Header(grid.header if grid.top.is_header else [])
    ids = header.find(spec.table.id or "id")
    for marks in (names, labels):
        if len(marks) > 1 and header.has(marks):
            return _from_columns(spec, grid, header.names, rows, header.require(marks, "table.truth"), ids)
    if header.has(names):
        return _from_columns(spec, grid, header.names, rows, header.require(names, "table.truth"), ids)

    def holds_truth(cell: str) -> bool:
        return is_label(cell) or cell.lstrip().startswith("[")

    named = [at for at, name in enumerate(grid.header) if at != ids and not (header.names and is_index(name))]
    if len(named) > 1 and len(rows) > 2 and are_default_names([cells[named[0]] for _, cells in rows]):
        del named[0]  # an index
    are_in_order = not header.names or are_default_names([header.names[at] for at in named])
    if are_in_order and len(named) == len(labels) > 1 and all(_is_mark(row[at]) for _, row in rows for at in named):
        return _from_columns(spec, grid, grid.header, rows, named)
    holding = [at for at in named if 2 * sum(holds_truth(cells[at]) for _, cells in rows) > len(rows)]
    if len(columns := named if len(named) == 1 else holding) != 1:
        cause = f"cannot tell which of {listing(grid.header)} is the truth; call it {names[0]!r}, or set `table.truth`"
        raise grid.error(cause, grid.top.line)
    is_named = ids is not None or len(named) < len(grid.header)
    if grid.top.is_header and holds_truth(grid.header[columns[0]]) and not is_named:
        rows.insert(0, (grid.top.line, grid.header))  # there is no header
    entries = _from_columns(spec, grid, grid.header, rows, columns, ids)
    if grid.top.is_header and grid.header == ["0"]:  # the number of rows will tell, if it could be a label
        return replace(entries, may_have_header=True) if is_label("0") else replace(entries, header="0")
    others = [cells[1 - columns[0]] for _, cells in rows] if ids is None and len(grid.header) == 2 else []
    if len(set(others)) == len(others) > 0 and not counts_rows(others):
        return replace(entries, ids=others, are_ids_named=False)
    return entries


def _is_mark(cell: str) -> bool:
    return spelling(cell, ("0", "1")) is not None


def _from_columns(
    spec: Spec, grid: Grid, header: Sequence[str], rows: Sequence[Row], columns: Sequence[int], ids: int | None = None
) -> Entries:
    table: pa.Table = text_table([cells for _, cells in rows], len(header))
    records = Records(table, header, lambda row: f"{grid.name}:{rows[row][0]}")
    values = read_truth_columns(space_of(spec), records, columns, are_marks=len(columns) > 1)
    return Entries(values, [[line] for line, _ in rows], None if ids is None else table[ids].to_pylist())
