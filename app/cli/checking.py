"""`check` and `diff`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from decispec.cli import formats
from decispec.cli.console import (
    TextOrJson,
    TruthPath,
    describe,
    fail,
    misuse,
    print_json,
    progress,
    say,
    show_findings,
)
from decispec.decoder import Decoder, decide
from decispec.solver.answer import Control, cores
from decispec.solver.rows import Rows
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec
from decispec.verify import run
from decispec.verify.changes import changes
from decispec.verify.difference import Difference
from decispec.verify.joint.difference import comparing, joint_changes, joint_difference
from decispec.verify.witnesses import Witness, shown


class Format(StrEnum):
    """The values of `check --format`."""

    text = "text"
    json = "json"
    github = "github"
    sarif = "sarif"


def check(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="YAML, JSON or TOML specs.")],
    scores: Annotated[Path | None, typer.Option(help="Scores to audit, with their truth if the file has it.")] = None,
    truth: TruthPath = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    form: Annotated[Format, typer.Option("--format")] = Format.text,
) -> None:
    """Validate specs, and audit scores against them."""
    if truth and not scores:
        raise misuse("--truth needs --scores")

    def data(spec: Spec) -> Iterator[Rows]:
        from decispec.io.files.heads import any_with_truth, open_any

        assert scores is not None
        with open_any(spec, scores) as source, progress("checking", source.rows) as advance:
            for chunk in any_with_truth(spec, source, truth):
                yield chunk.load()
                advance(chunk.records)

    reports, status = {}, 0
    for path in specs:
        try:
            reports[path] = report = run.check(path, data if scores else None)
        except OSError as error:
            status = fail(describe(error), 2)
            continue
        status = max(status, int(not report.ok or (strict and bool(report.findings))))
        if form is Format.text:
            show_findings(report.findings)
            for note in report.notes:
                say(("note", "bold cyan"), f": {note}")
            strictly = "; --strict fails on warnings" if strict and report.ok and report.findings else ""
            say(f"{path}: ", (report.summary, "bold green" if report.ok else "bold red"), strictly)
    if form is Format.json and reports:
        each = [{"spec": str(path), **formats.as_json(report)} for path, report in reports.items()]
        print_json(each[0] if len(specs) == 1 else each)
    elif form is Format.sarif:
        print_json(formats.as_sarif(reports))
    elif form is Format.github:
        for line in formats.as_github(reports):
            print(line)
    raise typer.Exit(status)


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD")],
    new: Annotated[Path, typer.Argument(metavar="NEW")],
    scores: Annotated[Path | None, typer.Option(help="Count the rows of this file whose decision changes.")] = None,
    form: Annotated[TextOrJson, typer.Option("--format")] = TextOrJson.text,
) -> None:
    """Show what changed in meaning between two specs, with scores on which they decide differently."""
    specs = run.sound_spec(old), run.sound_spec(new)
    has_heads = any(isinstance(spec, JointSpec) for spec in specs)
    listed = list(joint_changes(*specs)) if has_heads else changes(*specs)
    found: Witness | str = "Nothing changed in meaning."
    if listed:
        found = joint_difference(*specs) if has_heads else Difference(*specs).find()
    rows = _changed_rows(specs, scores) if scores else None
    if form is TextOrJson.json:
        print_json({"changes": listed, "witness" if isinstance(found, dict) else "note": found, **(rows or {})})
        return
    for change in listed[:50]:
        say(change)
    if len(listed) > 50:
        say(f"... and {len(listed) - 50:,} more; --format json lists them all")
    if isinstance(found, dict):
        inputs = f" with {shown(found['inputs'])}" if "inputs" in found else ""
        move = f"from {found['old']!r} to {found['new']!r}"
        found = f"On the scores {shown(found['scores'])}{inputs} the decision goes {move}."
    say((found, "bold"))
    if rows:
        say((f"{rows['changed']:,} of {rows['rows']:,} rows change.", "bold"))
        for each in rows["commonest"]:
            say(f"{each['rows']:>8,}  {shown(each['old'])} -> {shown(each['new'])}")


def _changed_rows(specs: tuple[Spec, Spec], path: Path) -> dict[str, Any]:
    from decispec.io.files.heads import any_chunks, expected_of_any
    from decispec.io.files.opening import Source, opened

    def decisions(spec: Spec, source: Source) -> Iterator[object]:
        decoder, comparable = Decoder(spec), comparing(spec)
        for chunk in any_chunks(spec, source):
            (result,) = decide(decoder, chunk.load(), Control(jobs=cores()))
            yield from map(comparable, result.outputs)

    moves: Counter[str] = Counter()
    rows = 0
    old, new = map(expected_of_any, specs)
    either = replace(new, names=[*old.names, *new.names], scores=new.scores if old.scores == new.scores else ())
    with opened(path, either) as source:
        for pair in zip(*(decisions(spec, source) for spec in specs), strict=False):
            rows += 1
            if pair[0] != pair[1]:
                moves[json.dumps(pair)] += 1
    commonest = [
        dict(zip(("old", "new", "rows"), (*json.loads(pair), n), strict=True)) for pair, n in moves.most_common(5)
    ]
    return {"rows": rows, "changed": moves.total(), "commonest": commonest}
