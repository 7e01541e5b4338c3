"""`fit`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.console import Jobs, ScoresPath, SpecPath, path_from, say, spare_inputs
from decispec.evaluation.summary import aligned
from decispec.fitting.outlook import Outlook, against_the_exact_plan, cautions, outlooks
from decispec.fitting.policy import fit_policy, without_policy
from decispec.io.files.atomic import whole_file
from decispec.solver.answer import Control, cores

_MOST_LINES = 40


def fit(
    spec: SpecPath,
    scores: ScoresPath,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The policy, as JSON.")] = None,
    time_limit: Annotated[float, typer.Option(min=0, help="Seconds for the exact plan that it is compared with.")] = 60,
    jobs: Jobs = None,
) -> None:
    """Turn batch limits into prices, so that each row can be decided alone."""
    from decispec.io.files.opening import open_scores
    from decispec.io.files.scores import in_file, read_all

    sound, control = without_policy(spec), Control(time_limit, jobs or cores())
    spare_inputs(output, scores, spec, *sound.files)
    with open_scores(sound, scores) as source, in_file(source.name):
        fitted = fit_policy(sound, read_all(sound, source), control)
    assert fitted.spec.policy
    with whole_file(output) as file:
        file.write((json.dumps(fitted.spec.policy.model_dump(), ensure_ascii=False, indent=2) + "\n").encode())

    rows = [_cells(outlook) for outlook in outlooks(fitted)]
    lines = [f"Fitted on {len(fitted.batch):,} rows. A price is added to the expected loss, in its units."]
    lines += aligned([["", "price", "limit", "use to expect"], *rows[:_MOST_LINES]])
    lines += [f"... and {len(rows) - _MOST_LINES:,} more"] * (len(rows) > _MOST_LINES)
    lines += ["± is one standard deviation. The limits hold on average, not in every batch."]
    lines += [f"warning: {caution}" for caution in cautions(fitted)][:_MOST_LINES]
    lines += [against_the_exact_plan(fitted, control)]
    for line in (*lines, f"In the spec, add `policy: {{file: {path_from(spec, output)}}}`."):
        say(line, stderr=True)


def _cells(outlook: Outlook) -> list[str]:
    price = f"{outlook.price:,.4g} for {outlook.priced}" if outlook.price else "none"
    if outlook.is_share:
        use = f"{outlook.use:.1%} ± {outlook.spread:.1%}"
    else:
        use = f"{outlook.use:,.6g} ± {float(f'{outlook.spread:.2g}'):,.6g}"
    return [outlook.title, price, outlook.limit, use]
