"""Rows made ready for an evaluation: their truth, their weights and their slices."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from decispec.io.frames import to_arrow
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.solver.rows import Block, Rows
from decispec.solver.truth import Truth, as_entries
from decispec.solver.weights import weights_of
from decispec.spec.errors import ScoreError, TruthError
from decispec.spec.model import Spec

MOST_SLICES = 1000
_NO_VALUE = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"}  # as tools write it


@dataclass(frozen=True)
class Options:
    """What the user asked of an evaluation."""

    by: str | None = None  # the key of the slices' column among `Rows.others`
    skip_unlabelled: bool = False

    def columns(self, spec: Spec) -> list[str]:
        """Those that an evaluation reads beside the scores, the inputs and the truth."""
        return [*(spec.deployed.columns if spec.deployed else ()), *([] if self.by is None else [self.by])]


class Cases:
    """One chunk of rows, which starts at row `first` of them all."""

    def __init__(self, head: Head, rows: Rows, options: Options, first: int = 0) -> None:
        if rows.truth is None:
            raise ScoreError("the truth is missing: pass it, or name its column with `table.truth`")
        self.spec, self.rows, self.first = head.spec, rows, first
        self.blocks = head.blocks(rows)
        self.size = size = self.blocks.size
        self._entries = entries = as_entries(rows.truth)
        self.is_labelled: Mask = np.ones(size, bool)
        if options.skip_unlabelled:
            self.is_labelled = ~_are_missing(head.spec, entries)
            if isinstance(entries, np.ndarray) and entries.ndim > 1 and len(entries) == size:
                entries = entries.copy()  # an array of marks is known by its holding nothing else
                entries[~self.is_labelled] = 0
        self._truth = Truth(head, entries, size)
        weights = weights_of(head.spec, rows, size)
        self.is_weighted = weights is not None
        self.weights: Floats = np.ones(size) if weights is None else weights
        self.slice_of: Ints = np.zeros(size, np.int64)  # each row's place among the slices
        self.slices: list[Hashable] = [None]
        if options.by is not None:
            self.slice_of, self.slices = _slices(rows.others[options.by], size)

    def truth(self, block: Block) -> Ints:
        try:
            return self._truth.picks(block)
        except TruthError as error:
            if error.row is not None and _are_missing(self.spec, [self._entries[error.row]]).all():
                error.cause += "; to leave such rows out, use `--skip-unlabelled`, or `skip_unlabelled=True`"
            raise


def _are_missing(spec: Spec, entries: Any) -> Mask:
    """An empty list is a truth: the empty set. So is a matching that pairs nothing."""
    known = {*spec.output.labels, *spec.columns, *(spec.table.truth_values or ())}
    has_parts = spec.traits.is_ordered or (isinstance(entries, np.ndarray) and not spec.traits.has_lengths)

    @cache
    def is_blank(text: str) -> bool:
        return text not in known and text.strip().lower() in _NO_VALUE

    def is_missing(entry: Any) -> bool:
        if not isinstance(entry, list | tuple | np.ndarray):
            return is_blank(str(entry))
        return has_parts and spec.form != "matching" and len(entry) > 0 and all(map(is_missing, entry))

    listed = entries.tolist() if isinstance(entries, np.ndarray) else entries
    return np.fromiter(map(is_missing, listed), bool, len(listed))


def _slices(column: Any, size: int) -> tuple[Ints, list[Hashable]]:
    """Each row's place among the distinct values. Those that are missing are one slice, None."""
    import pyarrow as pa

    from decispec.io.arrow import decoded

    if not hasattr(column, "__len__") or getattr(column, "ndim", 1) != 1 or len(column) != size:
        raise ScoreError(f"`by` must be a column's name, or hold a value for each of the {size} rows")
    cells = to_arrow(column)
    cells = decoded(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
    if pa.types.is_nested(cells.type):
        raise ScoreError(f"`by` holds {cells.type}, not one value for each row")
    encoded = cells.dictionary_encode()
    places: dict[Hashable, int] = {}
    merged = [places.setdefault(_tidy(value), len(places)) for value in (*encoded.dictionary.to_pylist(), None)]
    refuse_many_slices(len(places) - 1)
    codes = encoded.indices.cast(pa.int64()).fill_null(len(encoded.dictionary)).to_numpy()
    return np.array(merged)[codes], list(places)


def _tidy(value: Hashable) -> Hashable:
    if isinstance(value, str):
        return value.strip() or None
    return None if isinstance(value, float) and math.isnan(value) else value


def refuse_many_slices(count: int) -> None:
    if count > MOST_SLICES:
        raise ScoreError(f"`by` has more than {MOST_SLICES:,} values; group them, as into ranges")
