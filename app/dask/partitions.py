"""The graph that decodes a table in parts: rows are numbered, and sequences and groups are kept whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.base import compute
from dask.delayed import Delayed, delayed

from decispec.dask.groups import Key, homes_of, places_by_key
from decispec.dask.sources import Partitions
from decispec.decoder import Decoder, decide
from decispec.io.columns import Columns, locate, note_unread_padding
from decispec.io.files.parts import widened, widest
from decispec.io.packing import SURVEYED_ROWS
from decispec.io.records import Records
from decispec.io.score_cells import settled
from decispec.io.table_rows import to_rows
from decispec.solver.answer import Control
from decispec.solver.arrays import Ints
from decispec.solver.batch.turns import has_words, in_turn
from decispec.solver.rows import Rows
from decispec.spec.errors import ScoreError

_ROW = "row"  # each record's number in the whole table; other columns are named by position


@dataclass(frozen=True)
class Survey:
    """What is learnt of a partition before anything is decoded."""

    size: int
    id_type: pa.DataType | None = None
    sequences: Sequence[Any] = ()  # their ids, in a table with a row for each position
    groups: Mapping[Key, int] = field(default_factory=dict)  # their numbers of rows, under batch limits
    has_words: bool = False  # among its ids, so that ties are served in the order of texts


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
        groups = {key: len(places) for key, places in self._groups(table).items()}
        if self.columns.id is None or not table.num_rows:
            return Survey(table.num_rows, groups=groups)
        ids = _ids(table, self.columns.id)
        id_type = None if ids.null_count == len(ids) else ids.type
        sequences = ids.unique().to_pylist() if self._is_long(table) else ()
        return Survey(table.num_rows, id_type, sequences, groups, bool(groups) and has_words(ids))

    def _groups(self, table: pa.Table) -> dict[Key, Ints]:
        spec = self.decoder.spec
        if not (spec.decides_together and table.num_rows):
            return {}
        return places_by_key(spec, to_rows(spec, self.columns, Records(table, self.header, str)))

    def _is_long(self, table: pa.Table) -> bool:
        """Whether rows of one id are one sequence. The reader is asked, with the first row given twice."""
        if not self.decoder.spec.traits.is_ordered:
            return False
        twice = Records(table.take([0, 0]), self.header, str)
        try:
            return len(to_rows(self.decoder.spec, replace(self.columns, position=None), twice).scores) == 1
        except ScoreError:  # it is raised again, with its place, when the row is decoded
            return True

    def _rows(self, table: pa.Table, id_type: pa.DataType) -> Rows:
        numbers = table[_ROW].to_numpy()
        prefix = f"{self.name}, " if self.name else ""
        records = Records(table, self.header, lambda row: f"{prefix}row {numbers[row]}")
        rows = to_rows(self.decoder.spec, self.columns, records)
        rows.ids = pa.array(numbers) if rows.ids is None else widened(rows.ids, id_type)
        return rows

    def _decided(self, rows: Rows) -> pa.Table:
        results = decide(self.decoder, rows, Control(self.time_limit), self.top or 1, self.mark)
        return pa.concat_tables(results.tables(details=self.details, ranked=self.top is not None))

    def run(self, id_type: pa.DataType, *pieces: pa.Table) -> pa.Table:
        return self._decided(self._rows(_joined(pieces), id_type))

    def split(self, table: pa.Table, homes: Mapping[Key, int]) -> dict[int, pa.Table]:
        """The rows for each home."""
        destinations = np.empty(table.num_rows, np.int64)
        for key, places in self._groups(table).items():
            destinations[places] = homes[key]
        return {home: table.filter(destinations == home) for home in set(homes.values())}

    def run_together(self, id_type: pa.DataType, among_words: bool, *pieces: pa.Table) -> pa.Table:
        """Decisions with their rows' numbers. Ties are served as they would be in the whole table."""
        table = _joined(pieces)
        rows = self._rows(table, id_type)
        turns = np.argsort(in_turn(np.arange(table.num_rows), rows.ids, among_words))
        decided = self._decided(replace(rows, ids=pa.array(turns)))
        return decided.set_column(0, "id", rows.ids).append_column(_ROW, table[_ROW])


@dataclass(frozen=True)
class Plan:
    """A delayed table of decisions for each partition."""

    task: Task
    tables: list[Delayed]
    sizes: list[int]  # how many decisions each partition gives
    is_long: bool  # a decision stands for several rows
    id_type: pa.DataType


def _ids(table: pa.Table, at: int) -> pa.Array:
    return Records(table, (), str).ids(at)


def numbered(table: pa.Table, first: int) -> pa.Table:
    return table.append_column(_ROW, pa.array(np.arange(first, first + table.num_rows)))


