"""Any score file, as a stream of chunks that each hold whole rows and whole sequences."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.columns import Columns, locate, note_unread_padding
from decispec.io.files.arrays import ArrayFile, row_numbers
from decispec.io.files.delimited import Delimited
from decispec.io.files.opening import Source
from decispec.io.files.tables import TableFile
from decispec.io.long_tables import run_starts
from decispec.io.packing import SURVEYED_ROWS
from decispec.io.predicted import of_predicted
from decispec.io.records import Records
from decispec.io.score_cells import settled
from decispec.io.table_rows import to_rows
from decispec.solver.outputs import space_of
from decispec.solver.rows import Rows, Tokens
from decispec.solver.scores.blocks import Blocks, as_array
from decispec.spec.errors import RowError, ScoreError
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.model import Spec

Loader = Callable[[pa.Table, int], Rows]  # from some records, and the place of the first in the file
CHUNK_ROWS = 32_768
CHUNK_NUMBERS = 1 << 20
_FEWEST_ROWS = 64  # of a table's chunk, in which each column takes as long as many cells
_TOTALS = {"total", "totals", "grand_total", "sum"}


@dataclass(frozen=True)
class Chunk:
    """`load` does the parsing, so that it can run in a worker."""

    first: int
    records: int
    load: Callable[[], Rows]


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Errors that have no place yet get the file's name."""
    try:
        yield
    except RowError as error:
        if error.place or error.row is not None:
            raise
        raise type(error)(error.cause, None, error.code, name) from None


def chunks(
    spec: Spec, source: Source, with_truth: bool = False, rows: int | None = None, others: Collection[str] = ()
) -> Iterator[Chunk]:
    """There is always at least one. Under batch limits there is exactly one."""
    rows = sys.maxsize if spec.decides_together else rows
    if isinstance(source, ArrayFile):
        return _array_chunks(spec, source, with_truth, rows, others)
    with in_file(source.name):
        columns = columns_in(spec, source, with_truth, others)
    return cut_table(source, [(spec, columns)], rows, loader(spec, source, columns))


def columns_in(spec: Spec, source: TableFile, with_truth: bool, others: Collection[str]) -> Columns:
    columns = locate(spec, source.header, with_truth, spec.inputs, may_search=True, others=others)
    note_unread_padding(spec, source.header, columns.padding, source.name)
    return settled(spec, columns, partial(_first_rows, source))


def _first_rows(source: TableFile, columns: list[int]) -> Records:
    batches = source.batches(columns) if columns else iter(())
    tables, count = [], 0
    while count < SURVEYED_ROWS and (batch := next(batches, None)) is not None:  # a folder's first parts may be short
        tables.append(batch)
        count += batch.num_rows
    return Records(pa.concat_tables(tables or [_no_rows(source, columns)]), source.header, source.place)


def _no_rows(source: TableFile, columns: list[int]) -> pa.Table:
    return pa.table({str(at): pa.nulls(0, source.type_of(at)) for at in columns})


def read_all(spec: Spec, source: Source, with_truth: bool = False) -> Rows:
    return next(chunks(spec, source, with_truth, sys.maxsize)).load()


def _is_scattered(source: TableFile, at: int) -> bool:
    """Whether the rows of some sequence lie apart, so that the table must be read whole."""
    openings, last = [], None
    for batch in source.batches([at]):
        if len(ids := Records(batch, (), str).ids(at)):
            starts = run_starts(ids)
            openings.append(ids.take(starts[1:] if ids[0] == last else starts))  # a run may span two batches
            last = ids[-1]
    if not openings:
        return False
    ids = pa.chunked_array(openings)
    return bool(pc.count_distinct(ids, mode="all").as_py() < len(ids))


def load_records(
    spec: Spec, source: TableFile, columns: Columns, mark: str | None, table: pa.Table, first: int
) -> Rows:
    with in_file(source.name):
        return to_rows(spec, columns, Records(table, source.header, lambda row: source.place(first + row), mark))


def loader(spec: Spec, source: TableFile, columns: Columns) -> Loader:
    numeric = [*columns.scores, *(columns.inputs[name] for name in spec.input_ranges)]
    numeric += [] if columns.weight is None else [columns.weight]
    return partial(load_records, spec, source, columns, source.mark(numeric) if numeric else None)


