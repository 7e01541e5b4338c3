"""`calibrate`."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.console import (
    ScoresPath,
    SpecPath,
    TruthPath,
    path_from,
    say,
    spare_inputs,
)
from decispec.evaluation.summary import aligned
from decispec.fitting import calibration
from decispec.io.files.atomic import whole_file
from decispec.spec.errors import SpecError
from decispec.spec.loading.reading import read
from decispec.spec.supply import Supply
from decispec.verify.run import sound_spec


class CalibrationMethod(StrEnum):
    """The values of `calibrate --method`."""

    temperature = "temperature"
    platt = "platt"
    isotonic = "isotonic"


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
    sound = sound_spec(given.replace(expect=()))  # the examples are for the fitted map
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
