"""The truth, from a file of its own."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from decispec.io.files.arrays import ArrayFile
from decispec.io.files.opening import Source
from decispec.io.files.scores import Chunk, chunks
from decispec.io.records import Records
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.model import Spec


def read_truth(spec: Spec, path: Path) -> Any:
    """True outputs from a file of their own: an .npy array, or one on each line (JSON lists for structures)."""
    if path.suffix == ".npy":
        return np.array(ArrayFile(path, str(path), is_archive=False).array(), ndmin=1)
    lines = [line.strip() for line in Grid(path).lines() if line.strip()]
    if spec.traits.has_one_true_label:
        return lines
    return Records(pa.table({"0": lines}), ["truth"], lambda row: f"{path}, row {row}").lists(0)


def with_truth_from(spec: Spec, source: Source, path: Path | None, rows: int | None = None) -> Iterator[Chunk]:
    """Chunks with the file's own truth, or with that of a second file."""
    if path is None:
        yield from chunks(spec, source, True, rows)
        return
    truth, done = read_truth(spec, path), 0
    for chunk in chunks(spec, source, False, rows):
        data = chunk.load()
        data.truth, done = truth[done : done + len(data.scores)], done + len(data.scores)
        if done <= len(truth):
            yield Chunk(chunk.first, chunk.records, partial(lambda loaded: loaded, data))
    if done != len(truth):
        raise ScoreError(f"there are {done} rows of scores and {len(truth)} of truth", place=str(path))
