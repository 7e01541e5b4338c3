"""A score file that holds several heads. Each finds its own columns or keys, and all are cut into the same chunks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from decispec.io.columns import Expected, expected_of
from decispec.io.files.arrays import ArrayFile
from decispec.io.files.opening import Source, opened
from decispec.io.files.scores import Chunk, chunks, columns_in, cut_table, in_file, loader
from decispec.io.files.tables import TableFile
from decispec.io.files.truth import TruthFile, with_truth_from
from decispec.io.heads import in_one_table, score_columns, together, with_table
from decispec.solver.joint.problem import in_head, require_same_sizes
from decispec.solver.rows import Rows
from decispec.spec.errors import ScoreError
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec

_ARRAY_ROWS = 4096  # of a chunk; an archive is held in memory anyway


def expected_of_any(spec: Spec) -> Expected:
    if not isinstance(spec, JointSpec):
        return expected_of(spec)
    by_head = [
        [expected_of(with_table(spec, name, scores=columns)) for columns in score_columns(spec, name)]
        for name in spec.heads
    ]
    usual = [own[0] for own in by_head]
    return replace(
        usual[0],
        names=list(dict.fromkeys(name for own in by_head for each in own for name in each.names)),
        scores=[name for each in usual for name in each.scores],
        texts=list(dict.fromkeys(name for each in usual for name in each.texts)),
        has_header=True,
        may_be_long=all(each.may_be_long for each in usual),
    )


def open_any(spec: Spec, path: Path) -> AbstractContextManager[Source]:
    """As `open_scores`, for one output or several heads."""
    return opened(path, expected_of_any(spec))


def reader_of(spec: JointSpec, name: str, source: Source) -> Spec:
    """One head, with the place of its scores in this file."""
    if isinstance(source, TableFile):
        return in_one_table(spec, name, source.header)
    if not source.is_archive:
        raise ScoreError("one array cannot hold several heads; save an .npz file with a key for each")
    reader = with_table(spec, name)
    names_a_key = isinstance(reader.table.scores, str) and reader.table.has_one_score_column
    return reader if names_a_key else reader.replace(table=reader.table.model_copy(update={"scores": name}))


def any_chunks(
    spec: Spec, source: Source, with_truth: bool = False, rows: int | None = None, others: Collection[str] = ()
) -> Iterator[Chunk]:
    """As `chunks`, for one output or several heads."""
    if not isinstance(spec, JointSpec):
        return chunks(spec, source, with_truth, rows, others)
    with in_file(source.name):
        if isinstance(source, ArrayFile):
            return _array_chunks(spec, source, with_truth, rows, others)
        return _table_chunks(spec, source, with_truth, rows, others)


def refuse_truth_apart(spec: Spec, path: Path | TruthFile | None) -> None:
    if isinstance(spec, JointSpec) and path is not None:
        raise ScoreError(
            "a file of truth holds one output; with `heads`, put each one's truth beside the scores, "
            "in the column HEAD_truth or in the one that its `table.truth` names"
        )


def any_with_truth(
    spec: Spec, source: Source, path: Path | TruthFile | None, rows: int | None = None, others: Collection[str] = ()
) -> Generator[Chunk, None, None]:
    """As `with_truth_from`, for one output or several heads."""
    refuse_truth_apart(spec, path)
    if isinstance(spec, JointSpec):
        yield from any_chunks(spec, source, True, rows, others)
    else:
        yield from with_truth_from(spec, source, path, rows, others)


def _load(source: Source, loads: Mapping[str, Callable[[], Rows]]) -> Rows:
    by_head = {}
    with in_file(source.name):
        for name, load in loads.items():
            with in_head(name):
                by_head[name] = load()
        require_same_sizes({name: len(rows.scores) for name, rows in by_head.items() if rows.ids is None})
        return together(by_head)


def _array_chunks(
    spec: JointSpec, source: ArrayFile, with_truth: bool, rows: int | None, others: Collection[str]
) -> Iterator[Chunk]:
    by_head = {}
    for name in spec.heads:
        with in_head(name):
            by_head[name] = list(chunks(reader_of(spec, name, source), source, with_truth, rows or _ARRAY_ROWS, others))
    require_same_sizes({name: sum(chunk.records for chunk in own) for name, own in by_head.items()})
    return (
        replace(
            same[0], load=partial(_load, source, {name: each.load for name, each in zip(by_head, same, strict=True)})
        )
        for same in zip(*by_head.values(), strict=True)
    )


def _table_chunks(
    spec: JointSpec, source: TableFile, with_truth: bool, rows: int | None, others: Collection[str]
) -> Iterator[Chunk]:
    readers = {}
    for name in spec.heads:
        with in_head(name):
            reader = reader_of(spec, name, source)
            readers[name] = reader, columns_in(reader, source, with_truth, others)
    loaders = {name: loader(reader, source, columns) for name, (reader, columns) in readers.items()}

    def load(table: pa.Table, first: int) -> Rows:
        return _load(source, {name: partial(each, table, first) for name, each in loaders.items()})

    return cut_table(source, list(readers.values()), rows, load)
