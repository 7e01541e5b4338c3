"""A folder whose parts are not all Parquet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from decispec.io.columns import Header
from decispec.io.files.parts import widened, widest
from decispec.io.files.tables import TableFile
from decispec.io.records import MISSHAPEN
from decispec.spec.errors import ScoreError, listing


class Folder(TableFile):
    """The rows of each part in turn. Columns are matched by name, so their order may differ from part to part."""

    def __init__(self, parts: Sequence[TableFile], name: str) -> None:
        self.name, self.parts = name, [part for part in parts if part.header] or parts[:1]
        self.header = list(self.parts[0].header)
        self._first_width = len(self.header)
        for part in self.parts[1:]:
            if part.has_own_header != self.parts[0].has_own_header:
                bare, headed = sorted((part, self.parts[0]), key=lambda each: each.has_own_header)
                cause = f"there is no header, and {headed.name} has one; give every part a header, or none"
                raise ScoreError(f"{cause} and say `table: {{header: false}}`", place=bare.name)
            known = Header(self.header)
            if not part.may_lack_cells and not any(map(known.mentions, part.header)):
                cause = f"its columns {listing(part.header)} are not those of {self.parts[0].name}"
                raise ScoreError(f"{cause}; move it out of the folder if it holds no scores", place=part.name)
            self.header += [column for column in part.header if not known.mentions(column)]

    @cached_property
    def _headers(self) -> list[Header]:
        return [Header(part.header) for part in self.parts]

    def _positions(self, index: int, columns: Sequence[int]) -> dict[int, int]:
        """Where one part has these columns of the folder, for those that it has."""
        part = self.parts[index]
        if part.header == self.header[: len(part.header)]:
            return {at: at for at in columns if at < len(part.header)}
        found = {at: self._headers[index].find(self.header[at]) for at in columns}
        return {at: own for at, own in found.items() if own is not None}

    def type_of(self, at: int) -> pa.DataType:
        owners = ((part, self._positions(index, [at])) for index, part in enumerate(self.parts))
        return widest([part.type_of(own[at]) for part, own in owners if own])

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        types = {at: self.type_of(at) for at in columns}
        sentences = 0  # which are numbered through all the parts
        for index, part in enumerate(self.parts):
            own, first = self._positions(index, columns), sentences
            lacking = [self.header[at] for at in columns if at not in own and at < self._first_width]
            for batch in part.batches(sorted(set(own.values())) or [0]):
                if lacking and batch.num_rows and not part.may_lack_cells:
                    raise ScoreError(f"no column {lacking[0]!r}, which the folder's first file has", place=part.name)
                arrays = {at: batch[str(own[at])].combine_chunks() for at in own}
                for at in (at for at in own if own[at] == part.numbering):
                    arrays[at] = pc.add(arrays[at], first)
                    sentences = arrays[at][-1].as_py() + 1
                blank = pa.nulls(batch.num_rows, pa.string())
                found = {str(at): widened(arrays.get(at, blank), types[at]) for at in columns}
                yield pa.table(found | {MISSHAPEN: batch[MISSHAPEN] if MISSHAPEN in batch.column_names else blank})

    def place(self, record: int) -> str:
        for part in self.parts[:-1]:
            size = sum(batch.num_rows for batch in part.batches([0]))
            if record < size:
                return part.place(record)
            record -= size
        return self.parts[-1].place(record)

    def mark(self, columns: Sequence[int]) -> str | None:
        marks = {}
        for index, part in enumerate(self.parts):
            if (own := self._positions(index, columns)) and (mark := part.mark(list(own.values()))):
                marks[mark] = part.name
        if len(marks) > 1:
            cause = f"{marks['.']} has decimal points and {marks[',']} has decimal commas; save all with one mark"
            raise ScoreError(cause, place=self.name)
        return next(iter(marks), None)
