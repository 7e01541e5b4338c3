"""`evaluate` and `calibrate`: the commands that need the truth."""

from __future__ import annotations

import importlib
import json
from contextlib import closing
from enum import StrEnum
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
    path_from,
    print_json,
    progress,
    say,
    spare_inputs,
)
from decispec.decoder import Decoder
from decispec.evaluation.api import evaluation_of
from decispec.evaluation.measuring import Evaluator
from decispec.evaluation.summary import aligned
from decispec.evaluation.totals import Totals
from decispec.fitting import calibration
from decispec.io.files.atomic import whole_file
from decispec.solver.answer import Control, cores
from decispec.spec.errors import SpecError
from decispec.spec.loading.reading import read
from decispec.spec.supply import Supply
from decispec.verify.run import sound_spec


class CalibrationMethod(StrEnum):
    """The values of `calibrate --method`."""

    temperature = "temperature"
    platt = "platt"
    isotonic = "isotonic"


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


def calibrate(
    spec: SpecPath,
    scores: ScoresPath,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The map, as JSON.")] = None,
    method: Annotated[
        CalibrationMethod | None, typer.Option(help="Default: temperature for a softmax, else platt.")
    ] = None,
    truth: TruthPath = None,
) -> None:
    """Fit a map from scores to probabilities, and report its gain on held-out rows."""
    from decispec.io.files.opening import open_scores
    from decispec.io.files.scores import in_file
    from decispec.io.files.truth import with_truth_from

    given, findings = read(spec, calibration.NEUTRAL.model_dump(), with_policy=False)
    if given is None or findings:
        raise SpecError(findings)
    sound = sound_spec(given.replace(expect=(), guarantee=None))  # the examples are for the fitted map
    spare_inputs(output, scores, spec, truth, *sound.files)
    name = method.value if method else calibration.default_method(sound)
    with open_scores(sound, scores) as source, in_file(source.name):
        fit = calibration.calibrate(sound, (chunk.load() for chunk in with_truth_from(sound, source, truth)), name)
    with whole_file(output) as file:
        file.write((json.dumps(fit.calibration.model_dump(), ensure_ascii=False) + "\n").encode())

    before = "read as logits" if sound.scores.declared.supply is Supply.ORDER else "as they are"
    rows = [
        [label, *(f"{value:.4f}" for value in values)] for label, values in ((before, fit.before), (name, fit.after))
    ]
    lines = [f"Means over {fit.rows:,} rows, each held out from the fit that scores it ({calibration.FOLDS} folds):"]
    lines += aligned([["scores", "log loss", "Brier", "realised loss"], *rows])
    if fit.after[0] >= fit.before[0]:
        lines.append("The map does not lower the log loss on these rows.")
    if fit.ruled_out and method in (None, CalibrationMethod.temperature):
        advice = "which no temperature can raise; try `--method isotonic`"
        lines.append(f"{fit.ruled_out:,} true labels have probability 0, {advice}.")
    if sound.scores.prior:
        lines.append("The prior is applied after the map: `prior.trained` must be the class shares of these rows.")
    where = f"{{file: {path_from(spec, output)}}}"
    for line in (*lines, f"The map is fitted on all the rows. Under `scores`, add `calibration: {where}`."):
        say(line, stderr=True)
