"""The commands, and how errors become messages and exit statuses."""

from __future__ import annotations

import io
import os
import signal
import sys
from typing import Annotated

import typer

import decispec
from decispec.cli import checking, decoding, labelled, reference, scoring
from decispec.cli.console import describe, fail, show_findings
from decispec.spec.errors import DecispecError, MissingExtraError, SpecError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for command in (
    reference.init,
    checking.check,
    decoding.decode,
    labelled.evaluate,
    labelled.calibrate,
    checking.diff,
    scoring.bounds,
    scoring.select,
    reference.explain,
    reference.schema,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"decispec {decispec.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Declare what a model's scores mean and what mistakes cost; validate that; decode exactly."""


def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        app(arguments, prog_name="decispec")
    except SystemExit as stop:
        return int(stop.code or 0)
    except SpecError as error:
        show_findings(error.findings, stderr=True)
        return 1
    except DecispecError as error:
        return fail(str(error), 2 if isinstance(error, MissingExtraError) else 1)
    except OSError as error:
        return fail(describe(error), 2)
    except MemoryError:
        return fail("out of memory", 1)
    return 0


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on Ctrl-C
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run()
    try:
        sys.stdout.flush()
    except OSError:  # the reader of a pipe has gone; Python would complain once more as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = status or 2
    sys.exit(status)
