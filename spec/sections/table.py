"""`table`: where things are in a score file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Tag

from decispec.spec.fields import ByName, Flag, Label, Model, Names, either
from decispec.spec.outputs import Output
from decispec.spec.references import Faults, idle, one_each, repeats, unknown

Columns = Annotated[
    Annotated[Label, Tag("<scalar>")] | Annotated[Names, Tag("<list>")],
    either('a column, a template such as "p_{label}", or a list of columns'),
]


class Table(Model):
    """Where things are in a score file."""

    scores: Columns | None = None
    truth: Columns | None = None
    id: Label | None = None
    position: Label | None = None
    lengths: Label | None = None
    """The key of the lengths in an .npz file."""
    header: Flag | None = None
    """Whether a text file of scores has a header. Without one, its columns are the labels in order."""
    truth_values: ByName[Label] | None = None
    """The label that each value in the truth, or each class of an estimator, stands for."""

    def faults(self, output: Output, columns: Sequence[str]) -> Faults:
        if isinstance(self.scores, tuple):
            yield from repeats(("table", "scores"), self.scores)
            yield from one_each(("table", "scores"), self.scores, output.tabled(columns))
        if isinstance(self.truth, tuple):
            yield from one_each(("table", "truth"), self.truth, output.labels)
        if self.truth_values:
            yield from self._truth_value_faults(self.truth_values, output, columns)
        if self.position and not output.traits.is_ordered:
            yield idle(("table", "position"), "is for sequences")
        if self.lengths and not output.traits.has_lengths:
            yield idle(("table", "lengths"), "are for sequences and trees")

    def _truth_value_faults(self, meanings: Mapping[str, str], output: Output, columns: Sequence[str]) -> Faults:
        at = ("table", "truth_values")
        if output.traits.has_heads or not output.labels:
            yield idle(at, "are for a truth that is made of labels")
        elif isinstance(self.truth, tuple) or "{label}" in (self.truth or ""):
            yield idle(at, "are not for a truth with a column for each label")
        else:
            for value, label in meanings.items():
                yield from unknown((*at, value), label, dict.fromkeys([*output.labels, *columns]))
