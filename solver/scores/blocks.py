"""Cutting scores into dense blocks of rows of one shape, so that no solver ever meets padding."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.spec.errors import ScoreError, listing
from decispec.spec.model import Spec
from decispec.spec.outputs import Matching

BLOCK_NUMBERS = 1 << 18  # a block and its temporaries stay in cache
_NOTHING = {"probabilities": 0.0, "costs": np.inf}  # for a word as its own head; otherwise -inf


@dataclass(frozen=True)
class Block:
    """A tree's scores are (rows, words, heads x labels) here: row 0 is gone and the diagonal is impossible."""

    rows: Ints
    values: Floats
    inputs: Mapping[str, Floats] = field(default_factory=dict)

    def take(self, rows: Ints | Mask | list[int]) -> Block:
        return Block(self.rows[rows], self.values[rows], {name: x[rows] for name, x in self.inputs.items()})


def as_array(values: Any, what: str = "scores") -> Array:
    """A view of the numbers where possible. CPU tensors are read without importing their library."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if "bfloat16" in str(values.dtype) else values).numpy()
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OV":  # None becomes NaN; bfloat16 is a void type to numpy
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ScoreError(f"the {what} are not an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise ScoreError(f"the {what} must be real numbers, not {array.dtype}")
    return array


def _axes(spec: Spec) -> list[tuple[str, int | None]]:
    """The name of each axis of one row, and its size where the spec fixes it."""
    output = spec.output
    if spec.scores.positive is not None:
        return []
    if isinstance(output, Matching):
        return [("left", len(output.rows or ()) or None), ("right", len(output.names) or None)]
    last = ("labels" if spec.columns == output.labels else "actions", len(spec.columns))
    if spec.form == "tree":
        return [("words + 1", None), ("words + 1", None), *([last] if output.labels else [])]
    if spec.form == "sequence":
        return [("positions", None), last]
    return [("draws", None), last] if spec.scores.kind == "samples" else [last]


def _fits(spec: Spec, shape: tuple[int, ...]) -> bool:
    axes = _axes(spec)
    if len(shape) != len(axes) or any(size not in (None, found) for (_, size), found in zip(axes, shape, strict=True)):
        return False
    if spec.form == "tree":
        return shape[0] == shape[1] > 0
    return spec.scores.kind != "samples" or shape[0] > 0


def _shape_error(spec: Spec, shape: tuple[int, ...], row: int | None = None) -> ScoreError:
    names = ["rows"] * (row is None) + [f"{size} {name}" if size else name for name, size in _axes(spec)]
    cause = f"expected scores of shape ({', '.join(names)}), found {shape}"
    own = slice(row is None, None)
    if len(shape) > 1 and _fits(spec, (*shape[:-2], shape[-1], shape[-2])[own]):
        cause += "; the transposed array would fit"
    elif spec.form == "choice" and len(spec.columns) == 2 and shape[own] in ((), (1,)):
        cause += f"; if this is one column, say which label it scores with `positive` ({listing(spec.columns)})"
    if row is None and _fits(spec, shape):
        cause += "; for a single row, pass [scores]"
    return ScoreError(cause, row)


class Batch:
    """Scores whose shapes were checked. Their values are screened block by block."""

    def __init__(self, spec: Spec, scores: Any, lengths: Any = None, inputs: Any = None) -> None:
        self.spec = spec
        self._scores = self._read(scores)
        self.size = len(self._scores)
        self._lengths = None if lengths is None else self._read_lengths(lengths)
        self.inputs = {name: self._read_input(name, inputs) for name in spec.inputs}

    @property
    def padded_length(self) -> int:
        """The positions, words or left items that an array of scores has room for."""
        if isinstance(self._scores, list) or self._scores.ndim < 3 or self.spec.form == "subset":
            return 0
        return int(self._scores.shape[1]) - (self.spec.form == "tree")

    def _read(self, scores: Any) -> Array | list[Array]:
        is_list = isinstance(scores, Sequence) and not isinstance(scores, str | bytes)
        is_list = is_list or (isinstance(scores, np.ndarray) and scores.dtype == object and scores.ndim == 1)
        axes = _axes(self.spec)
        if is_list and not len(scores):
            return []
        if is_list and (len(axes) > 1 or hasattr(scores[0], "detach")):
            return [self._read_row(row, i) for i, row in enumerate(scores)]
        try:
            array = as_array(scores)
        except ScoreError:
            if not is_list:
                raise
            return [self._read_row(row, i) for i, row in enumerate(scores)]
        if not axes and array.shape[1:] == (1,):
            array = array[:, 0]
        if array.ndim == 0 or not (_fits(self.spec, array.shape[1:]) or array.shape == (0,)):
            raise _shape_error(self.spec, array.shape)
        return array

    def _read_row(self, row: Any, index: int) -> Array:
        try:
            array = as_array(row)
        except ScoreError as error:
            raise ScoreError(error.cause, index) from None
        if array.shape == (0,) and self.spec.form == "sequence":
            array = array.reshape(0, len(self.spec.columns))
        if not _fits(self.spec, array.shape):
            raise _shape_error(self.spec, array.shape, index)
        return array

    def _read_lengths(self, given: Any) -> Ints:
        if self.spec.form not in ("sequence", "tree"):
            raise ScoreError("only sequences and trees take lengths")
        lengths = as_array(given, "lengths")
        if lengths.shape != (self.size,):
            raise ScoreError(f"expected {self.size} lengths, one for each row, found shape {lengths.shape}")
        if not self.size:
            return lengths.astype(np.int64)
        sizes = [len(row) for row in self._scores] if isinstance(self._scores, list) else self._scores.shape[1]
        room = np.broadcast_to(sizes, self.size) - (self.spec.form == "tree")
        wrong = ~((lengths >= 0) & (lengths <= room) & (lengths == np.round(lengths)))
        if wrong.any():
            row = int(wrong.argmax())
            note = " (the root does not count)" if self.spec.form == "tree" else ""
            raise ScoreError(f"its length is {lengths[row]}, not a whole number from 0 to {room[row]}{note}", row)
        return lengths.astype(np.int64)

    def _read_input(self, name: str, inputs: Any) -> Floats:
        try:
            column = inputs[name]
        except (LookupError, TypeError, ValueError):
            raise ScoreError(f"the input {name!r} is missing; pass inputs={{{name!r}: ...}}") from None
        values = as_array(column, f"values of {name!r}").astype(np.float64, copy=False)
        if values.shape not in ((), (self.size,)):
            raise ScoreError(f"expected {self.size} values of {name!r}, one for each row, found {values.shape}")
        return np.broadcast_to(values, self.size)

    def _groups(self) -> Iterator[tuple[Ints | range, tuple[int, ...]]]:
        """Rows of one shape, and that shape without its padding."""
        is_tree = self.spec.form == "tree"

        def trimmed(shape: tuple[int, ...], length: int) -> tuple[int, ...]:
            return (length + 1, length + 1, *shape[2:]) if is_tree else (length, *shape[1:])

        if isinstance(self._scores, list):
            groups: dict[tuple[int, ...], list[int]] = {}
            for i, row in enumerate(self._scores):
                shape = row.shape if self._lengths is None else trimmed(row.shape, self._lengths[i])
                groups.setdefault(shape, []).append(i)
            yield from ((np.array(rows), shape) for shape, rows in groups.items())
        elif self._lengths is None:
            yield range(self.size), self._scores.shape[1:]
        else:
            for length in np.unique(self._lengths):
                yield np.flatnonzero(self._lengths == length), trimmed(self._scores.shape[1:], int(length))

    def __iter__(self) -> Iterator[Block]:
        for group, shape in self._groups():
            size = max(1, math.prod(shape), len(self.spec.actions))
            # A dense product needs more rows at once than the cache holds, to pay for reading its matrix.
            step = max(1, BLOCK_NUMBERS // size, min(len(self.spec.cells), 1024) if self.spec.is_single else 0)
            window = tuple(map(slice, shape))
            for start in range(0, len(group), step):
                part = group[start : start + step]
                rows = np.arange(part.start, part.stop) if isinstance(part, range) else part
                if isinstance(self._scores, list):
                    values = np.stack([self._scores[row][window] for row in rows])
                elif rows[-1] - rows[0] == len(rows) - 1:
                    values = self._scores[(slice(rows[0], rows[-1] + 1), *window)]
                else:
                    values = self._scores[(rows, *window)]
                yield Block(rows, self._dense(values), {name: x[rows] for name, x in self.inputs.items()})

    def _dense(self, values: Array) -> Floats:
        if self.spec.form != "tree":
            return np.ascontiguousarray(values, np.float64)
        arcs = np.array(values[:, 1:], np.float64, order="C")
        words = np.arange(arcs.shape[1])
        arcs[:, words, words + 1] = _NOTHING.get(self.spec.scores.kind, -np.inf)
        return arcs.reshape(len(arcs), len(words), math.prod(arcs.shape[2:]))
