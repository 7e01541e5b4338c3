"""The table that a query reads: which column holds what, and how its cells become scores."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decispec.exporting.decision import GIVEN, ExportError
from decispec.exporting.dialects import Dialect
from decispec.exporting.expression import Expr, Stage, Steps, all_of, between, greatest, lift, where
from decispec.exporting.probes import Probes
from decispec.exporting.spellings import Text
from decispec.io.columns import expected_of
from decispec.io.predicted import of_predicted
from decispec.solver.arrays import Array
from decispec.solver.scores.names import Names
from decispec.spec.model import Spec

RESULTS = ("decision", "expected_loss", "status")
_PREDICTED = Stage("by_label", "The one score is that of the predicted label")


class Table:
    """The columns that the spec's `table` names. Without that, they are named as the labels."""

    def __init__(self, spec: Spec) -> None:
        self._spec, declared = spec, spec.table
        self.id = declared.id
        self._scores = ["score"] if declared.predicted and not declared.scores else list(expected_of(spec).scores)
        self._missing = None if declared.has_one_score_column else declared.missing
        if len(self._scores) != len(spec.columns) and not declared.predicted:
            raise ExportError(
                f"a query needs a column for each score, and `table.scores` names only {self._scores[0]!r}; "
                'name them with a list, or a template such as "p_{label}"'
            )
        named = [*self._scores, *spec.inputs, declared.predicted, self.id]
        self.names = list(dict.fromkeys(name for name in named if name is not None))

    def require_distinct(self, dialect: Dialect) -> None:
        seen: dict[object, str] = {}
        for name in self.names:
            if (other := seen.setdefault(dialect.name_key(name), name)) != name:
                raise ExportError(
                    f"{dialect.title} takes {other!r} and {name!r} for one column; "
                    "name the columns apart in `table` or `inputs`"
                )
        if self.id and dialect.name_key(self.id) in map(dialect.name_key, RESULTS):
            raise ExportError(f"the id column {self.id!r} has the name of a column of the result; rename it")

    def scores(self, steps: Steps) -> list[Expr]:
        """A formula for each of the spec's scores."""
        spec, cells = self._spec, [Expr("column", value=name) for name in self._scores]
        if spec.table.predicted:
            return self._of_predicted(steps, spec.table.predicted, steps.add(GIVEN, "raw_score", cells[0]))
        if self._missing is not None:
            cells = [where(Expr("is_blank", value=cell.value), self._missing, cell) for cell in cells]
        return steps.each(GIVEN, "raw", spec.columns, cells)

    def _of_predicted(self, steps: Steps, column: str, score: Expr) -> list[Expr]:
        spec, labels = self._spec, self._spec.output.labels
        find = Names(labels).find
        predicted = Text(
            steps.add(GIVEN, "predicted", Expr("text_column", value=column)),
            labels,
            lambda cells: [None if (at := find(cell)) is None else labels[at] for cell in cells],
        )
        is_sound = all_of([predicted.among(labels), between(score, 0, 1 + spec.scores.tolerance)])
        sides = [where(predicted.among([label]), score, greatest(lift(1) - score, 0)) for label in spec.columns]
        return steps.each(_PREDICTED, "raw", spec.columns, [where(is_sound, side) for side in sides])

    def holding(self, probes: Probes) -> tuple[dict[str, Array], Probes]:
        """The probes as columns, and what the decoder reads from those. A column may have two roles."""
        spec, scores = self._spec, probes.scores
        columns: dict[str, Array] = {self.id: np.arange(len(probes), dtype=float)} if self.id else {}
        columns |= probes.inputs
        if predicted := spec.table.predicted:
            first = scores[:, 0]
            other = next(label for label in spec.output.labels if label != spec.columns[0])
            names = columns.setdefault(predicted, np.where(first < 0.5, other, spec.columns[0]).astype(object))
            columns[self._scores[0]] = given = np.where(names == other, 1 - first, first)
            scores = of_predicted(spec, given, list(names), {})
        else:
            columns |= dict(zip(self._scores, scores.T, strict=True))
            if self._missing is not None:
                columns |= {name: np.ma.array(columns[name], mask=np.isnan(columns[name])) for name in self._scores}
                scores = np.where(np.isnan(scores), self._missing, scores)
        return columns, replace(probes, scores=scores, inputs={name: columns[name] for name in probes.inputs})
