"""Long tables, which have a row for each position of a sequence."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.arrow import is_text
from decispec.io.columns import Columns
from decispec.io.records import Records
from decispec.solver.arrays import Array, Ints
from decispec.solver.rows import Rows
from decispec.spec.errors import ScoreError


def run_starts(ids: pa.Array) -> Ints:
    """Where each run of equal ids begins."""
    codes = ids.dictionary_encode(null_encoding="encode").indices.to_numpy()
    return np.flatnonzero(np.diff(codes, prepend=-1))


def gather_sequences(columns: Columns, records: Records, words: Rows, by_position: Collection[str]) -> Rows:
    """A long table has a row for each position. Sequences come in the order in which their ids are first met."""
    if words.ids is None:
        raise ScoreError(
            "a table of sequences needs a column that tells them apart; name it with `table.id`, "
            "or put an empty line between them"
        )
    misshapen = records.misshapen()
    missing = words.ids.is_null() if not is_text(words.ids) else pc.equal(words.ids.fill_null(""), "")
    if pc.any(missing).as_py():
        row = pc.index(missing, True).as_py()
        raise records.error(misshapen.get(row, "the id is empty"), row)
    encoded = words.ids.dictionary_encode()
    owners = encoded.indices.to_numpy()
    sizes = np.bincount(owners)
    for row, cause in misshapen.items():
        if columns.id and sizes[owners[row]] == 1:  # another cell may have slipped into the place of its id
            raise records.error(cause, row)
    unread: dict[int, str] = {}
    positions = np.arange(len(owners)) if columns.position is None else records.numbers(columns.position, unread)
    if unread:
        raise records.error(misshapen.get(min(unread), unread[min(unread)]), min(unread))
    order = np.lexsort((positions, owners))
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    if columns.position is not None:
        steps = np.diff(positions[order], prepend=np.nan)
        steps[starts] = 1
        if (wrong := (steps != 1) | (positions[order] % 1 != 0)).any():
            row, step = int(order[wrong.argmax()]), steps[wrong.argmax()]
            what = "is given twice" if step == 0 else "follows a gap" if step > 1 else "is not a whole number"
            raise ScoreError(f"position {positions[row]:g} of {str(words.ids[row])!r} {what}", place=records.place(row))

    def split(values: Array) -> list[Array]:
        return np.split(values[order], starts[1:]) if len(starts) else []

    def place(row: int, owner: int) -> str:
        return f"{records.place(row)} (id {encoded.dictionary[owner]})"

    def shared(at: int, cells: pa.Array) -> pa.Array:
        """What a column says of each whole sequence."""
        codes, firsts = cells.dictionary_encode(null_encoding="encode").indices.to_numpy(), order[starts]
        if (differs := codes != codes[firsts][owners]).any():
            raise records.error(f"{records.header[at]!r} must be the same all along a sequence", int(differs.argmax()))
        return cells.take(firsts)

    faulty = {int(owners[row]): row for row in sorted(words.unread, reverse=True)}
    return Rows(
        split(words.scores),
        truth=None if words.truth is None else split(words.truth),
        ids=encoded.dictionary,
        place=lambda i: place(faulty.get(i, int(order[starts[i]])), i),
        truth_place=lambda i, position: place(int(order[starts[i] + (position or 0)]), i),
        unread={owner: words.unread[row] for owner, row in faulty.items()},
        weights=None if columns.weight is None else shared(columns.weight, pa.array(words.weights)).to_numpy(),
        others={
            name: split(cells.to_numpy(zero_copy_only=False))
            if name in by_position
            else shared(columns.others[name], cells)
            for name, cells in words.others.items()
        },
    )
