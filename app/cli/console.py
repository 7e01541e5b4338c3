"""Talking to the user. Their own text is never read as markup, terminal codes or commands to CI."""

from __future__ import annotations

import atexit
import errno
import json
import math
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Protocol

import typer
from rich.console import Console
from rich.text import Text

from decispec.io.files.atomic import is_stream, refuse_read_only
from decispec.spec.errors import Finding
from decispec.spec.errors import printable as printable

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML, JSON or TOML spec.")]
_SCORES = typer.Argument(
    metavar="SCORES", help="CSV, xlsx, JSON Lines, Parquet (or a folder), .npy, .npz; - for stdin."
)
ScoresPath = Annotated[Path, _SCORES]
ScoresPlace = Annotated[str, _SCORES]  # a Path would fold the slashes of a URL
TruthPath = Annotated[Path | None, typer.Option(help="The truth, one row a line or as .npy, if the scores have none.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Threads; the default is all cores.")]
ChunkRows = Annotated[int | None, typer.Option(min=1, help="Rows to read at once. The output does not depend on it.")]
# The first characters of `::command::` at the start of a line, and of the older `##[command]` anywhere in one.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=(?:vso)?\[)", re.MULTILINE)
_WIDTH = 110  # of an excerpt from a spec
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[^\s:,\]}=]+""")  # a quoted or a bare key or value


class TextOrJson(StrEnum):
    """The choices of `--format` for most commands."""

    text = "text"
    json = "json"


class Notation(StrEnum):
    """The choices of `--format` for formulas."""

    text = "text"
    json = "json"
    latex = "latex"


NotationOption = Annotated[Notation, typer.Option("--format")]


class Formulas(Protocol):
    """A result that prints itself in each notation."""

    def to_json(self) -> str: ...

    def to_latex(self) -> str: ...


def show_formulas(found: Formulas, form: Notation) -> None:
    if form is Notation.text:
        say(str(found))
    else:
        print(found.to_json() if form is Notation.json else found.to_latex())


class _Console(Console):
    """Leaves a broken pipe to the caller, where rich would shut standard output and exit with 1."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def say(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    """Print plain parts and (text, style) parts, and end the line."""
    text = Text()
    for part in parts:
        content, style = (part, "") if isinstance(part, str) else part
        text.append("\n".join(map(printable, content.split("\n"))), style)
    try:
        _Console(stderr=stderr, soft_wrap=True).print(_without_commands(text))
    except OSError:
        if not stderr:  # a remark that cannot be shown changes no outcome
            raise


def _without_commands(text: Text) -> Text:
    """With a backslash in whatever a CI runner would take for a command."""
    cuts = [found.end() for found in _CI_COMMAND.finditer(text.plain)]
    return Text("\\").join(text.divide(cuts))


def fail(message: str, status: int) -> int:
    say(("error", "bold red"), f": {printable(message)}", stderr=True)
    return status


def misuse(message: str) -> typer.Exit:
    return typer.Exit(fail(message, 2))


def describe(error: OSError) -> str:
    if error.errno == errno.EBADF and not error.filename:
        return "standard input or output is closed"
    return f"{error.filename}: {error.strerror}" if error.filename and error.strerror else str(error)


def spare_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, to write over something that is being read or that is read-only."""
    if output is None:
        return
    refuse_read_only(output)
    for given in inputs:
        path = Path("/dev/stdin") if str(given) == "-" else given
        if path is None or not path.exists():
            continue
        is_same = output.is_file() and output.samefile(path)
        if is_same or path.resolve() in output.resolve().parents:
            raise misuse(f"the output {output} would change the input {path}")


def path_from(spec: Path, output: Path | None) -> str:
    """How the spec would name this file: its paths are relative to its own folder."""
    return Path(os.path.relpath(output, spec.parent)).as_posix() if output and not is_stream(output) else "PATH"


def print_json(value: object) -> None:
    print(json.dumps(_without_infinities(value), indent=2))


def _without_infinities(value: object) -> object:
    """JSON has no infinity; "inf" is what a spec reads as one."""
    if isinstance(value, dict):
        return {key: _without_infinities(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_infinities(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def show_findings(findings: Iterable[Finding], stderr: bool = False) -> None:
    for finding in findings:
        colour = "bold red" if finding.severity == "error" else "bold yellow"
        gutter = " " * len(str(finding.line or ""))
        say((f"{finding.severity}[{finding.code}]", colour), (f": {printable(finding.message)}", "bold"), stderr=stderr)
        key = f" ({finding.path})" if finding.file and finding.path else ""
        if finding.place:
            say((f"{gutter}--> ", "blue"), printable(finding.place + key), stderr=stderr)
        if finding.source_line is not None and finding.column:
            excerpt, carets = _underlined(finding.source_line, finding.column)
            say((f"{finding.line} | ", "blue"), excerpt, stderr=stderr)
            say((f"{gutter} | ", "blue"), (carets, colour), stderr=stderr)
        say((f"{gutter} = ", "blue"), ("fix", "bold"), f": {printable(finding.hint)}\n", stderr=stderr)


def _underlined(source_line: str, column: int) -> tuple[str, str]:
    """The part of the line around the column, and a line of carets under the token that starts there."""
    start = max(0, column - _WIDTH // 2) if len(source_line) > _WIDTH else 0
    excerpt = source_line[start : start + _WIDTH].replace("\t", " ")
    at = column - 1 - start
    token = _TOKEN.match(excerpt, at)
    indent = " " * Text(printable(excerpt[:at])).cell_len
    return excerpt, indent + "^" * (len(token[0]) if token else 1)


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal's standard error, once the work has taken a second."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.progress import Progress

    bar = Progress(
        *Progress.get_default_columns(),
        "{task.completed:,} rows",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(label, total=total)
    timer = threading.Timer(1.0, bar.start)
    timer.start()
    atexit.register(bar.stop)  # it shows the cursor again, also after an exit without unwinding
    try:
        yield lambda rows: bar.advance(task, rows)
    finally:
        timer.cancel()
        timer.join()
        bar.stop()
        atexit.unregister(bar.stop)
