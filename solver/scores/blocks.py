"""Cutting rows into dense blocks of one shape, so that no solver ever meets padding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.rows import Block, Kept, Rows
from decispec.solver.scores.inputs import column_of, read_texts
from decispec.solver.scores.layouts import Layout, Sizes
from decispec.solver.scores.named import Binder, has_labelled_axes, is_record
from decispec.solver.scores.numbers import as_array, is_list_of_rows
from decispec.solver.scores.tokens import has_tokens, kept_positions
from decispec.spec.errors import ScoreError

__all__ = ["Blocks", "as_array"]


def _would_lose_names(rows: Any) -> bool:
    """Whether numpy would read these rows by position, although they have names."""
    one_of_each_type = dict(zip(map(type, rows), rows, strict=True)).values()
    firsts = (row[0] if type(row) is list and row else row for row in (rows[0], *one_of_each_type))
    return any(
        type(each) not in (float, np.ndarray) and (is_record(each) or has_labelled_axes(each)) for each in firsts
    )


def _may_be_named(row: Any) -> bool:
    """Pairs whose names are numbers, and a row that leaves out every label, are arrays to numpy."""
    return isinstance(row, list) and (not row or isinstance(row[0], tuple))


class Blocks:
    """Rows whose shapes were checked. Their values are screened block by block.

    With `mark`, a row of a list that has the wrong shape is left for the screen to fail, and `misfits` says why.
    `kept` is for what is laid out as some other scores are, and loses the same positions.
    """

    def __init__(self, layout: Layout, rows: Rows, mark: bool = False, kept: Kept | None = None) -> None:
        self._layout, self._mark = layout, mark
        self.misfits: dict[int, str] = {}
        self._scores = self._read(rows.scores)
        self.size, self.ids = len(self._scores), rows.ids
        self._lengths = None if rows.lengths is None else self._read_lengths(rows.lengths)
        self.kept = self._read_tokens(rows) if has_tokens(layout.spec, rows) else self._alike(kept)
        if self.kept is not None:
            self._lengths = np.diff(self.kept.starts)
        self.inputs = {name: self._read_input(name, rows.inputs) for name in layout.spec.input_ranges}
        self.texts = {
            name: read_texts(layout.spec, name, column_of(name, rows.inputs), self.size)
            for name in layout.spec.text_inputs
        }
        self.allowed: Callable[[Ints, Sizes], Mask] | None = None  # from some rows and their dense shape

    @property
    def padded_length(self) -> int:
        """The slots that an array of scores has room for."""
        if isinstance(self._scores, list) or self._scores.ndim == 1:
            return 0
        return self._layout.room(self._scores.shape[1:])

    @property
    def numbers(self) -> int:
        return sum(row.size for row in self._scores) if isinstance(self._scores, list) else self._scores.size

    def _read(self, scores: Any) -> Array | list[Array]:
        layout, is_list = self._layout, is_list_of_rows(scores)
        if is_list and not len(scores):
            return []
        if is_list and (len(layout.axes) > 1 or hasattr(scores[0], "detach") or _would_lose_names(scores)):
            return self._read_each(scores)
        try:
            array = layout.tidy_rows(as_array(scores))
        except ScoreError:
            if not is_list:
                raise
            return self._read_each(scores)  # which binds names, or finds the row at fault
        if array.ndim and (layout.fits(array.shape[1:]) or array.shape == (0,)):
            return array
        is_one_row = array.ndim == 1 and is_list and scores[0] is not None
        if is_list and not is_one_row and (self._mark or array.ndim == 1 or _may_be_named(scores[0])):
            return self._read_each(scores)
        raise layout.shape_error(array.shape)

    def _read_each(self, scores: Any) -> list[Array]:
        rows = []
        for index, given in enumerate(scores):
            try:
                rows.append(self._read_row(given))
            except ScoreError as error:
                if not self._mark:
                    raise ScoreError(error.cause, index) from None
                self.misfits[index] = error.cause
                rows.append(self._layout.unreadable_row)
        return rows

    def _read_row(self, given: Any) -> Array:
        layout = self._layout
        if given is None:
            raise ScoreError("the scores are missing")
        if not _would_lose_names([given]):
            with suppress(ScoreError):
                if layout.fits((row := layout.tidy_row(as_array(given))).shape):
                    return row
        row = layout.tidy_row(as_array(self._binder.row(given)))
        if not layout.fits(row.shape):
            raise layout.shape_error(row.shape, 0)
        return row

    @cached_property
    def _binder(self) -> Binder:
        return Binder(self._layout)

    @property
    def _room(self) -> Ints:
        if isinstance(self._scores, list):
            return np.array([self._layout.room(row.shape) for row in self._scores], int)
        return np.full(self.size, self.padded_length)

    def _read_tokens(self, rows: Rows) -> Kept:
        spec = self._layout.spec
        if refused := [name for name in rows.tokens.names if name not in spec.traits.token_keys]:
            raise ScoreError(f"`{refused[0]}` is for sequences, and the output is a {spec.output.form_name}")
        unread = np.isin(np.arange(self.size), list(self.misfits))
        return kept_positions(self._layout, rows, self._room, self._lengths, unread)

    def _alike(self, kept: Kept | None) -> Kept | None:
        if kept is None or len(kept.room) != self.size:
            return None
        if (differs := self._room != kept.room).any():
            row = int(differs.argmax())
            raise ScoreError(f"expected {kept.room[row]} positions, with those that do not count", row)
        return kept

    def _read_lengths(self, given: Any) -> Ints:
        layout = self._layout
        if not layout.spec.traits.has_lengths:
            raise ScoreError("only sequences and trees take lengths")
        lengths = as_array(given, "lengths")
        if lengths.shape != (self.size,):
            raise ScoreError(f"expected {self.size} lengths, one for each row, found shape {lengths.shape}")
        room = self._room
        if self.misfits:
            lengths = np.where(np.isin(np.arange(self.size), list(self.misfits)), room, lengths)
        wrong = ~((lengths >= 0) & (lengths <= room) & (lengths == np.round(lengths)))
        if wrong.any():
            row = int(wrong.argmax())
            raise ScoreError(layout.length_error(lengths[row], room[row]), row)
        return lengths.astype(np.int64)

    def _read_input(self, name: str, inputs: Any) -> Floats:
        """A copy, since a result reads it later, for the runners-up."""
        values = as_array(column_of(name, inputs), f"values of {name!r}").astype(np.float64)
        if values.shape not in ((), (self.size,)):
            raise ScoreError(f"expected {self.size} values of {name!r}, one for each row, found {values.shape}")
        return np.broadcast_to(values, self.size)

    def _shape_of(self, row: int) -> Sizes:
        shape: Sizes = self._scores[row].shape
        return shape if self._lengths is None else self._layout.trimmed(shape, int(self._lengths[row]))

    def _groups(self) -> Iterator[tuple[Ints | range, Sizes]]:
        """Rows of one shape, and that shape without its padding."""
        trimmed = self._layout.trimmed
        if isinstance(self._scores, list):
            groups: dict[Sizes, list[int]] = {}
            for row in range(self.size):
                groups.setdefault(self._shape_of(row), []).append(row)
            for shape, rows in groups.items():
                yield np.array(rows), shape
        elif self._lengths is None:
            yield range(self.size), self._scores.shape[1:]
        else:
            for length in np.unique(self._lengths):
                yield np.flatnonzero(self._lengths == length), trimmed(self._scores.shape[1:], int(length))

    def _cut(self, rows: Ints, shape: Sizes) -> Array:
        if self.kept is not None:
            places = self.kept.places_of(rows, shape[0])
            if isinstance(self._scores, list):
                return np.stack([self._scores[row][own] for row, own in zip(rows, places, strict=True)])
            return self._scores[rows[:, None], places]
        window = tuple(map(slice, shape))
        if isinstance(self._scores, list):
            return np.stack([self._scores[row][window] for row in rows])
        are_adjacent = rows[-1] - rows[0] == len(rows) - 1  # a slice makes no copy
        return self._scores[(slice(rows[0], rows[-1] + 1) if are_adjacent else rows, *window)]

    def rows_per_block(self, row: int) -> int:
        """For rows of this one's shape."""
        return self._layout.rows_per_block(self._shape_of(row))

    def block_of(self, rows: Ints) -> Block:
        """Some rising rows that have one shape, without the caller's `allowed`."""
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        texts = {name: each.take(rows) for name, each in self.texts.items()}
        values = self._layout.dense(self._cut(rows, self._shape_of(int(rows[0]))))
        return Block(rows, values, inputs, texts, kept=self.kept)

    def by_shape(self, rows: Ints) -> Iterator[tuple[Ints, Array]]:
        """These rows as they were given, without padding: places among them, and the values there."""
        groups: dict[Sizes, list[int]] = {}
        if isinstance(self._scores, list) or self._lengths is not None:
            for place, row in enumerate(rows.tolist()):
                groups.setdefault(self._shape_of(row), []).append(place)
        else:
            yield np.arange(len(rows)), self._scores[rows]
        for shape, places in groups.items():
            yield np.array(places), self._cut(rows[places], shape)

    def __iter__(self) -> Iterator[Block]:
        for group, shape in self._groups():
            step = self._layout.rows_per_block(shape)
            for start in range(0, len(group), step):
                part = group[start : start + step]
                rows = np.arange(part.start, part.stop) if isinstance(part, range) else part
                block = self.block_of(rows)
                yield replace(block, allowed=self.allowed(rows, block.values.shape[1:])) if self.allowed else block
