"""`evaluate`, and what it returns."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from decispec.decoder import Decoder
from decispec.evaluation.comparing import bands_of, comparisons_of
from decispec.evaluation.measuring import Evaluator
from decispec.evaluation.summary import Summary
from decispec.evaluation.totals import Totals
from decispec.io.files.atomic import whole_file
from decispec.io.frames import as_rows
from decispec.solver.answer import Control, cores
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec


@dataclass(frozen=True)
class Evaluation(Summary):
    """`rules[0]` is the optimal decoder, and `rules[1]` the baseline: the deployed rule, if the spec has one."""

    _spec: Spec = field(repr=False, compare=False)
    _totals: Totals = field(repr=False, compare=False)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One self-contained HTML page. Needs the extra `report`."""
        from decispec.evaluation.report.page import render  # matplotlib is slow to load

        page = render(self, self._spec, self._totals)
        with whole_file(Path(path)) as file:
            file.write(page.encode())


def evaluate(
    spec: SpecLike | Decoder, scores: Any, truth: Any = None, *, lengths: Any = None, inputs: Any = None
) -> Evaluation:
    """Compare on labelled scores. `truth` is given by name; a frame may hold it in the column that `table` names."""
    evaluator = Evaluator(spec if isinstance(spec, Decoder) else Decoder(spec))
    rows = as_rows(evaluator.spec, scores, lengths, inputs, truth, with_truth=True)
    totals = Totals(evaluator)
    totals.add(evaluator.measure(rows, Control(jobs=cores())))
    return evaluation_of(evaluator, totals)


def evaluation_of(evaluator: Evaluator, totals: Totals) -> Evaluation:
    spec, comparisons = evaluator.spec, comparisons_of(evaluator, totals)
    rows = int(totals.counts.sum())
    measure = f"{spec.loss.kind} loss" if spec.loss else "share of wrong outputs"
    rivals = evaluator.columns - 2  # all but the decoder and the baseline
    return Evaluation(rows, totals.rows - rows, measure, comparisons, bands_of(totals), rivals, spec, totals)
