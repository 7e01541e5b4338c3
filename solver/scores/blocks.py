"""Cutting rows into dense blocks of one shape, so that no solver ever meets padding."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.inputs import column_of, read_texts
from decispec.solver.scores.layouts import Layout, Sizes
from decispec.solver.scores.named import Binder, has_labelled_axes, is_record
from decispec.spec.errors import ScoreError


def _holds_masks(values: object) -> bool:
    """Whether masked arrays stand in a list at any depth, where numpy would drop their masks."""
    level: list[Any] = [values] if _is_list_of_rows(values) else []
    while level and len(level[0]) and not np.isscalar(level[0][0]):
        entries = list(chain.from_iterable(level))
        if any(isinstance(entry, np.ma.MaskedArray) for entry in entries):
            return True
        level = [entry for entry in entries if isinstance(entry, list | tuple)]
    return False


def as_array(values: Any, what: str = "scores") -> Array:
    """A view of the numbers where possible. CPU tensors are read without importing their library."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if "bfloat16" in str(values.dtype) else values).numpy()
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    elif _holds_masks(values):
        values = [as_array(each, what) for each in values]
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OV":  # None becomes NaN; bfloat16 is a void type to numpy
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ScoreError(f"the {what} are not an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise ScoreError(f"the {what} must be real numbers, not {array.dtype}")
    return array


def _is_list_of_rows(scores: object) -> bool:
    if isinstance(scores, np.ndarray):
        return scores.dtype == object and scores.ndim == 1
    return isinstance(scores, Sequence) and not isinstance(scores, str | bytes)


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
    """

    def __init__(self, layout: Layout, rows: Rows, mark: bool = False) -> None:
        self._layout, self._mark = layout, mark
        self.misfits: dict[int, str] = {}
        self._scores = self._read(rows.scores)
        self.size, self.ids = len(self._scores), rows.ids
        self._lengths = None if rows.lengths is None else self._read_lengths(rows.lengths)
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

    def _read(self, scores: Any) -> Array | list[Array]:
        layout, is_list = self._layout, _is_list_of_rows(scores)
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

    def _read_lengths(self, given: Any) -> Ints:
        layout = self._layout
        if not layout.spec.traits.has_lengths:
            raise ScoreError("only sequences and trees take lengths")
        lengths = as_array(given, "lengths")
        if lengths.shape != (self.size,):
            raise ScoreError(f"expected {self.size} lengths, one for each row, found shape {lengths.shape}")
        if isinstance(self._scores, list):
            room = np.array([layout.room(row.shape) for row in self._scores], int)
        else:
            room = np.full(self.size, self.padded_length)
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
        window = tuple(map(slice, shape))
        if isinstance(self._scores, list):
            return np.stack([self._scores[row][window] for row in rows])
        are_adjacent = rows[-1] - rows[0] == len(rows) - 1  # a slice makes no copy
        return self._scores[(slice(rows[0], rows[-1] + 1) if are_adjacent else rows, *window)]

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
                inputs = {name: values[rows] for name, values in self.inputs.items()}
                texts = {name: each.take(rows) for name, each in self.texts.items()}
                values = self._layout.dense(self._cut(rows, shape))
                yield Block(rows, values, inputs, texts, self.allowed(rows, values.shape[1:]) if self.allowed else None)
