"""The shape of a row of scores, and how it becomes part of a dense block. Other layouts stand beside their output."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.arrays import Array, Floats, Mask
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec

BLOCK_NUMBERS = 1 << 18  # a block and its temporaries stay in cache
Sizes = tuple[int, ...]


class Axis(NamedTuple):
    """One axis of a row, with its size where the spec fixes it."""

    name: str
    size: int | None = None

    def __str__(self) -> str:
        return f"{self.size} {self.name}" if self.size else self.name


class Layout(ABC):
    """How one row of scores is laid out."""

    infinities: tuple[float, ...] = ()  # those that `dense` may bring in
    names_whole_cells = False  # whether each of `table_labels` is a place on every axis at once
    square_axes: tuple[str, ...] = ()  # what the two axes of `square` stand for
    why_no_gaps = ""  # why the positions that count must stand together, if they must

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @property
    @abstractmethod
    def axes(self) -> list[Axis]: ...

    @abstractmethod
    def cell_name(self, at: Sizes) -> str:
        """Words for one score of a dense row, to follow "the score"."""

    def slot_name(self, slot: int) -> str:
        """Words for the scores of one slot, to follow "the scores"."""
        return f"at position {slot}"

    @cached_property
    def last_axis(self) -> Axis:
        columns = self.spec.columns
        return Axis("labels" if columns == self.spec.output.labels else "actions", len(columns))

    # Names.

    @property
    def axis_names(self) -> list[Sequence[str]]:
        """What a row may call the places along each axis. Empty for an axis that has only an order."""
        return [self.spec.columns if axis is self.last_axis else () for axis in self.axes]

    @cached_property
    def unread(self) -> list[int]:
        """The places on the last axis that may hold anything, or be left out."""
        return [self.spec.columns.index(name) for name in self.spec.scores.unread(self.spec.output)]

    # Shapes.

    def fits(self, shape: Sizes) -> bool:
        if len(shape) != len(self.axes):
            return False
        return all(axis.size in (None, found) for axis, found in zip(self.axes, shape, strict=True))

    @cached_property
    def unreadable_row(self) -> Floats:
        """Stands in for a row that cannot be read: a small one that fits, and that no screen passes."""
        rows = (np.full([axis.size or size for axis in self.axes], np.nan) for size in (1, 2))
        return next(row for row in rows if self.fits(row.shape) and self.dense(row[None]).size)

    def shape_error(self, shape: Sizes, row: int | None = None) -> ScoreError:
        """`shape` is that of the given row, or of all the scores if there is none."""
        leading = ["rows"] if row is None else []
        expected = ", ".join([*leading, *map(str, self.axes)])
        cause = f"expected scores of shape ({expected}), found {shape}"
        transposed = (*shape[:-2], *reversed(shape[-2:]))
        if len(shape) > 1 and self.fits(transposed[len(leading) :]):
            cause += "; the transposed array would fit"
        else:
            cause += self.advice(shape[len(leading) :])
        if row is None and self.fits(shape):
            cause += "; for a single row, pass [scores]"
        return ScoreError(cause, row)

    def advice(self, shape: Sizes) -> str:
        """What to add to the message on a row of this wrong shape."""
        return ""

    def tidy_row(self, row: Array) -> Array:
        """The row in its own shape, if it came in another that can only mean the same."""
        return row

    def tidy_rows(self, rows: Array) -> Array:
        """Likewise for an array of rows."""
        return rows

    # Padding.

    def room(self, shape: Sizes) -> int:
        """How many slots a row of this shape has room for; 0 where the spec fixes them."""
        return 0

    def trimmed(self, shape: Sizes, length: int) -> Sizes:
        """The shape of a row of this length, without its padding."""
        return (length, *shape[1:])

    def length_error(self, length: object, room: int) -> str:
        return f"its length is {length}, not a whole number from 0 to {room}"

    def unpadded_truth(self, entry: list[Any], slots: int) -> list[Any]:
        """One row of a padded array of truths."""
        return entry[:slots]

    # Blocks.

    def rows_per_block(self, shape: Sizes) -> int:
        return max(1, BLOCK_NUMBERS // max(1, math.prod(shape), len(self.spec.actions)))

    def dense(self, rows: Array) -> Floats:
        return np.ascontiguousarray(rows, np.float64)

    def as_given(self, dense_row: Floats) -> Floats:
        """The inverse of `dense`, for one row."""
        return dense_row

    def scored_cells(self, shape: Sizes) -> Mask:
        """The cells of a dense row that hold one of the model's scores."""
        return np.ones(shape, bool)

    def vectors(self, dense: Floats) -> list[Floats]:
        """A block's scores, as arrays with a line for each softmax, or each set of sigmoids."""
        is_scored = self.scored_cells(dense.shape[1:])
        values = dense if is_scored.all() else dense[:, is_scored].reshape(*dense.shape[:2], -1)
        return [values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)]

    def confined(self, probabilities: Floats, impossible: float) -> Floats:
        """With no chance in the cells that are no part of any output, whatever a calibration made of them."""
        return probabilities

    def without_overhang(self, dense: Array) -> Array:
        """A block without the cells that reach past the end of a row. The rows stay first, and the labels last."""
        return dense

    def square(self, dense: Floats) -> Floats | None:
        """(rows, items, items, labels): the cells of a block that would fit as well with two axes swapped, if any."""
        return None

    # Tables.

    @property
    def table_labels(self) -> Sequence[str]:
        """What each score column of a table stands for. Empty where a row needs one cell of nested lists."""
        return self.spec.output.tabled(self.spec.columns)

    def from_columns(self, table: Floats) -> Floats:
        """From (rows of a table, score columns)."""
        return table


class Vector(Layout):
    """A score for each label or action."""

    @cached_property
    def axes(self) -> list[Axis]:
        return [self.last_axis]

    def cell_name(self, at: Sizes) -> str:
        return f"of {self.spec.columns[at[0]]!r}"

    def rows_per_block(self, shape: Sizes) -> int:
        # A dense product needs more rows at once than the cache holds, to pay for reading its matrix.
        return max(super().rows_per_block(shape), min(len(self.spec.cells), 1024))
