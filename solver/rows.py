"""Rows on their way in: as any source hands them over, and as the dense blocks that solvers read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.spec.errors import RowError, TruthError
from decispec.spec.texts import Texts

Inputs = Mapping[str, Floats]  # each (rows,)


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

    def take(self, rows: Ints | Mask | list[int]) -> Block:
        return Block(
            self.rows[rows],
            self.values[rows],
            {name: numbers[rows] for name, numbers in self.inputs.items()},
            {name: texts.take(rows) for name, texts in self.texts.items()},
            None if self.allowed is None else self.allowed[rows],
        )
