"""How a table holds a row's scores when they are not one number in each column, as its first rows show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from decispec.solver.scores.blocks import as_array
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.named import Beside, Binder, is_list, is_number, is_title_of_names, unwrapped
from decispec.spec.errors import ScoreError, listing

SURVEYED_ROWS = 100
_DEEPEST = 8  # records within records
Sample = Mapping[int, list[Any]]  # the first cells of some columns, by their position in the header


@dataclass(frozen=True)
class Packing:
    """Settled once for a table, so that it never depends on the chunking."""

    in_cells: bool = False  # a cell holds many scores
    names: int | None = None  # the column that lists their names
    names_within: tuple[str, ...] = ()  # the keys that lead to that list, if the column holds records
    is_record: bool = False  # the score columns are the fields of one record
    is_long: bool = False  # a cell holds one position of a sequence

    def cells(self, header: Sequence[str], scores: Sequence[int], read: Callable[[int], list[Any]]) -> list[Any]:
        """Each row's scores, with their names."""
        if self.is_record:
            keys = [header[at] for at in scores]
            return [dict(zip(keys, row, strict=True)) for row in zip(*map(read, scores), strict=True)]
        cells = read(scores[0])
        if self.names is None:
            return cells
        pairs = zip(read(self.names), cells, strict=True)
        return [
            None if numbers is None else Beside(_field(cell, self.names_within), numbers) for cell, numbers in pairs
        ]


def is_container(cell: object) -> bool:
    return is_list(cell) or isinstance(cell, Mapping)


def record_fields(layout: Layout, header: Sequence[str], sample: Sample) -> list[int]:
    """The columns that together hold named scores, in a table with no column of scores. Empty if none do."""
    binder = Binder(layout)
    fields = [at for at, cells in sample.items() if any(map(is_container, cells)) or binder.labels.has(header[at])]
    others = (cell for at, cells in sample.items() if at not in fields for cell in cells)
    if not fields or any(isinstance(cell, float) and cell % 1 > 0 for cell in others):  # these might be the scores
        return []
    rows = Packing(is_record=True).cells(header, fields, sample.__getitem__)
    return fields if any(binder.is_named(row) and _fits(layout, binder.row, row) for row in rows) else []


def _field(cell: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        cell = cell.get(key) if isinstance(cell, Mapping) else None
    return cell


def _ways_to_names(cells: list[Any], keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The cells themselves, and the fields inside them that are titled as names."""
    if not keys or is_title_of_names(keys[-1]):
        yield keys
    record = next((cell for cell in cells if isinstance(cell, Mapping)), {})
    for key in record if len(keys) < _DEEPEST else ():
        if isinstance(key, str) and is_container(record[key]):
            yield from _ways_to_names([_field(cell, [key]) for cell in cells], (*keys, key))


def in_cells(layout: Layout, header: Sequence[str], scores: list[Any], sample: Sample) -> Packing:
    """With the column of lists that names these cells' scores, if there is one."""
    binder = Binder(layout)
    widths = [_width(cell) for cell in scores]
    lists = {
        (at, keys): [_field(cell, keys) for cell in cells]
        for at, cells in sample.items()
        for keys in _ways_to_names(cells)
    }
    ranks = {
        (at, keys): _rank(layout, binder, keys[-1] if keys else header[at], cells, widths)
        for (at, keys), cells in lists.items()
    }
    best = [way for way, rank in ranks.items() if rank and rank == max(ranks.values())]

    def places(cells: list[Any]) -> object:
        return tuple(tuple(map(binder.labels.find, cell)) if is_list(cell) else None for cell in cells)

    if len({places(lists[way]) for way in best}) > 1:
        raise ScoreError(
            f"any of the columns {listing('.'.join((header[at], *keys)) for at, keys in best)} could name the scores; "
            "keep one, or name the truth with `table.truth`"
        )
    return Packing(True, *best[0]) if best else Packing(in_cells=True)


def _width(cell: Any) -> int | None:
    """Of the last axis. None unless the cell is a list of bare numbers."""
    try:
        cell = unwrapped(cell)
    except ScoreError:
        return None
    while is_list(cell) and cell and is_list(cell[0]):
        cell = cell[0]
    return len(cell) if is_list(cell) and all(each is None or is_number(each) for each in cell) else None


def _rank(layout: Layout, binder: Binder, title: str, cells: list[Any], widths: list[int | None]) -> int:
    """How well a column would name the scores; 0 if it does not.

    Lists of labels may also be the truth, the best few, or the tokens of a text. Those are seldom of the same length.
    """
    labels, is_titled = binder.labels, is_title_of_names(title)
    rows = [(cell, width) for cell, width in zip(cells, widths, strict=True) if width and is_list(cell) and cell]
    rows = [(cell, width) for cell, width in rows if isinstance(cell[0], str) or (is_titled and is_number(cell[0]))]
    fitting = [cell for cell, width in rows if len(cell) == width == len(set(map(str, cell)))]
    known = [cell for cell in fitting if all(map(labels.has, cell))]
    is_text = any(isinstance(cell[0], str) for cell, _ in rows)
    if len(layout.axes) > 1:  # a list as long as the labels may be a sequence's own tags
        is_constant = len(known) == len(rows) > 1 and all(len(cell) == len(labels) for cell in known)
        return int(is_constant or (is_titled and bool(known) and len(known) == len(rows)))
    is_reordered = any(list(map(labels.find, cell)) != list(range(len(labels))) for cell in known)
    if known and (2 * len(known) >= len(rows) or is_reordered):
        return 3 + 2 * is_text + is_titled
    # What follows would be names but for a fault. Taking them as such gets the fault told.
    if fitting and 2 * len(fitting) >= len(rows):
        has_a_label = any(labels.has(name) for cell in fitting for name in cell)
        is_of_labels = is_titled and any(word in title.lower() for word in ("label", "class", "name"))
        if is_of_labels or (is_text and has_a_label and 2 * len(fitting) > len(widths)):
            return 1 + is_text
    is_plural = title.strip().lower() in ("labels", "classes")
    has_several = any(len(cell) > 1 for cell, _ in rows)
    return int(is_plural and is_text and has_several and layout.spec.traits.has_one_true_label)


def holds_positions(layout: Layout, cells: list[Any], has_positions: bool) -> bool:
    """Whether each cell holds one position of a sequence, and not all of it."""
    binder = Binder(layout)
    if not has_positions and any(cell and _fits(layout, binder.row, cell) for cell in cells):
        return False
    return any(cell and _fits(layout, lambda cell: [binder.position(cell)], cell) for cell in cells)


def _fits(layout: Layout, bind: Callable[[Any], Any], cell: Any) -> bool:
    try:
        return layout.fits(layout.tidy_row(as_array(bind(cell))).shape)
    except ScoreError:
        return False
