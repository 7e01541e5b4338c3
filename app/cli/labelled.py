"""`evaluate`."""

from __future__ import annotations

import importlib
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.console import (
    ChunkRows,
    Jobs,
    ScoresPath,
    SpecPath,
    TextOrJson,
    TruthPath,
    print_json,
    progress,
    say,
    spare_inputs,
)
from decispec.decoder import Decoder
from decispec.evaluation.api import evaluation_of
from decispec.evaluation.measuring import Evaluator
from decispec.evaluation.totals import Totals
from decispec.solver.answer import Control, cores


def evaluate(
    spec: SpecPath,
    scores: ScoresPath,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained page.")] = None,
    truth: TruthPath = None,
    form: Annotated[TextOrJson, typer.Option("--format")] = TextOrJson.text,
    jobs: Jobs = None,
    chunk_rows: ChunkRows = None,
) -> None:
    """Compare the optimal decoder's realised loss with the deployed rule and the usual shortcuts."""
    from decispec.io.files.opening import open_scores
    from decispec.io.files.scores import in_file
    from decispec.io.files.streaming import in_order
    from decispec.io.files.truth import with_truth_from

    evaluator = Evaluator(Decoder(spec))
    spare_inputs(report, scores, spec, truth, *evaluator.spec.files)
    if report:
        importlib.import_module("decispec.evaluation.report.page")  # a missing extra is told before the work, not after
    totals = Totals(evaluator)
    with (
        open_scores(evaluator.spec, scores) as source,
        in_file(source.name),
        progress("evaluating", None if evaluator.spec.traits.is_ordered else source.rows) as advance,
    ):
        control = Control(None, jobs or cores(), advance)
        with (
            closing(with_truth_from(evaluator.spec, source, truth, chunk_rows)) as chunks,
            closing(in_order(lambda chunk: evaluator.measure(chunk.load(), control), chunks, control)) as parts,
        ):
            for part in parts:
                totals.add(part)
        evaluation = evaluation_of(evaluator, totals)
    if report:
        evaluation.write_report(report)
    if form is TextOrJson.json:
        print_json(evaluation.to_dict())
    else:
        say(str(evaluation))
