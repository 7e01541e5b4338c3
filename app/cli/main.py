"""The commands, and how errors become messages and exit statuses."""

from __future__ import annotations

import atexit
import gc
import io
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Annotated, NoReturn, TextIO

import typer

import decispec
from decispec.cli import (
    calibrating,
    checking,
    cutoffs,
    decoding,
    evaluating,
    exporting,
    fitting,
    reference,
    scoring,
    sensitivity,
)
from decispec.cli.console import describe, fail, say, show_findings
from decispec.solver.kernels.waiting import listening
from decispec.spec.errors import DecispecError, MissingExtraError, SpecError, printable

_STOPPED = 130  # as a shell reports SIGINT
_READER_GONE = 141  # as a shell reports SIGPIPE
_SECONDS_TO_UNWIND = 1.0

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for command in (
    reference.init,
    checking.check,
    decoding.decode,
    evaluating.evaluate,
    evaluating.compare,
    calibrating.calibrate,
    calibrating.estimate_prior,
    fitting.fit,
    exporting.export,
    checking.diff,
    cutoffs.cutoffs,
    sensitivity.sensitivity,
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


class _Notes(logging.Handler):
    """Says on standard error what a reader assumed, and once if it reads twice."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (note := record.getMessage()) not in self._said:
            self._said.add(note)
            say(printable(f"note: {note}"), stderr=True)


def _say_that_kernels_compile() -> None:
    if sys.stderr.isatty():
        say("note: compiling kernels, which takes some seconds; later runs load them from a cache", stderr=True)


@cache
def _command() -> Callable[..., object]:
    """Made once, since that takes as long as decoding 100,000 rows."""
    return typer.main.get_command(app)


def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    log, notes = logging.getLogger("decispec"), _Notes()
    log.addHandler(notes)
    try:
        with listening(cache(_say_that_kernels_compile)):
            _command()(arguments, prog_name="decispec")
    except SystemExit as stop:
        # typer and rich turn a broken pipe into the status 1, which here means "rejected".
        return _READER_GONE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except SpecError as error:
        show_findings(error.findings, stderr=True)
        return 1
    except DecispecError as error:
        return fail(str(error), 2 if isinstance(error, MissingExtraError) else 1)
    except OSError as error:
        return fail(describe(error), 2)
    except MemoryError:
        return fail("out of memory", 1)
    finally:
        log.removeHandler(notes)
    return 0


def _prepare_streams() -> None:
    """A closed stream gets a stand-in on which every use fails, so that no file opened later takes its number."""
    for name, mode, wrong_way in (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_RDONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, wrong_way), mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _exit_without_unwinding() -> NoReturn:
    atexit._run_exitfuncs()  # they remove the temporary files
    os._exit(_STOPPED)


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    # numba calls into Python as a kernel returns its arrays, and crashes if that call raises.
    if frame and frame.f_globals.get("__name__", "").startswith("numba."):
        _exit_without_unwinding()
    raise KeyboardInterrupt


def _stop_on_signals() -> None:
    """Ctrl-C and SIGTERM unwind the command. A kernel cannot be unwound, so a thread ends what takes too long."""
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is in a script's background job
        signal.signal(signal.SIGINT, _interrupt)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())  # written to at once, even while the main thread is in a kernel

    def watch() -> None:
        while receiver.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(_SECONDS_TO_UNWIND)
        _exit_without_unwinding()

    threading.Thread(target=watch, daemon=True).start()


def _flush(stream: TextIO) -> OSError | None:
    """What cannot be written is dropped, or Python would try again as it exits, and change the status."""
    try:
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None


def main() -> None:
    gc.freeze()  # the modules live to the end, so the collector need not walk them again
    _prepare_streams()
    _stop_on_signals()
    status = run()
    error = _flush(sys.stdout)
    if error and not status:
        status = _READER_GONE if isinstance(error, BrokenPipeError) else fail(describe(error), 2)
    _flush(sys.stderr)
    gc.freeze()  # nor those that came later, which is a tenth of a short run
    sys.exit(status)
