"""The spans of decisions, with their probabilities and their places in the text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from decispec.collector import without_collector
from decispec.rereading import reread
from decispec.solver.answer import SpanAnswer
from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.solver.kernels.records import Found
from decispec.solver.problem import Piece
from decispec.solver.scores.blocks import Blocks

if TYPE_CHECKING:  # it is slow to load
    import pyarrow as pa


class Entity(NamedTuple):
    """Positions `start` up to, and not including, `end`, among those that count. So are the characters."""

    label: str
    start: int
    end: int
    probability: float | None  # None where the scores give none
    start_char: int | None = None
    end_char: int | None = None


def _found(head: Head, blocks: Blocks, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, Found, Floats | None]]:
    """For the rows of each piece that have a decision."""
    space = head.space
    for piece in pieces:
        if not (decided := piece.answer.decided).any():
            continue
        piece = Piece(piece.rows[decided], piece.shape, piece.answer.take(decided))
        if isinstance(piece.answer, SpanAnswer):
            found = space.spans_in(piece.answer.picks, piece.shape)
            yield piece, found, piece.answer.chances[found.rows, found.starts]
        elif head.has_probabilities:
            for part, block in reread(head, blocks, piece):
                found = space.spans_in(part.answer.picks, part.shape)
                yield part, found, space.chances_of_spans(found, head.belief(block))
        else:
            yield piece, space.spans_in(piece.answer.picks, piece.shape), None


def entities_of(head: Head, blocks: Blocks, pieces: Sequence[Piece]) -> list[list[Entity] | None]:
    # Entities hold no cycles. The collector would walk them again and again, for a third of a batch's time.
    return without_collector(lambda: _by_row(head, blocks, pieces))


def _by_row(head: Head, blocks: Blocks, pieces: Sequence[Piece]) -> list[list[Entity] | None]:
    by_row: list[list[Entity] | None] = [None] * blocks.size
    names, kept = np.array(head.space.span_types, object), blocks.kept
    for piece, found, chances in _found(head, blocks, pieces):
        none = np.full(len(found.rows), None)
        fields = [names[found.types], found.starts, found.ends, none if chances is None else chances, none, none]
        if kept is not None and kept.characters is not None:
            firsts = kept.starts[piece.rows[found.rows]]
            fields[4:] = kept.characters[firsts + found.starts, 0], kept.characters[firsts + found.ends - 1, 1]
        records = zip(*(each.tolist() for each in fields), strict=True)
        entities = list(map(tuple.__new__, repeat(Entity), records))  # `Entity._make` takes twice as long
        cuts = np.searchsorted(found.rows, np.arange(len(piece.rows) + 1)).tolist()
        for row, (first, last) in zip(piece.rows.tolist(), pairwise(cuts), strict=True):
            by_row[row] = entities[first:last]
    return by_row


def to_arrow(by_row: Sequence[Sequence[Entity] | None]) -> pa.Array:
    import pyarrow as pa

    types = pa.string(), pa.int64(), pa.int64(), pa.float64(), pa.int64(), pa.int64()
    return pa.array(by_row, pa.list_(pa.struct(zip(Entity._fields, types, strict=True))))
