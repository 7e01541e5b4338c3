"""`evaluate` and `compare`."""

from __future__ import annotations

import importlib
import math
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from decispec.cli.console import (
    ChunkRows,
    Jobs,
    ScoresPath,
    SpecPath,
    TextOrJson,
    TruthPath,
    fail,
    misuse,
    print_json,
    progress,
    say,
    show_findings,
    spare_inputs,
)
from decispec.decoder import Decoder, any_problem_of, problem_of
from decispec.evaluation.api import Evaluation, evaluated, evaluation_of
from decispec.evaluation.cases import Options
from decispec.evaluation.running import between_models
from decispec.solver.answer import Control, cores
from decispec.solver.rows import Rows

T = TypeVar("T")
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained page.")]
By = Annotated[str | None, typer.Option(metavar="COLUMN", help="Also give the figures for each value of this column.")]
SkipUnlabelled = Annotated[
    bool, typer.Option("--skip-unlabelled", help="Count rows with no truth, and leave them out.")
]
TimeLimit = Annotated[float | None, typer.Option(min=0, help="Seconds for a row, or a batch.")]
Format = Annotated[TextOrJson, typer.Option("--format")]
_STRICT = "Exit with 1 if the deployed rule is clearly better, or a declared rate is clearly missed."


def evaluate(
    spec: SpecPath,
    scores: ScoresPath,
    report: Report = None,
    truth: TruthPath = None,
    by: By = None,
    skip_unlabelled: SkipUnlabelled = False,
    strict: Annotated[bool, typer.Option("--strict", help=_STRICT)] = False,
    time_limit: TimeLimit = None,
    form: Format = TextOrJson.text,
    jobs: Jobs = None,
    chunk_rows: ChunkRows = None,
) -> None:
    """Compare the optimal decoder's realised loss with the deployed rule and the usual shortcuts."""
    from decispec.io.files.heads import any_with_truth, open_any, refuse_truth_apart
    from decispec.io.files.scores import in_file
    from decispec.io.files.truth import read_truth
    from decispec.solver.threads import in_order

    problem = any_problem_of(_prepared(spec, [scores, truth], report, time_limit))
    sound, options = problem.spec, Options(by, skip_unlabelled)
    refuse_truth_apart(sound, truth)
    if strict and not sound.deployed and not sound.guarantee:
        say("note: the spec has no `deployed` and no `guarantee`, so --strict has nothing to fail on", stderr=True)
    with (
        open_any(sound, scores) as source,
        in_file(source.name),
        progress("evaluating", None if sound.has_sequences else source.rows) as advance,
    ):
        control = Control(time_limit, jobs or cores(), advance)
        entries = read_truth(sound, truth) if truth else None  # once, since it may be a pipe
        rows = sys.maxsize if sound.batch else chunk_rows

        def read(work: Callable[[Rows, int], T]) -> Generator[T, None, None]:
            with closing(any_with_truth(sound, source, entries, rows, options.columns(sound))) as chunks:
                yield from in_order(lambda chunk: work(chunk.load(), chunk.first), chunks, control)

        evaluation = evaluated(problem, read, options, control)
    _show(evaluation, report, form)
    if strict and evaluation.failures:
        raise typer.Exit(fail(" ".join(evaluation.failures), 1))


def compare(
    spec: SpecPath,
    models: Annotated[list[Path], typer.Argument(metavar="A B...", help="Each model's scores for the same rows.")],
    report: Report = None,
    truth: TruthPath = None,
    by: By = None,
    skip_unlabelled: SkipUnlabelled = False,
    time_limit: TimeLimit = None,
    form: Format = TextOrJson.text,
    jobs: Jobs = None,
) -> None:
    """Compare models by what their optimal decisions cost, each paired against the first."""
    from decispec.io.files.opening import open_scores
    from decispec.io.files.scores import chunks, in_file
    from decispec.io.files.truth import read_truth

    if len(models) < 2 or len(set(models)) < len(models):
        raise misuse("give the scores of two different models or more")
    problem = problem_of(_prepared(spec, [*models, truth], report, time_limit), "`compare`")
    options = Options(by, skip_unlabelled)
    sound, rows = problem.spec.replace(deployed=None), dict[str, Rows]()
    for name, path in zip(_names_of(models), models, strict=True):
        own, columns = (sound.scores_alone(), []) if rows else (sound, options.columns(sound))
        with open_scores(own, path) as source, in_file(source.name):
            rows[name] = next(chunks(own, source, truth is None, sys.maxsize, columns)).load()
    if truth:
        first = next(iter(rows))
        rows[first] = read_truth(sound, truth).of_all(rows[first])
    with progress("comparing", None) as advance:
        measured = between_models(problem, rows, options, Control(time_limit, jobs or cores(), advance))
    _show(evaluation_of(*measured, options), report, form)


def _names_of(paths: Sequence[Path]) -> list[str]:
    """As short as tells them apart."""
    stems = [path.stem for path in paths]
    return stems if len(set(stems) - {""}) == len(paths) else list(map(str, paths))


def _prepared(spec: Path, files: Sequence[Path | None], report: Path | None, time_limit: float | None) -> Decoder:
    """What can be refused is, before any work is done."""
    if time_limit is not None and math.isnan(time_limit):
        raise misuse("--time-limit takes a number of seconds")
    decoder = Decoder(spec)
    spare_inputs(report, spec, *files, *decoder.spec.files)
    if report:
        importlib.import_module("decispec.evaluation.report.page")  # it needs an extra
    return decoder


def _show(evaluation: Evaluation, report: Path | None, form: TextOrJson) -> None:
    if report:
        evaluation.write_report(report)
    show_findings(evaluation.warnings, stderr=True)
    if form is TextOrJson.json:
        print_json(evaluation.to_dict())
    else:
        say(str(evaluation))
