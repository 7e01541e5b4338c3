"""Tables on disk, read in batches. A batch names each column by its position in the header."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

BATCH_ROWS = 16_384


class TableFile(ABC):
    """A table with a header. `name` is what messages call the file."""

    name: str
    header: list[str]
    rows: int | None = None  # where it is known without reading them
    may_lack_cells = False  # whether each row names its own, as a JSON object does
    has_own_header = True  # or else its columns are taken in the labels' order
    numbering: int | None = None  # a column that the file does not hold, which numbers its sentences from 0

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """These columns of every row, in order."""

    def type_of(self, at: int) -> pa.DataType:
        """Of this column in every batch."""
        return pa.string()

    def place(self, record: int) -> str:
        """Where to find this row, which counts from 0."""
        return f"{self.name}, row {record}"

    def mark(self, columns: Sequence[int]) -> str | None:
        """The decimal mark of these columns, from the first rows, so that it never depends on the chunking."""
        return "."


def native(path: Path) -> pa.NativeFile:
    """Named in bytes, since pyarrow refuses a name that is not valid UTF-8."""
    return pa.OSFile(os.fsencode(path))


def batch_rows(width: int, most_cells: int) -> int:
    return max(1, min(BATCH_ROWS, most_cells // width))
