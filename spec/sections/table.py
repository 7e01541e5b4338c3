"""`table`: where things are in a score file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import Tag

from decispec.spec.fields import ByName, Label, Model, Names, either
from decispec.spec.outputs import Output
from decispec.spec.references import Faults, idle, one_each, repeats

Columns = Annotated[
    Annotated[Label, Tag("<scalar>")] | Annotated[Names, Tag("<list>")],
    either('a column, a template such as "p_{label}", or a list of columns'),
]


class Table(Model):
    """Where things are in a score file."""

    scores: Columns | None = None
    truth: Columns | None = None
    truth_values: ByName[Label] | None = None
    id: Label | None = None
    position: Label | None = None
    lengths: Label | None = None
    """The key of the lengths in an .npz file."""

    def faults(self, output: Output, columns: Sequence[str]) -> Faults:
        if isinstance(self.scores, tuple):
            yield from repeats(("table", "scores"), self.scores)
            yield from one_each(("table", "scores"), self.scores, output.tabled(columns))
        if isinstance(self.truth, tuple):
            yield from one_each(("table", "truth"), self.truth, output.labels)
        if self.position and not output.traits.is_ordered:
            yield idle(("table", "position"), "is for sequences")
        if self.lengths and not output.traits.has_lengths:
            yield idle(("table", "lengths"), "are for sequences and trees")
