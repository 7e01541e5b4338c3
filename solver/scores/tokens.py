"""Which positions of a tokenised batch count. The pieces of all rows are worked on as one flat array."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.rows import Kept, Rows
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.names import value_of
from decispec.solver.scores.numbers import as_array
from decispec.spec.errors import ScoreError, TruthError
from decispec.spec.model import Spec

USUAL_IGNORE_INDEX = -100  # of PyTorch's losses


class _Pieces:
    """The positions that the scores have room for. Nothing is read of the rows whose scores are `unread`."""

    def __init__(self, room: Ints, unread: Mask) -> None:
        self.room, self._unread = room, unread
        self.owners = np.repeat(np.arange(len(room)), room)
        self.places = np.arange(len(self.owners)) - np.repeat(room.cumsum() - room, room)

    def read(self, given: Any, name: str, tail: tuple[int, ...] = ()) -> Floats:
        """(pieces, *tail), with NaN for None."""
        given = _as_rows(given)
        if not isinstance(given, Sized) or getattr(given, "ndim", 1) == 0 or len(given) != len(self.room):
            raise ScoreError(f"`{name}` must have a row for each of the {len(self.room)} rows of scores")
        if getattr(given, "ndim", 0) > 1 and not self._unread.any():
            array = as_array(given, f"values of `{name}`")
            if array.shape[2:] == tail and (self.room == array.shape[1]).all():
                return array.reshape(-1, *tail).astype(np.float64)
        rows = (self._read_row(each, row, name, tail) for row, each in enumerate(given))  # type: ignore[arg-type, var-annotated]
        return np.concatenate([np.empty((0, *tail)), *rows])

    def _read_row(self, given: Any, row: int, name: str, tail: tuple[int, ...]) -> Array:
        shape = (int(self.room[row]), *tail)
        if self._unread[row]:
            return np.zeros(shape)
        if given is None:
            raise ScoreError(f"`{name}` is missing", row)
        try:
            is_nested = isinstance(given, np.ndarray) and given.dtype == object
            values = as_array(given.tolist() if is_nested else given, f"values of `{name}`")
        except ScoreError as error:
            raise ScoreError(error.cause, row) from None
        if values.shape != shape and (values.size or shape[0]):
            raise ScoreError(f"expected `{name}` of shape {shape}, as the scores are, found {values.shape}", row)
        return values.reshape(shape)

    def refuse(self, wrong: Mask, values: Floats, cause: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            shown = ", ".join(f"{each:g}" for each in np.ravel(values[at]))
            raise ScoreError(f"{cause}; found {shown} at position {self.places[at]}", int(self.owners[at]))


def _as_rows(column: Any) -> Any:
    """A column of any library, as what gives its rows one by one."""
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    return column.to_numpy() if hasattr(column, "to_numpy") else column


def _is_whole(values: Floats) -> Mask:
    return np.asarray((np.abs(values) < 2**53) & (values == np.floor(values)))


def _ignore_index(spec: Spec, rows: Rows) -> int | None:
    """The usual one needs no mention, where it cannot be a label and the truth cannot be names."""
    given = rows.tokens.ignore_index
    if given is not None:
        values = np.unique(as_array(given, "values of `ignore_index`"))
        if values.size > 1 or values.dtype == bool or not _is_whole(values).all():
            raise ScoreError(f"`ignore_index` must be one whole number, such as {USUAL_IGNORE_INDEX}")
        return int(values[0]) if values.size else USUAL_IGNORE_INDEX
    if rows.truth is None or not spec.traits.is_ordered or spec.table.truth_values:
        return None
    if any(value_of(label).lstrip("-").isdecimal() for label in spec.output.labels):
        return None
    truth = _as_rows(rows.truth)
    entries = truth if isinstance(truth, list | tuple) or getattr(truth, "ndim", 0) > 0 else ()
    for entry in entries:
        values = entry.tolist() if hasattr(entry, "tolist") else entry
        if not isinstance(values, list | tuple) or not all(
            isinstance(each, int | float | np.number) for each in values
        ):
            if values is not None:
                return None
        elif USUAL_IGNORE_INDEX in values:
            return USUAL_IGNORE_INDEX
    return None


def has_tokens(spec: Spec, rows: Rows) -> bool:
    return bool(rows.tokens.names) or _ignore_index(spec, rows) is not None


def kept_positions(layout: Layout, rows: Rows, room: Ints, lengths: Ints | None, unread: Mask) -> Kept:
    """A position counts unless the lengths, the mask, the word ids or the truth say that it does not."""
    spec, tokens, pieces = layout.spec, rows.tokens, _Pieces(room, unread)
    counts = np.ones(len(pieces.owners), bool) if lengths is None else pieces.places < lengths[pieces.owners]
    if tokens.mask is not None:
        mask = pieces.read(tokens.mask, "mask")
        pieces.refuse(counts & (mask != 0) & (mask != 1), mask, "`mask` must hold only true and false")
        counts &= mask == 1
    runs: Ints = np.arange(len(counts))
    if tokens.word_ids is not None:
        words = pieces.read(tokens.word_ids, "word_ids")
        is_odd = counts & ~np.isnan(words) & ~_is_whole(words)
        pieces.refuse(is_odd, words, "`word_ids` must hold whole numbers, with None or -1 where there is no word")
        runs = _runs(pieces, words)
        counts = _first_pieces(runs, counts & (words >= 0))

    ignore_index = _ignore_index(spec, rows)
    if ignore_index is not None and rows.truth is not None:
        counts &= _true_indices(pieces, rows.truth) != ignore_index
    elif ignore_index is not None and tokens.mask is None and tokens.word_ids is None and lengths is None:
        raise ScoreError("`ignore_index` marks positions in the truth, and none is read; give `mask` or `word_ids`")
    counts |= unread[pieces.owners]

    kept = np.flatnonzero(counts)
    owners, places = pieces.owners[kept], pieces.places[kept]
    if layout.why_no_gaps and (is_gap := (np.diff(places) > 1) & (np.diff(owners) == 0)).any():
        at = int(is_gap.argmax())
        cause = f"position {places[at] + 1} does not count, between two that do; {layout.why_no_gaps}"
        raise ScoreError(cause, int(owners[at]))
    characters = None if tokens.offsets is None else _characters(pieces, tokens.offsets, counts, runs)
    starts = np.searchsorted(owners, np.arange(len(room) + 1))
    return Kept(places, starts, room, characters, truth_is_indices=ignore_index is not None)


def _runs(pieces: _Pieces, words: Floats) -> Ints:
    """A number for each word of the batch. Its pieces stand together: a second text numbers its words from 0 again."""
    is_first = (np.diff(words, prepend=np.nan) != 0) | (pieces.places == 0)
    return np.asarray(is_first.cumsum() - 1)


def _first_pieces(runs: Ints, is_in_a_word: Mask) -> Mask:
    among, firsts = np.flatnonzero(is_in_a_word), np.zeros(len(runs), bool)
    firsts[among] = np.diff(runs[among], prepend=-1) != 0
    return firsts


def _characters(pieces: _Pieces, given: Any, counts: Mask, runs: Ints) -> Ints:
    """(kept, 2): of whole words. A mask may keep one piece of each, and the others are read all the same."""
    offsets = pieces.read(given, "offsets", (2,))
    is_sound = _is_whole(offsets).all(1) & (offsets[:, 0] >= 0) & (offsets[:, 0] <= offsets[:, 1])
    pieces.refuse(counts & ~is_sound, offsets, "`offsets` must hold a start and an end, in whole characters")
    starts, ends = np.full(len(runs), np.inf), np.zeros(len(runs))
    has_text = is_sound & (counts | (offsets[:, 1] > 0))  # padding stands at (0, 0), whatever word it is given
    np.minimum.at(starts, runs[has_text], offsets[has_text, 0])
    np.maximum.at(ends, runs[has_text], offsets[has_text, 1])
    return np.column_stack([starts, ends])[runs[counts]].astype(np.int64)


def _true_indices(pieces: _Pieces, truth: Any) -> Floats:
    """A row that has no truth leaves nothing out."""
    truth = _as_rows(truth)
    if (
        getattr(truth, "ndim", 1) == 1
        and isinstance(truth, np.ndarray | list | tuple)
        and len(truth) == len(pieces.room)
    ):
        truth = [np.full(room, np.nan) if each is None else each for each, room in zip(truth, pieces.room, strict=True)]
    try:
        return pieces.read(truth, "truth")
    except ScoreError as error:
        cause = f"with `ignore_index` the truth is label indices, laid out as the scores: {error.cause}"
        raise TruthError(cause, error.row) from None
