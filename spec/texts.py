"""A text input's values for some rows, held so that each distinct text is looked at once."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Places = NDArray[np.integer[Any]]
_Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Texts:
    """Row i holds `distinct[codes[i]]`. The empty text stands for a missing value."""

    codes: _Places  # (rows,)
    distinct: Sequence[str]

    def take(self, rows: _Places | _Mask | list[int]) -> Texts:
        return Texts(self.codes[rows], self.distinct)

    def at(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def places_in(self, names: Sequence[str]) -> _Places:
        """(rows,): the place of each row's text among the names, or -1."""
        place = {name: i for i, name in enumerate(names)}
        return np.array([place.get(text, -1) for text in self.distinct], np.int64)[self.codes]

    def among(self, names: Collection[str]) -> _Mask:
        return np.array([text in names for text in self.distinct], bool)[self.codes]
