"""`export`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from decispec.cli.console import SpecPath, misuse, say, spare_inputs
from decispec.exporting.api import exported
from decispec.exporting.dialects import DIALECTS
from decispec.io.files.atomic import whole_file
from decispec.spec.errors import suggest
from decispec.spec.loading.reading import load


class Target(StrEnum):
    """The choices of `--to`."""

    sql = "sql"
    onnx = "onnx"


def export(
    spec: SpecPath,
    to: Annotated[Target, typer.Option(help="One SELECT, or a model.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")] = None,
    dialect: Annotated[str | None, typer.Option(help=f"{', '.join(DIALECTS)}; the default is duckdb.")] = None,
    table: Annotated[str | None, typer.Option(help="The table that the query reads; the default is scores.")] = None,
    schema: Annotated[
        list[str] | None, typer.Option(help="Its schema. Give it twice for a catalog and a schema.")
    ] = None,
) -> None:
    """Write a choice as SQL or ONNX, after trying it against the decoder."""
    if to is Target.onnx and (dialect, table, schema or None) != (None, None, None):
        raise misuse("--dialect, --table and --schema are for --to sql")
    if to is Target.onnx and output is None:
        raise misuse("a model is not text; name its file with -o")
    if dialect is not None and dialect not in DIALECTS:
        raise misuse(f"unknown dialect {dialect!r}; {suggest(dialect, DIALECTS)}")
    if "" in (parts := [*(schema or ()), "scores" if table is None else table]):
        raise misuse("--table and --schema need a name")
    loaded = load(spec)
    spare_inputs(output, spec, *loaded.files)
    result = exported(loaded, to.value, dialect or "duckdb", parts)
    with whole_file(output) as file:
        file.write(result.content.encode() if isinstance(result.content, str) else result.content)
    for line in (*result.not_done, *result.done):
        say(line, stderr=True)
    if table and "." in table and not schema:
        say(f"note: {table!r} is quoted as one name; to name its schema, use --schema", stderr=True)
