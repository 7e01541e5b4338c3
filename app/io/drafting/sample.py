"""The first rows of a table, column by column."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decispec.io.files.tables import TableFile
from decispec.io.records import Records
from decispec.solver.arrays import Floats
from decispec.spec.errors import ScoreError

SAMPLE_ROWS = 2000
_BITS = {"0": "0", "1": "1", "false": "0", "true": "1"}
_SWITCHES = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"))


def has_fractions(values: Floats) -> bool:
    return bool((values[np.isfinite(values)] % 1).any())


def as_bit(value: str) -> str:
    """`True` is `1`. Other text stays as it is."""
    return _BITS.get(value.lower(), value)


@dataclass(frozen=True, eq=False)
class Column:
    """A sample of one column."""

    name: str
    records: Records
    at: int

    @cached_property
    def numbers(self) -> Floats | None:
        """None unless nearly all the cells are numbers."""
        try:
            values = self.records.numbers(self.at, {})
        except ScoreError:
            return None
        return values if np.isnan(values).mean() < 0.1 else None

    @property
    def floats(self) -> Floats:
        """NaN where there are no numbers."""
        return np.full(self.records.table.num_rows, np.nan) if self.numbers is None else self.numbers

    @cached_property
    def has_fractions(self) -> bool:
        return has_fractions(self.floats)

    @cached_property
    def is_share(self) -> bool:
        return self.numbers is not None and bool(np.nanmin(self.numbers) >= 0 and np.nanmax(self.numbers) <= 1.01)

    @property
    def size(self) -> float:
        return float(np.abs(self.floats[np.isfinite(self.floats)]).max(initial=0))

    @cached_property
    def cells(self) -> list[str]:
        """As text, in which `1.0` is `1`."""
        cells = ("" if cell is None else str(cell).strip() for cell in self.records.column(self.at).to_pylist())
        return [re.sub(r"^(-?\d+)[.,]0$", r"\1", cell) for cell in cells]

    @cached_property
    def values(self) -> list[str]:
        """What it holds, if that could be classes."""
        return [] if self.has_fractions or self.lists else sorted(set(self.cells) - {"", "nan"})

    @property
    def is_flag(self) -> bool:
        return bool(self.values) and set(map(as_bit, self.values)) <= {"0", "1"}

    @cached_property
    def off_and_on(self) -> list[str]:
        """Its two values, if they say no and yes in one of the usual ways."""
        by_word = {as_bit(value).lower(): value for value in self.values}
        switch = next((each for each in _SWITCHES if set(each) == set(by_word)), ())
        return [by_word[word] for word in switch]

    @cached_property
    def lists(self) -> list[object]:
        """Its cells, if they are lists."""
        try:
            return list(self.records.lists(self.at)) if self.records.holds_lists(self.at) else []
        except ScoreError:
            return []


def sample(source: TableFile) -> list[Column]:
    """The columns that have names."""
    names = [name.strip() for name in source.header]
    named = {name: at for at, name in enumerate(names) if name and not name.startswith("Unnamed")}
    table = next(source.batches(list(named.values())), None) if named else None
    if table is None or not table.num_rows:
        raise ScoreError("there are no rows below the header", place=source.name)
    records = Records(table.slice(0, SAMPLE_ROWS), names, source.place, source.mark(list(named.values())))
    return [Column(name, records, at) for name, at in named.items()]
