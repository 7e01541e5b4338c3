"""Output files that appear whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def whole_file(path: Path | None) -> Iterator[IO[bytes]]:
    """None stands for standard output, which also gets everything or nothing."""
    if path is None or (path.exists() and not path.is_file()):  # a pipe or a device cannot be swapped in
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            with path.open("wb") if path else _standard_output() as stream:
                shutil.copyfileobj(spool, stream)
        return
    target = path.resolve()
    draft = target.with_name(f".decispec-{secrets.token_hex(8)}.tmp")
    try:
        nameless = _nameless(target.parent)
        with nameless or draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                _give_name(file, draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    sys.stdout.flush()
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()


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
