"""CoNLL files: a word on each line, in columns, and an empty line after each sentence."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any

from decispec.spec.errors import listing
from decispec.spec.loading.tables.cells import Row
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.loading.tables.grid import Grid

Sentence = list[Row]
_COLUMNS = 10  # of CoNLL-X and CoNLL-U
_HEAD, _RELATION = 6, 7


def _sentences(rows: Iterable[Row]) -> list[Sentence]:
    """The runs of rows on consecutive lines."""
    runs = groupby(enumerate(rows), key=lambda numbered: numbered[1][0] - numbered[0])
    return [[row for _, row in run] for _, run in runs]


def _words(grid: Grid) -> list[Row]:
    """A quotation mark is a word like any other."""
    lines = ((number, text.strip()) for number, text in enumerate(grid.lines(), 1))
    return [(number, text.split("\t") if "\t" in text else text.split()) for number, text in lines if text]


def _is_word(cells: Sequence[str]) -> bool:
    """Not a mark between documents, nor one of CoNLL-U's contractions (`1-2`) or empty nodes (`1.1`)."""
    return cells[0] != "-DOCSTART-" and not (len(cells) == _COLUMNS and re.fullmatch(r"\d+[-.]\d+", cells[0]))


def _kept(sentences: Iterable[Sentence], is_kept: Callable[[list[str]], bool]) -> list[Sentence]:
    kept = ([row for row in sentence if _is_word(row[1]) and is_kept(row[1])] for sentence in sentences)
    return [sentence for sentence in kept if sentence]


def read_arcs(grid: Grid, is_labelled: bool) -> list[list[tuple[int, Any]]]:
    """For each word its line, and its head or its head and label."""
    sentences = _kept(_sentences(_words(grid)), lambda cells: not cells[0].startswith("#"))
    for line, cells in (row for sentence in sentences for row in sentence):
        if len(cells) != _COLUMNS:
            raise grid.error(f"expected a list of heads, or the 10 columns of CoNLL-U; found {listing(cells)}", line)
    return [
        [(line, [cells[_HEAD], cells[_RELATION]] if is_labelled else cells[_HEAD]) for line, cells in sentence]
        for sentence in sentences
    ]


def read_tags(grid: Grid, is_label: Callable[[str], bool], name: str) -> list[list[tuple[int, Any]]]:
    """For each word its line and its label, from the column called `name`, or else the one that holds labels."""
    rows = [] if grid.is_workbook else _words(grid)
    if not any(is_label(cell) for _, cells in rows for cell in cells):
        rows = list(grid.rows())  # commas, or quotation marks
    sentences = _sentences(rows)
    are_all_labels = all(is_label(cell) for _, cells in rows for cell in cells)
    if are_all_labels and len(sentences) == 1 and any(cells[1:] for _, cells in rows):  # a sentence a line
        return [[(line, cell) for cell in cells] for line, cells in rows]
    first = [fold(cell) for cell in rows[0][1]] if rows else []
    words = [cells for _, cells in rows if _is_word(cells) and not cells[0].startswith("#")]
    width = max(map(len, words), default=0)
    # Columns count from the right, since a word may hold a space.
    columns = {at: [cells[at] for cells in words if len(cells) >= -at] for at in range(-width, 0)}
    counts = {at: sum(map(is_label, column)) for at, column in columns.items()}
    if not any(counts.values()):
        raise grid.error(f"no column holds the spec's labels; the first line has {listing(first)}")
    at, *others = (at for at, count in counts.items() if count == max(counts.values()))
    if fold(name) in first:
        at = first.index(fold(name)) - len(first)
    elif rival := next((other for other in others if columns[other] != columns[at]), None):
        cause = f"columns {width + at + 1} and {width + rival + 1} both hold labels"
        raise grid.error(f"{cause}; keep one, or call it {name!r} in a header")

    def has_label(cells: Sequence[str]) -> bool:
        return len(cells) >= -at and is_label(cells[at])

    has_header = fold(name) in first or not (rows[0][1][0].startswith("#") or any(map(is_label, rows[0][1])))
    if has_header:
        del sentences[0][0]
    usual = len(words[-1])
    sentences = _kept(sentences, lambda cells: cells[0][:1] != "#" or (len(cells) == usual and has_label(cells)))
    return [[(line, cells[at] if len(cells) >= -at else "") for line, cells in sentence] for sentence in sentences]
