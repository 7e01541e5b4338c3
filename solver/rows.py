"""Rows on their way in: as any source hands them over, and as the dense blocks that solvers read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.spec.errors import RowError, TruthError
from decispec.spec.texts import Texts

Inputs = Mapping[str, Floats]  # each (rows,)


class Tokens(NamedTuple):
    """What a tokeniser gives beside the scores, as it was passed. The fields are the public keywords."""

    mask: Any = None
    word_ids: Any = None
    offsets: Any = None
    ignore_index: Any = None

    @property
    def names(self) -> list[str]:
        """Of those that were given."""
        return [name for name, value in zip(self._fields, self, strict=True) if value is not None]

    def over(self, others: Tokens) -> Tokens:
        """With the others' where these have none."""
        return others._replace(**{name: getattr(self, name) for name in self.names})


NO_TOKENS = Tokens()


@dataclass(frozen=True)
class Kept:
    """The positions that count, row after row."""

    places: Ints  # (kept,): each one's place in its row of scores
    starts: Ints  # (rows + 1,): where each row's begin
    room: Ints  # (rows,): the positions of each row, with those that do not count
    characters: Ints | None  # (kept, 2): where each one's word starts and ends in the text
    truth_is_indices: bool

    def places_of(self, rows: Ints, length: int) -> Ints:
        """(rows, length), for rows that keep so many."""
        return np.asarray(self.places[self.starts[rows, None] + np.arange(length)])


@dataclass
class Rows:
    """Some rows of scores and all that goes with them, from an array, a frame, a file or a partition.

    Nothing here has been checked: the values are the user's own.
    """

    scores: Any
    lengths: Any = None
    inputs: Any = None
    truth: Any = None
    ids: Any = None
    place: Callable[[int], str] = "row {}".format
    unread: Mapping[int, str] = field(default_factory=dict)  # rows with a cell that is no number, and why
    allowed: Any = None
    truth_place: Callable[[int, int | None], str] | None = None  # of a row and a position, where `place` is not it
    weights: Any = None
    others: Mapping[str, Any] = field(default_factory=dict)  # more columns of the table that were asked for, by name
    tokens: Tokens = NO_TOKENS
    heads: Mapping[str, Rows] = field(default_factory=dict)  # in the place of `scores`, where the spec has several

    def placed(self, error: RowError) -> RowError:
        """The error in the terms of the file that these rows came from."""
        if error.row is None or error.place:
            return error
        if isinstance(error, TruthError) and self.truth_place:
            return TruthError(error.cause, error.row, error.code, self.truth_place(error.row, error.position))
        return type(error)(self.unread.get(error.row, error.cause), error.row, error.code, self.place(error.row))

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise self.placed(error) from None


@dataclass(frozen=True)
class Block:
    """Rows of one shape, in float64 and without padding."""

    rows: Ints  # (rows,): the place of each among the rows that came in
    values: Floats  # (rows, ...), as the layout makes them dense
    inputs: Inputs = field(default_factory=dict)
    texts: Mapping[str, Texts] = field(default_factory=dict)  # the inputs that are text
    allowed: Mask | None = None  # (rows, slots, options), where the caller gave a mask
    kept: Kept | None = None  # of all the rows that came in, if they were a tokenised batch

    def take(self, rows: Ints | Mask | list[int]) -> Block:
        return Block(
            self.rows[rows],
            self.values[rows],
            {name: numbers[rows] for name, numbers in self.inputs.items()},
            {name: texts.take(rows) for name, texts in self.texts.items()},
            None if self.allowed is None else self.allowed[rows],
            self.kept,
        )
