"""How long the compiler is put off, and who is told when it starts. This does not load numba."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS = 1.0  # that each kernel may run as Python
_is_eager = ContextVar("is_eager", default=False)
_listeners: list[Callable[[], None]] = []
_announcing = threading.Lock()


def patience() -> float:
    return 0.0 if _is_eager.get() else SECONDS


@contextmanager
def compiling_at_once() -> Iterator[None]:
    token = _is_eager.set(True)
    try:
        yield
    finally:
        _is_eager.reset(token)


@contextmanager
def listening(listener: Callable[[], None]) -> Iterator[None]:
    """It is called before each kernel is compiled, on the thread that waits for that, and by one thread at a time."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def announce() -> None:
    with _announcing:
        for listener in _listeners:
            listener()
