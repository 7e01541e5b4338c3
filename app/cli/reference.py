"""`init`, `explain` and `schema`: help with writing a spec."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.console import ScoresPath, misuse, print_json, say
from decispec.io.files.atomic import is_stream, whole_file
from decispec.spec.errors import suggest
from decispec.spec.heads import json_schema
from decispec.verify.rules import all_rules


def init(
    path: ScoresPath,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new file for the draft.")] = None,
    scores: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="The score columns: names with commas between them, or p_{label}."),
    ] = None,
    truth: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of the truth.")] = None,
) -> None:
    """Draft a commented spec from a score file's columns."""
    # These load pyarrow, which is slow.
    from decispec.io.columns import Expected
    from decispec.io.drafting import Named, draft
    from decispec.io.files.opening import opened

    if output and output.exists() and not is_stream(output):
        raise misuse(f"{output} exists; a draft never replaces a file")
    named = Named(scores or (), truth)
    with opened(path, Expected(named.columns)) as source, whole_file(output) as file:
        file.write(draft(source, named).encode())


def explain(
    code: Annotated[str | None, typer.Argument(help="A finding's code. Default: list them all.")] = None,
) -> None:
    """Say what a finding means and how to mend it."""
    rules = all_rules()
    if code is None:
        for rule in rules.values():
            say((f"{rule.code:<27}", "bold"), f"{rule.severity:<9}{rule.explanation.splitlines()[0]}")
    elif code in rules:
        say((f"{code} ({rules[code].severity})", "bold"), f"\n\n{rules[code].explanation}")
    else:
        raise misuse(f"unknown code {code!r}; {suggest(code, rules)}")


def schema() -> None:
    """Print the JSON Schema of a spec, for editors."""
    content = json_schema()
    content["properties"]["$schema"] = {"type": "string"}
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **content})
