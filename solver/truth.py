"""True outputs, from the form in which users give them to picks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Ints, Shape
from decispec.solver.head import Head
from decispec.solver.outputs.names import UnknownNameError, as_list, spelling, whole_number
from decispec.solver.rows import Block, Kept
from decispec.spec.errors import ScoreError, TruthError
from decispec.spec.outputs.base import Decision


def as_entries(given: Any, what: str = "truth") -> Array | Sequence[Decision]:
    """A column of any library, as an array or a list."""
    if not isinstance(given, np.ndarray | list | tuple):
        for method in ("to_pylist", "to_numpy", "tolist"):
            if hasattr(given, method):
                given = getattr(given, method)()
    if not isinstance(given, np.ndarray | list | tuple) or getattr(given, "ndim", 1) == 0:
        raise ScoreError(f"the {what} must be a list with an entry for each row, not {type(given).__name__}")
    return given


def with_meanings(entries: Any, meanings: Mapping[str, str]) -> Any:
    """With each value that `truth_values` lists, at any depth, as the label that it stands for."""
    labels: dict[str, str | None] = {}

    def renamed(entry: Any) -> Any:
        if isinstance(entry, list | tuple | np.ndarray):
            return [renamed(item) for item in entry]
        if (text := str(entry)) not in labels:
            labels[text] = meanings.get(spelling(entry, meanings) or "")
        return labels[text] or entry

    return renamed(entries)


def where_kept(entry: Decision, kept: Kept, row: int) -> list[Any]:
    """One row's labels, which are laid out either as its scores or as its output."""
    labels = as_list(entry.tolist() if hasattr(entry, "tolist") else entry)
    if len(labels) != kept.room[row]:
        return labels
    return [labels[place] for place in kept.places[kept.starts[row] : kept.starts[row + 1]].tolist()]


class Truth:
    """Given by name, in the form of `Result.outputs`. A label set may also be a row of booleans."""

    def __init__(self, head: Head, given: Any, rows: int) -> None:
        self._head, self._given = head, as_entries(given)
        if len(self._given) != rows:
            raise ScoreError(f"there are {rows} rows of scores and {len(self._given)} of truth")
        has_rows = isinstance(self._given, np.ndarray) and self._given.ndim > 1
        self._is_padded = has_rows and head.spec.traits.has_lengths
        if meanings := head.spec.table.truth_values:
            are_marks = has_rows and head.space.true_picks_at_once(self._given, np.arange(min(rows, 1))) is not None
            self._given = self._given if are_marks else with_meanings(self._given, meanings)

    def picks(self, block: Block) -> Ints:
        """(rows, slots). Where the truth is one label or leaf, the one slot holds its column."""
        given, shape = self._given, self._head.shape(block)
        if (picks := self._head.space.true_picks_at_once(given, block.rows)) is not None:
            return picks
        entries = given[block.rows].tolist() if isinstance(given, np.ndarray) else [given[row] for row in block.rows]
        rows = block.rows.tolist()
        read = [self._read(entry, shape, row, block.kept) for entry, row in zip(entries, rows, strict=True)]
        return np.array(read, np.int32) if read else np.zeros((0, shape[0]), np.int32)

    def _read(self, entry: Decision, shape: Shape, row: int, kept: Kept | None) -> Sequence[int]:
        try:
            if kept is not None and self._head.spec.traits.is_ordered:
                entry = where_kept(entry, kept, row)
                if kept.truth_is_indices and not any(isinstance(each, str) for each in entry):
                    return [whole_number(each, shape[1], "label index") for each in as_list(entry, shape[0])]
            if self._is_padded:
                entry = self._head.layout.unpadded_truth(as_list(entry), shape[0])
            return self._head.space.true_picks(entry, shape)
        except ValueError as error:
            fault = TruthError(f"the truth: {error}", row)
            if isinstance(error, UnknownNameError) and isinstance(entry, list | np.ndarray):
                fault.position = next((i for i, item in enumerate(entry) if str(item) == str(error.name)), None)
            raise fault from None