def cut_table(
    source: TableFile, readers: Sequence[tuple[Spec, Columns]], rows: int | None, load: Loader
) -> Iterator[Chunk]:
    """Chunks with the columns of every reader. No sequence is cut in two."""
    width = sum(max(len(spec.columns), len(spec.actions), 1) for spec, _ in readers)
    rows = rows or max(_FEWEST_ROWS, min(CHUNK_ROWS, CHUNK_NUMBERS // width))
    ids = next((columns.id for spec, columns in readers if spec.traits.is_ordered), None)
    if ids is not None and _is_scattered(source, ids):
        rows = sys.maxsize
    wanted = sorted({at for _, columns in readers for at in columns.used})
    pending: list[pa.Table] = []
    first = count = 0
    used = sorted({0, *wanted}) if isinstance(source, Delimited) else wanted  # for a row of totals
    for batch in source.batches(used or [0]):
        pending.append(batch)
        count += batch.num_rows
        while count > rows:
            table, cut = pa.concat_tables(pending), rows
            if ids is not None:  # cut where a sequence starts
                starts = run_starts(Records(table, (), str).ids(ids))
                if starts[-1] == 0:
                    break
                last_that_fits = int(np.searchsorted(starts, rows, side="right")) - 1
                cut = int(starts[max(last_that_fits, 1)])
            yield Chunk(first, cut, partial(load, table.slice(0, cut), first))
            pending, first, count = [table.slice(cut)], first + cut, count - cut
    table = pa.concat_tables(pending or [_no_rows(source, wanted)])
    if isinstance(source, Delimited) and count and (columns := readers[0][1]).scores:
        _refuse_totals(source, columns, table.slice(count - 1), first + count - 1)
    yield Chunk(first, count, partial(load, table, first))


def _refuse_totals(source: Delimited, columns: Columns, last: pa.Table, record: int) -> None:
    """A spreadsheet's row of totals would pass for logits. It is told by its id or first cell, and by its sum."""
    titles = (fold(str(last[str(at)][0])).rstrip(":") for at in (0, columns.id or 0))
    if record < 2 or _TOTALS.isdisjoint(titles):
        return
    at, mark = columns.scores[0], source.mark(columns.scores)

    def total(table: pa.Table) -> float:
        return float(np.nansum(Records(table, source.header, str, mark).numbers(at, {})))

    with np.errstate(invalid="ignore"):
        above = sum(map(total, source.batches([at]))) - total(last)
    if math.isclose(above, total(last), rel_tol=1e-3):
        raise ScoreError("this row holds the totals of the rows above it; remove it", place=source.place(record))


def _array_chunks(
    spec: Spec, source: ArrayFile, with_truth: bool, rows: int | None, others: Collection[str]
) -> Iterator[Chunk]:
    scores, parts = source.array(source.scores_key(spec)), source.parts(spec, with_truth, others)
    if scores.ndim == 0:
        raise ScoreError("the scores are one number, not an array of rows", place=source.name)
    for role, part in parts.items():
        if part.shape[:1] != scores.shape[:1] or (role == "id" and part.ndim > 1):
            raise ScoreError(
                f"there are {len(scores)} rows of scores, and the {role} has shape {part.shape}",
                place=source.name,
            )
    if "id" in parts and parts["id"].dtype.kind not in "iufUM":
        raise ScoreError(f"the ids are {parts['id'].dtype}, not text or numbers", place=source.name)
    with in_file(source.name):
        scores = source.in_order_of_labels(spec, scores)
    unread: dict[int, str] = {}
    if "predicted" in parts:
        if scores.size != len(scores) or parts["predicted"].ndim > 1:
            raise ScoreError("`table.predicted` goes with one score and one label in each row", place=source.name)
        scores = of_predicted(spec, as_array(scores).ravel(), parts["predicted"].tolist(), unread)
    step = rows or max(1, min(CHUNK_ROWS, CHUNK_NUMBERS // row_numbers(scores)))

    # No chunk holds on to a map, which would keep the file open.
    count, unpacked = len(scores), scores if source.is_archive else None
    ignore_index = source.ignore_index(spec)

    def load(first: int) -> Rows:
        window = slice(first, first + min(step, count))
        own = {role: part[window] for role, part in parts.items()}
        return Rows(
            np.array(source.array()[window]) if unpacked is None else unpacked[window],
            own.get("lengths"),
            {name: own[f"input {name}"] for name in spec.inputs} or None,
            own.get("truth"),
            pa.array(own["id"].astype(own["id"].dtype.newbyteorder("="))) if "id" in own else None,
            lambda row: f"{source.name}, row {first + row}",
            {row - first: cause for row, cause in unread.items() if first <= row < first + step},
            weights=own.get("weight"),
            others={name: own[f"column {name}"] for name in others},
            tokens=Tokens(own.get("mask"), own.get("word_ids"), own.get("offsets"), ignore_index),
        )

    # A wrong shape is told of the whole array, not of its first chunk.
    with in_file(source.name):
        Blocks(space_of(spec).layout, Rows(scores, inputs=dict.fromkeys(spec.inputs, 0.0)))
    for first in range(0, max(len(scores), 1), step):
        yield Chunk(first, min(step, len(scores) - first), partial(load, first))
