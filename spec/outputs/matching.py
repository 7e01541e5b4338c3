"""A matching between left items (rows) and right items (columns)."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import ClassVar, Literal

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.errors import Fault
from decispec.spec.fields import Labels, Number
from decispec.spec.outputs.base import Output, Traits
from decispec.spec.references import Faults, repeats
from decispec.spec.supply import Supply

Partners = Sequence[str | int | None]  # each row's column


class Matching(Output):
    """For each left item (row), at most one right item (column), and none twice."""

    kind: Literal["matching"] = "matching"
    cover: Literal["rows", "columns", "both", "none"]
    """The side on which every item must be matched."""
    rows: Labels | None = None
    columns: Labels | None = None
    unmatched: Number = 0.0
    """The cost of each row or column that is left out."""
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.MARGINALS,),
        losses=("zero_one", "hamming"),
        deployable=("componentwise",),
    )

    @cached_property
    def labels(self) -> Sequence[str]:
        """The named pairs, row by row."""
        return tuple(f"{row}->{column}" for row in self.rows or () for column in self.names)

    @property
    def names(self) -> Sequence[str]:
        return self.columns or ()

    @property
    def label_keys(self) -> str:
        return "`rows` and `columns`"

    @property
    def covers_rows(self) -> bool:
        return self.cover in ("rows", "both")

    @property
    def covers_columns(self) -> bool:
        return self.cover in ("columns", "both")

    def scored(self, are_values: bool) -> Sequence[str]:
        return self.names

    def tabled(self, scored: Sequence[str]) -> Sequence[str]:
        return self.labels

    def malformations(self, decision: Partners, width: int) -> list[str]:
        used = [column for column in decision if column is not None]
        rows_left, columns_left = self._left_out(decision, width)
        broken = []
        if len(set(used)) < len(used):
            broken.append("one row for each column")
        if (self.covers_rows and rows_left) or (self.covers_columns and columns_left > 0):
            broken.append(f"cover: {self.cover}")
        return broken

    def occurrences(self, decision: Partners) -> Occurrences:
        pairs = zip(self.rows or range(len(decision)), decision, strict=True)
        return Occurrences(self.labels, [f"{row}->{column}" for row, column in pairs if column is not None])

    def parts(self, decision: Partners) -> set[Hashable]:
        return {(row, column) for row, column in enumerate(decision) if column is not None}

    def distance(self, decision: Partners, truth: Partners, width: int) -> float:
        return super().distance(decision, truth, width) + self.unmatched * sum(self._left_out(decision, width))

    def _left_out(self, decision: Partners, width: int) -> tuple[int, int]:
        """How many rows, and how many columns."""
        used = set(decision) - {None}
        return decision.count(None), (len(self.names) or width) - len(used)

    def faults(self) -> Faults:
        yield from repeats(("output", "rows"), self.rows or ())
        yield from repeats(("output", "columns"), self.columns or ())
        yield from super().faults()

    def loss_faults(self, loss: str) -> Faults:
        if loss == "zero_one" and self.unmatched:
            yield Fault(
                ("output", "unmatched"),
                "zero_one judges the whole matching, and has no place for a cost on each item left out",
                "remove `unmatched`, or use `hamming`",
            )

    def structure_fault(self) -> Fault:
        return self._unmet("cover", self.cover)
