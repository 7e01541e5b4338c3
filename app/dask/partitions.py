"""The graph that decodes a table in parts: rows are numbered, and sequences and batches are kept whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.base import compute
from dask.delayed import Delayed, delayed

from decispec.dask.sources import Partitions
from decispec.decoder import Decoder, decide
from decispec.io.columns import Columns, locate
from decispec.io.files.parts import widened, widest
from decispec.io.packing import SURVEYED_ROWS
from decispec.io.records import Records
from decispec.io.score_cells import settled
from decispec.io.table_rows import to_rows
from decispec.solver.answer import Control
from decispec.spec.errors import ScoreError

_ROW = "row"  # each record's number in the whole table; other columns are named by position


@dataclass(frozen=True)
class Survey:
    """What is learnt of a partition before anything is decoded."""

    size: int
    id_type: pa.DataType | None = None
    sequences: Sequence[Any] = ()  # their ids, in a table with a row for each position


@dataclass(frozen=True)
class Task:
    """What a worker needs to decode one partition."""

    decoder: Decoder
    header: Sequence[str]
    columns: Columns
    name: str = ""
    top: int | None = None
    mark: bool = False
    time_limit: float | None = None
    details: bool = False

    def survey(self, table: pa.Table) -> Survey:
        if self.columns.id is None or not table.num_rows:
            return Survey(table.num_rows)
        ids = _ids(table, self.columns.id)
        id_type = None if ids.null_count == len(ids) else ids.type
        return Survey(table.num_rows, id_type, ids.unique().to_pylist() if self._is_long(table) else ())

    def _is_long(self, table: pa.Table) -> bool:
        """Whether rows of one id are one sequence. The reader is asked, with the first row given twice."""
        if not self.decoder.spec.traits.is_ordered:
            return False
        twice = Records(table.take([0, 0]), self.header, str)
        try:
            return len(to_rows(self.decoder.spec, replace(self.columns, position=None), twice).scores) == 1
        except ScoreError:  # it is raised again, with its place, when the row is decoded
            return True

    def run(self, id_type: pa.DataType, *parts: pa.Table) -> pa.Table:
        filled = [part for part in parts if part.num_rows] or parts[:1]  # an empty part's types say nothing
        table = pa.concat_tables(filled, promote_options="permissive")
        numbers = table[_ROW].to_numpy()
        prefix = f"{self.name}, " if self.name else ""
        records = Records(table, self.header, lambda row: f"{prefix}row {numbers[row]}")
        rows = to_rows(self.decoder.spec, self.columns, records)
        rows.ids = pa.array(numbers) if rows.ids is None else widened(rows.ids, id_type)
        results = decide(self.decoder, rows, Control(self.time_limit), self.top or 1, self.mark)
        return pa.concat_tables(results.tables(details=self.details, ranked=self.top is not None))


@dataclass(frozen=True)
class Plan:
    """Delayed tables of decisions: one for each partition, or one in all under batch limits."""

    tables: list[Delayed]
    sizes: list[int]  # how many decisions each partition gives
    is_long: bool  # a decision stands for several rows
    id_type: pa.DataType


def _ids(table: pa.Table, at: int) -> pa.Array:
    return Records(table, (), str).ids(at)


def _share(
    table: pa.Table, first: int, at: int | None = None, ids: list[Any] | None = None, keep: bool = True
) -> pa.Table:
    """The partition's numbered rows; with `ids`, only those that have one of them, or only the others."""
    table = table.append_column(_ROW, pa.array(np.arange(first, first + table.num_rows)))
    if at is None or not ids:
        return table
    listed = pc.is_in(_ids(table, at), pa.array(ids, _ids(table, at).type))
    return table.filter(listed if keep else pc.invert(listed))


def _id_type(source: Partitions, at: int | None, surveys: Sequence[Survey]) -> pa.DataType:
    if at is None:
        return pa.int64()
    if source.schema is not None:
        return _ids(pa.table({str(at): pa.array([], source.schema.field(at).type)}), at).type
    types = [survey.id_type for survey in surveys if survey.id_type is not None]
    return widest(types or [pa.string()])


def _first_rows(source: Partitions, columns: list[int]) -> Records:
    """Of the first partition that has any."""
    heads = (part.slice(0, SURVEYED_ROWS).compute() for part in source.read(columns))
    empty = pa.table({str(at): pa.nulls(0) for at in columns})
    return Records(next(filter(len, heads), empty), source.header, "row {}".format)


def plan(decoder: Decoder, source: Partitions, **options: Any) -> Plan:
    """A sequence is decoded in the partition where it first appears. The options are those of `Task`."""
    spec = decoder.spec
    columns = locate(spec, source.header, False, spec.inputs, is_frame=source.is_frame, may_search=True)
    columns = settled(spec, columns, partial(_first_rows, source))
    work = delayed(Task(decoder, source.header, columns, source.name, **options))
    parts, at = source.read(columns.used), columns.id
    if source.sizes is None or (at is not None and spec.traits.is_ordered):
        surveys = compute(*(work.survey(part) for part in parts))
    else:
        surveys = [Survey(size) for size in source.sizes]
    homes: dict[Any, int] = {}
    shares: list[list[Delayed]] = []
    sizes, firsts = [], accumulate((survey.size for survey in surveys), initial=0)
    for i, (part, survey, first) in enumerate(zip(parts, surveys, firsts, strict=False)):
        away: dict[int, list[Any]] = {}
        for each in survey.sequences:
            if (home := homes.setdefault(each, i)) != i:
                away.setdefault(home, []).append(each)
        for home, theirs in away.items():
            shares[home].append(delayed(_share)(part, first, at, theirs))
        leaving = [each for theirs in away.values() for each in theirs]
        shares.append([delayed(_share)(part, first, at, leaving, keep=False)])
        sizes.append(len(survey.sequences) - len(leaving) if survey.sequences else survey.size)
    if spec.batch:  # the limits hold for the whole batch, so one worker gets all of it
        shares = [[share for own in shares for share in own]]
    id_type = _id_type(source, at, surveys)
    return Plan([work.run(id_type, *own) for own in shares], sizes, bool(homes), id_type)
