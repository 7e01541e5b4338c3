"""How long the compiler is put off, who is told when it starts, and a clock that waits for it. It needs no numba."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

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


class _Stopwatch:
    """It stands still while any thread loads code, which is done once and is no row's fault."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaders = 0
        self._reading, self._read_at = 0.0, monotonic()

    def now(self, more_loaders: int = 0) -> float:
        with self._lock:
            moment = monotonic()
            self._reading += 0.0 if self._loaders else moment - self._read_at
            self._read_at, self._loaders = moment, self._loaders + more_loaders
            return self._reading

    @contextmanager
    def loading(self) -> Iterator[None]:
        self.now(+1)
        try:
            yield
        finally:
            self.now(-1)


_stopwatch = _Stopwatch()
now, loading = _stopwatch.now, _stopwatch.loading
