"""The k best decisions of some rows, and their table."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, overload

import numpy as np

from decispec.result import Result

if TYPE_CHECKING:  # it is slow to load
    import pyarrow as pa

_LINES = 1 << 18  # of one table, where most only say that a row has run out


class Ranks(Sequence[Result]):
    """k results, best first. Once every row has run out of outputs, the ranks that are left share one result."""

    def __init__(self, distinct: list[Result], k: int) -> None:
        self.distinct, self._k = distinct, min(k, sys.maxsize)

    def __len__(self) -> int:
        return self._k

    def __iter__(self) -> Iterator[Result]:
        return chain(self.distinct, repeat(self.distinct[-1], self._k - len(self.distinct)))

    @overload
    def __getitem__(self, at: int) -> Result: ...
    @overload
    def __getitem__(self, at: slice) -> list[Result]: ...
    def __getitem__(self, at: int | slice) -> Result | list[Result]:
        if isinstance(at, slice):
            return [self[rank] for rank in range(self._k)[at]]
        return self.distinct[min(range(self._k)[at], len(self.distinct) - 1)]

    def __repr__(self) -> str:
        return f"Ranks({self._k:,} results, the first {self.distinct[0]!r})"

    def tables(self, first_id: int = 0, details: bool = False, ranked: bool = False) -> Iterator[pa.Table]:
        """One table, in parts. A row's k answers stand together, and rows with no id are numbered from `first_id`."""
        import pyarrow as pa

        rows, k = len(self.distinct[0]), self._k
        tables = [result._table(first_id, details, 1 if ranked else None) for result in self.distinct]
        if k == 1 or not rows:
            yield tables[0]
            return
        distinct = pa.concat_tables(tables).combine_chunks()
        step = max(_LINES, distinct.num_rows)
        for start in range(0, rows * k, step):
            row, rank = np.divmod(np.arange(start, min(start + step, rows * k)), k)
            part = distinct.take(np.minimum(rank, len(tables) - 1) * rows + row)
            yield part.set_column(1, "rank", pa.array(rank + 1)) if ranked else part