def _joined(pieces: Sequence[pa.Table]) -> pa.Table:
    """The partitions of a frame may differ in their types. An empty one's say nothing."""
    filled = [piece for piece in pieces if piece.num_rows] or pieces[:1]
    if len({piece.schema for piece in filled}) == 1:
        return pa.concat_tables(filled)
    columns = {}
    for name in filled[0].column_names:
        wide = widest([piece[name].type for piece in filled])
        columns[name] = pa.chunked_array([widened(piece[name].combine_chunks(), wide) for piece in filled])
    return pa.table(columns)


def _with_ids(table: pa.Table, at: int, ids: list[Any], keep: bool = True) -> pa.Table:
    """The rows that have one of the ids, or only the others."""
    listed = pc.is_in(_ids(table, at), pa.array(ids, _ids(table, at).type))
    return table.filter(listed if keep else pc.invert(listed))


def _between(decided: pa.Table, start: int, stop: int) -> pa.Table:
    """A copy, so that no more than these rows is sent."""
    return decided.take(np.arange(*np.searchsorted(decided[_ROW].to_numpy(), [start, stop])))


def _in_order(*pieces: pa.Table) -> pa.Table:
    return pa.concat_tables(pieces).sort_by(_ROW).drop_columns(_ROW)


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


def _by_sequence(
    work: Delayed, parts: list[Delayed], surveys: Sequence[Survey], id_type: pa.DataType, at: int | None
) -> tuple[list[Delayed], list[int]]:
    """Each partition's decisions, and how many they are. A sequence is decoded where it first appears."""
    homes: dict[Any, int] = {}
    pieces: list[list[Delayed]] = []
    sizes = []
    for i, (part, survey) in enumerate(zip(parts, surveys, strict=True)):
        away: dict[int, list[Any]] = {}
        for each in survey.sequences:
            if (home := homes.setdefault(each, i)) != i:
                away.setdefault(home, []).append(each)
        for home, theirs in away.items():
            pieces[home].append(delayed(_with_ids)(part, at, theirs))
        leaving = [each for theirs in away.values() for each in theirs]
        pieces.append([delayed(_with_ids)(part, at, leaving, keep=False) if leaving else part])
        sizes.append(len(survey.sequences) - len(leaving) if survey.sequences else survey.size)
    return [work.run(id_type, *own) for own in pieces], sizes


def _by_group(
    work: Delayed, parts: list[Delayed], surveys: Sequence[Survey], id_type: pa.DataType, homes: Mapping[Key, int]
) -> list[Delayed]:
    """Each partition's rows go to the homes of their groups, and its decisions come back from there."""
    pieces: dict[int, list[Delayed]] = {}
    routes = [{key: homes[key] for key in survey.groups} for survey in surveys]
    for part, route in zip(parts, routes, strict=True):
        split = work.split(part, delayed(route, traverse=False))
        for home in set(route.values()):
            pieces.setdefault(home, []).append(split[home])
    among_words = any(survey.has_words for survey in surveys)
    decided = {home: work.run_together(id_type, among_words, *own) for home, own in pieces.items()}
    if not decided:  # there are no rows at all
        return [work.run(id_type, part) for part in parts]
    spans = pairwise(accumulate((survey.size for survey in surveys), initial=0))
    return [
        delayed(_in_order)(*(delayed(_between)(decided[home], *span) for home in set(route.values()) or [min(decided)]))
        for route, span in zip(routes, spans, strict=True)
    ]


def plan(decoder: Decoder, source: Partitions, **options: Any) -> Plan:
    """The options are those of `Task`."""
    spec = decoder.spec
    columns = locate(spec, source.header, False, spec.inputs, is_frame=source.is_frame, may_search=True)
    note_unread_padding(spec, source.header, columns.padding, source.name)
    columns = settled(spec, columns, partial(_first_rows, source))
    task = Task(decoder, source.header, columns, source.name, **options)
    work, parts, at = delayed(task), source.read(columns.used), columns.id
    if source.sizes is None or spec.decides_together or (at is not None and spec.traits.is_ordered):
        surveys = compute(*(work.survey(part) for part in parts))
    else:
        surveys = [Survey(size) for size in source.sizes]
    sizes, id_type = [survey.size for survey in surveys], _id_type(source, at, surveys)
    parts = list(map(delayed(numbered), parts, accumulate(sizes, initial=0)))
    if spec.decides_together:
        tables = _by_group(work, parts, surveys, id_type, homes_of(spec, [survey.groups for survey in surveys]))
    else:
        tables, sizes = _by_sequence(work, parts, surveys, id_type, at)
    return Plan(task, tables, sizes, any(survey.sequences for survey in surveys), id_type)
