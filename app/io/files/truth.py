"""The truth, from a file of its own."""

from __future__ import annotations

import logging
from collections.abc import Collection, Generator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from decispec.io.columns import Header, truth_columns
from decispec.io.files.arrays import ArrayFile
from decispec.io.files.opening import Source, opened
from decispec.io.files.parts import is_parquet
from decispec.io.files.scores import Chunk, chunks, in_file
from decispec.io.files.tables import TableFile
from decispec.io.files.truth_text import Entries, read_entries
from decispec.io.records import Records
from decispec.io.truth_cells import read_truth_columns
from decispec.solver.outputs import space_of
from decispec.solver.outputs.names import spelling
from decispec.solver.rows import Rows
from decispec.solver.scores.names import value_of
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TruthFile:
    """True outputs, in the order of the rows of scores."""

    name: str
    entries: Entries

    def __len__(self) -> int:
        return len(self.entries.values)

    def place(self, row: int, position: int | None = None) -> str:
        if not self.entries.lines:
            return f"{self.name}, row {row}"
        lines = self.entries.lines[row]
        return f"{self.name}:{lines[min(position or 0, len(lines) - 1)]}"

    def for_rows(self, rows: int) -> TruthFile:
        """With as many entries as the scores have rows. Their number tells whether a first `0` is a header."""
        entries = self.entries
        if entries.may_have_header and len(self) == rows + 1:
            _log.warning("%s: there is one line too many, so this one is taken for a header", self.place(0))
            return TruthFile(self.name, entries.without_first())
        if len(self) != rows:
            cause = f"there are {rows} rows of scores and {len(self)} of truth"
            if entries.header and len(self) < rows:
                cause += f"; {entries.header[:60]!r} is no label, and was taken for a header"
            raise ScoreError(cause, place=self.name)
        return self

    @cached_property
    def _ids(self) -> set[str]:
        return {value_of(each) for each in self.entries.ids or ()}

    def _has_ids_of(self, data: Rows) -> bool:
        """A column that is not called the ids is so if it holds those of the scores."""
        return self.entries.are_ids_named or all(value_of(str(each)) in self._ids for each in data.ids.to_pylist())

    def of(self, data: Rows, first: int) -> Rows:
        """These rows with their truth, which starts at this entry. Where both have ids, they must agree."""
        window = slice(first, first + len(data.scores))
        if self.entries.ids is not None and data.ids is not None and self._has_ids_of(data):
            for row, (own, given) in enumerate(zip(self.entries.ids[window], data.ids.to_pylist(), strict=True)):
                if spelling(given, [own]) is None:
                    cause = f"the id is {own!r}, and that of the same row of scores is {str(given)!r}; sort both alike"
                    raise ScoreError(cause, place=self.place(first + row))
        return replace(data, truth=self.entries.values[window], truth_place=lambda row, at: self.place(first + row, at))

    def of_all(self, data: Rows) -> Rows:
        return self.for_rows(len(data.scores)).of(data, 0)


def read_truth(spec: Spec, path: Path) -> TruthFile:
    if (suffix := path.suffix.lower()) in (".npy", ".npz"):
        arrays = ArrayFile(path, str(path), is_archive=suffix == ".npz")
        values = np.array(arrays.array(arrays.keys[0] if len(arrays.keys) == 1 else truth_columns(spec)[0]), ndmin=1)
        is_column = spec.traits.has_one_true_label and values.shape[1:] == (1,)
        return TruthFile(str(path), Entries(values[:, 0] if is_column else values))
    if not (path.is_dir() or (path.is_file() and _is_stored_table(path))):
        with in_file(str(path)):
            return TruthFile(str(path), read_entries(spec, path))
    with opened(path) as source, in_file(str(path)):
        if not isinstance(source, TableFile):
            raise ScoreError("expected a table of true outputs, and found an array")
        return TruthFile(str(path), _stored_entries(spec, source))


def _is_stored_table(path: Path) -> bool:
    return is_parquet(path) or bool({".json", ".jsonl", ".ndjson"}.intersection(map(str.lower, path.suffixes)))


def _stored_entries(spec: Spec, source: TableFile) -> Entries:
    """From the columns that the spec names, or else from the only one beside the ids."""
    header, names = Header(source.header), truth_columns(spec)
    ids = header.find(spec.table.id or "id")
    others = [at for at, name in enumerate(source.header) if at != ids and not name.startswith("__index_level_")]
    columns = others if len(others) == len(names) == 1 else header.require(names, "table.truth")
    tables = list(source.batches([*columns, *([] if ids is None else [ids])]))
    if not tables:
        return Entries([])
    records = Records(pa.concat_tables(tables), source.header, source.place)
    values = read_truth_columns(space_of(spec), records, columns, are_marks=len(columns) > 1)
    return Entries(values, ids=None if ids is None else list(map(str, records.ids(ids).to_pylist())))


def with_truth_from(
    spec: Spec, source: Source, path: Path | TruthFile | None, rows: int | None = None, others: Collection[str] = ()
) -> Generator[Chunk, None, None]:
    """Chunks with the file's own truth, or with that of a second file."""
    if path is None:
        yield from chunks(spec, source, True, rows, others)
        return
    truth, done = read_truth(spec, path) if isinstance(path, Path) else path, 0
    if truth.entries.may_have_header:
        truth = truth.for_rows(sum(chunk.records for chunk in chunks(spec, source)))
    for chunk in chunks(spec, source, False, rows, others):
        data = chunk.load()
        first, done = done, done + len(data.scores)
        if done <= len(truth):
            yield Chunk(chunk.first, chunk.records, partial(truth.of, data, first))
    truth.for_rows(done)
