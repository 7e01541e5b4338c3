"""Output files that appear whole or not at all."""

from __future__ import annotations

import atexit
import errno
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d{1,9})", re.ASCII)
_MAX_LINKS = 40  # as in Linux


class _Descriptor(NamedTuple):
    """An open file of a process, as a path such as /dev/stdout names it."""

    number: int
    is_ours: bool


@contextmanager
def whole_file(path: Path | None) -> Iterator[IO[bytes]]:
    """None stands for standard output, which also gets everything or nothing."""
    if path is None:
        with _spooled(_standard_output()) as file:
            yield file
        return
    try:
        with _spooled(_open_stream(path)) if is_stream(path) else _replaced(path) as file:
            yield file
    except OSError as error:
        if error.filename is None:
            error.filename = str(path)
        raise


def is_stream(path: Path) -> bool:
    """Whether output is sent to the path, and does not replace it: a pipe, a device or an open descriptor."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def refuse_read_only(path: Path) -> None:
    """A rename needs no leave from the file that it replaces, and root needs none at all, so the mode is asked."""
    if is_stream(path):
        return
    with suppress(FileNotFoundError):
        if not path.stat().st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "the file is read-only", str(path))


def _descriptor(path: Path) -> _Descriptor | None:
    """Links are followed one at a time, since the last one leads past the descriptor to the file behind it."""
    for _ in range(_MAX_LINKS):
        folder = Path(os.path.realpath(path.parent))
        if found := _DESCRIPTOR.fullmatch((folder / path.name).as_posix()):
            return _Descriptor(int(found["number"]), is_ours=found["process"] in (None, str(os.getpid())))
        if not path.is_symlink():
            break
        path = folder / path.readlink()
    return None


def _open_stream(path: Path) -> IO[bytes]:
    descriptor = _descriptor(path)
    if descriptor is None:
        return path.open("wb")
    if not descriptor.is_ours:
        return path.open("ab")
    print(end="", flush=True)  # what was printed before comes first
    return os.fdopen(descriptor.number, "wb", closefd=False)  # opened anew, it would lose its offset


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    sys.stdout.flush()
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()


@contextmanager
def _spooled(destination: AbstractContextManager[IO[bytes]]) -> Iterator[IO[bytes]]:
    with destination as stream, tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, stream)


@contextmanager
def _replaced(path: Path) -> Iterator[IO[bytes]]:
    refuse_read_only(path)
    target = path.resolve()
    draft = target.with_name(f".decispec-{secrets.token_hex(8)}.tmp")

    still_open = ExitStack()

    def discard() -> None:
        with suppress(OSError, RuntimeError):  # a signal may land within a write, and closing then fails
            still_open.close()  # Windows deletes no file that is open
        with suppress(OSError):
            draft.unlink()

    atexit.register(discard)  # a command that is stopped within a kernel exits without unwinding
    try:
        nameless = _nameless(target.parent)
        with still_open:
            file = still_open.enter_context(nameless or draft.open("xb"))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                _give_name(file, draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        discard()
        atexit.unregister(discard)


def _nameless(folder: Path) -> IO[bytes] | None:
    """On Linux, a file that vanishes with the process, so that even a kill leaves nothing behind."""
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except (AttributeError, OSError):
        return None


def _give_name(file: IO[bytes], name: Path) -> None:
    folder = os.open(name.parent, os.O_RDONLY)
    try:  # a directory descriptor makes Python use linkat, which can follow the link in /proc
        os.link(f"/proc/self/fd/{file.fileno()}", name.name, dst_dir_fd=folder)
    except OSError:
        file.seek(0)
        with name.open("xb") as copy:
            shutil.copyfileobj(file, copy)
    finally:
        os.close(folder)
