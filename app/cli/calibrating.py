"""`calibrate` and `estimate-prior`."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.console import ScoresPath, SpecPath, TextOrJson, TruthPath, path_from, print_json, say, spare_inputs
from decispec.cli.heads import HeadName, chosen_head, open_for
from decispec.evaluation.summary import aligned
from decispec.fitting import calibration, prior
from decispec.io.files.atomic import whole_file
from decispec.spec.supply import Supply


class CalibrationMethod(StrEnum):
    """The values of `calibrate --method`."""

    temperature = "temperature"
    bias = "bias"
    platt = "platt"
    isotonic = "isotonic"


def _scores_of(head: str | None) -> str:
    return "`scores`" if head is None else f"`heads.{head}.scores`"


def calibrate(
    spec: SpecPath,
    scores: ScoresPath,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The map, as JSON.")] = None,
    method: Annotated[
        CalibrationMethod | None, typer.Option(help="Default: temperature for a softmax, else platt.")
    ] = None,
    truth: TruthPath = None,
    head: HeadName = None,
) -> None:
    """Fit a map from scores to probabilities, and report its gain on held-out rows."""
    from decispec.io.files.truth import with_truth_from

    given = calibration.to_calibrate(spec)
    sound = calibration.for_scores(chosen_head(given, head))
    spare_inputs(output, scores, spec, truth, *sound.files)
    name = calibration.method_for(sound, method and method.value)
    with open_for(given, head, sound, scores) as (reader, source):
        sample = calibration.sampled(sound, (chunk.load() for chunk in with_truth_from(reader, source, truth)))
    fitted = calibration.calibrate(sound, sample, name)
    gain = calibration.held_out_gain(sound, sample, fitted)
    with whole_file(output) as file:
        file.write((json.dumps(calibration.as_stored(fitted), ensure_ascii=False) + "\n").encode())

    before = "read as logits" if sound.scores.declared.supply is Supply.ORDER else "as they are"
    rows = [
        [label, *(f"{value:.4f}" for value in values)] for label, values in ((before, gain.before), (name, gain.after))
    ]
    means = "Weighted means" if sample.has_weights else "Means"
    lines = [
        f"{means} over {sample.size:,} rows, each held out from the fit that scores it ({calibration.FOLDS} folds):"
    ]
    lines += aligned([["scores", "log loss", "Brier", "realised loss"], *rows])
    if gain.after[0] >= gain.before[0]:
        lines.append("The map does not lower the log loss on these rows.")
    if gain.ruled_out and name in ("temperature", "bias"):
        advice = "which no temperature can raise; try `--method isotonic`"
        lines.append(f"{gain.ruled_out:,} true labels have probability 0, {advice}.")
    if sound.scores.prior:
        lines.append("The prior is applied after the map: `prior.trained` must be the class shares of these rows.")
    if given.policy:
        lines.append("A policy holds for one map: with this one, run `decispec fit` again, on other rows.")
    where = f"{{file: {path_from(spec, output)}}}"
    for line in (*lines, f"The map is fitted on all the rows. Under {_scores_of(head)}, add `calibration: {where}`."):
        say(line, stderr=True)


def estimate_prior(
    spec: SpecPath,
    scores: ScoresPath,
    form: Annotated[TextOrJson, typer.Option("--format")] = TextOrJson.text,
    head: HeadName = None,
) -> None:
    """Estimate the labels' shares in scores that have no truth."""
    from decispec.io.files.scores import chunks

    given = prior.apart_from_policy(spec)
    sound = prior.for_estimate(chosen_head(given, head))
    with open_for(given, head, sound.scores_alone(), scores) as (reader, source):  # a file of scores alone will do
        found = prior.estimate(sound, (chunk.load() for chunk in chunks(reader, source)))
    labels = sound.output.labels
    for caution in found.cautions:
        say(f"warning: {caution}", stderr=True)
    if form is TextOrJson.json:
        columns = {"trained": found.trained, "deployed": found.shares, "margins": found.margins}
        print_json(
            {"rows": found.rows} | {key: dict(zip(labels, c.tolist(), strict=True)) for key, c in columns.items()}
        )
        return
    rows = [
        [label, f"{trained:.2%}", f"{share:.2%}", f"{max(share - margin, 0):.2%} to {min(share + margin, 1):.2%}"]
        for label, trained, share, margin in zip(labels, found.trained, found.shares, found.margins, strict=True)
    ]
    for line in (
        f"Shares in {found.rows:,} rows, if each class still looks as it did:",
        *aligned([["label", "trained", "estimated", "95% interval"], *rows]),
        f"To decide under them, put this under {_scores_of(head)}:",
        f"prior: {json.dumps(prior.as_declared(sound, found), ensure_ascii=False)}",
    ):
        say(line)
