"""`fit`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.account import account
from decispec.cli.console import Jobs, ScoresPath, SpecPath, TruthPath, path_from, say, spare_inputs
from decispec.fitting.policy import fit_policy, without_policy
from decispec.io.files.atomic import whole_file
from decispec.solver.answer import Control, cores


def fit(
    spec: SpecPath,
    scores: ScoresPath,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The policy, as JSON.")] = None,
    truth: TruthPath = None,
    time_limit: Annotated[float, typer.Option(min=0, help="Seconds for the exact plan that it is compared with.")] = 60,
    jobs: Jobs = None,
) -> None:
    """Turn batch limits and a guarantee's rates into prices, so that each row can be decided alone."""
    from decispec.io.files.opening import open_scores
    from decispec.io.files.scores import in_file, read_all
    from decispec.io.files.truth import with_truth_from

    sound, control = without_policy(spec), Control(time_limit, jobs or cores())
    spare_inputs(output, scores, spec, truth, *sound.files)
    with open_scores(sound, scores) as source, in_file(source.name):
        if sound.guarantee:
            (whole,) = with_truth_from(sound, source, truth, sys.maxsize)
        fitted = fit_policy(sound, whole.load() if sound.guarantee else read_all(sound, source), control)
    assert fitted.spec.policy
    with whole_file(output) as file:
        file.write((json.dumps(fitted.spec.policy.model_dump(), ensure_ascii=False, indent=2) + "\n").encode())
    for line in (*account(fitted, control), f"In the spec, add `policy: {{file: {path_from(spec, output)}}}`."):
        say(line, stderr=True)
