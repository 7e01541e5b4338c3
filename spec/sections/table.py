"""`table`: where things are in a score file."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from pydantic import Tag

from decispec.spec.errors import Fault
from decispec.spec.fields import ByName, Flag, Label, Model, Names, Potential, either
from decispec.spec.outputs import Output
from decispec.spec.references import Faults, idle, one_each, repeats, unknown
from decispec.spec.scores import Scores

Columns = Annotated[
    Annotated[Label, Tag("<scalar>")] | Annotated[Names, Tag("<list>")],
    either('a column, a template such as "p_{label}", or a list of columns'),
]
_RANGES = {"probabilities": (0, 1), "marginals": (0, 1), "samples": (0, 1), "log_probabilities": (-math.inf, 0)}


class Table(Model):
    """Where things are in a score file."""

    scores: Columns | None = None
    truth: Columns | None = None
    id: Label | None = None
    position: Label | None = None
    lengths: Label | None = None
    """The key or column of the lengths of padded rows."""
    weight: Label | None = None
    """The column that says how many times each row counts in an evaluation or a calibration."""
    header: Flag | None = None
    """Whether a text file of scores has a header. Without one, its columns are the labels in order."""
    truth_values: ByName[Label] | None = None
    """The label that each value in the truth, or each class of an estimator, stands for."""
    predicted: Label | None = None
    """Of two labels: the column that names the label whose probability the one score is."""
    missing: Potential | None = None
    """The score of a label that a row of named scores leaves out. Without it, that is an error."""

    def name_of(self, role: str, is_there: Callable[[str], bool]) -> str:
        """What a file calls something that no key names, such as `mask`."""
        return role

    def may_read(self, name: str) -> bool:
        """Whether a column that nothing asks for may be looked at, as for the names of the scores."""
        return True

    def faults(self, output: Output, columns: Sequence[str]) -> Faults:
        if isinstance(self.scores, tuple):
            yield from repeats(("table", "scores"), self.scores)
            yield from one_each(("table", "scores"), self.scores, output.tabled(columns))
        if isinstance(self.truth, tuple):
            yield from one_each(("table", "truth"), self.truth, output.true_labels)
        if self.truth_values:
            yield from self._truth_value_faults(self.truth_values, output, columns)
        if self.weight is not None and self.weight in (self.scores, self.truth, self.id):
            yield Fault(("table", "weight"), f"the column {self.weight!r} has two roles", "name the column of weights")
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

    def naming_faults(self, output: Output, scores: Scores) -> Faults:
        if self.predicted is not None:
            at = ("table", "predicted")
            if not output.traits.has_actions or len(output.labels) != 2:
                yield idle(at, "is for a choice between two labels")
            elif scores.kind != "probabilities":
                yield idle(at, f"is for probabilities, not {scores.kind}")
            elif self.scores is not None and not self.has_one_score_column:
                yield Fault(at, "`predicted` goes with one column of scores", "name that column with `scores`")
            elif self.predicted in (self.scores, self.truth, self.id):
                yield Fault(at, f"the column {self.predicted!r} has two roles", "name the model's predicted label")
        if self.missing is not None:
            at = ("table", "missing")
            least, most = _RANGES.get(scores.kind, (-math.inf, math.inf))
            if not scores.columns(output):
                yield idle(at, "is for scores that have names")
            elif self.predicted is not None:
                yield idle(at, "has no use beside `predicted`, which scores both labels")
            elif not least <= self.missing <= most:
                hint = f"give a number from {least} to {most}"
                yield Fault(at, f"{self.missing:g} cannot be one of the {scores.kind}", hint)

    @property
    def has_one_score_column(self) -> bool:
        if isinstance(self.scores, str):
            return "{label}" not in self.scores
        return len(self.scores or ()) == 1
