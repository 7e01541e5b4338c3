"""From the columns of an Arrow table to rows of scores, inputs and truth."""

from __future__ import annotations

import numpy as np

from decispec.io.columns import Columns
from decispec.io.long_tables import gather_sequences
from decispec.io.records import Records
from decispec.io.score_cells import read_scores, settled
from decispec.io.truth_cells import read_truth_columns
from decispec.solver.outputs import space_of
from decispec.solver.rows import Rows, Tokens
from decispec.spec.model import Spec


def _padding_cells(records: Records, name: str, at: int) -> object:
    return records.numbers(at, {}) if name in ("lengths", "ignore_index") else records.lists(at)


def to_rows(spec: Spec, columns: Columns, records: Records) -> Rows:
    space, unread = space_of(spec), records.misshapen()
    if unread and columns.truth:  # the truth is asked for only where no row is marked
        raise records.error(unread[min(unread)], min(unread))
    columns = settled(spec, columns, lambda _: records)
    rows = Rows(read_scores(space.layout, columns, records, unread), place=records.place, unread=unread)
    rows.inputs = {
        name: records.column(at) if name in spec.text_inputs else records.numbers(at, unread)
        for name, at in columns.inputs.items()
    } or None
    rows.ids = None if columns.id is None else records.ids(columns.id)
    rows.weights = None if columns.weight is None else records.numbers(columns.weight, {})
    is_flat = isinstance(rows.scores, np.ndarray) and rows.scores.ndim == 2
    is_long = is_flat and spec.traits.is_ordered  # a row of the table for each position
    logged = spec.deployed.columns if spec.deployed else ()  # decisions, which are laid out as the truth is
    rows.others = {
        name: records.lists(at) if name in logged and not (spec.is_single or is_long) else records.column(at)
        for name, at in columns.others.items()
    }
    padding = {name: _padding_cells(records, name, at) for name, at in columns.padding.items()}
    rows.lengths = padding.pop("lengths", None)
    rows.tokens = Tokens(**padding)
    if columns.truth:
        rows.truth = read_truth_columns(space, records, columns.truth, columns.truth_is_marks, is_long)
        rows.truth_place = lambda row, _: records.place(row)
    return gather_sequences(columns, records, rows, logged) if is_long else rows
