"""Running a kernel as plain Python, so that small work does not wait for the compiler. The digits are the same."""

from __future__ import annotations

import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_NUMBERS = 100_000  # in a call's arrays; with more, it would run out of time
_clock = threading.local()

# numpy has its own exponential and logarithm. Compiled code calls the C library's, as `math` does.
_exp = np.vectorize(lambda x: math.exp(x) if x < 709 else np.exp(x), [float])
_log = np.vectorize(lambda x: math.log(x) if x > 0 else np.log(x), [float])
_NUMPY = SimpleNamespace(**vars(np) | {"exp": lambda x: _exp(x)[()], "log": lambda x: _log(x)[()]})


class GaveUpError(Exception):
    """The call is left to compiled code. Its arguments are as they were."""


def _timed_range(*ends: int) -> range:
    """No kernel works for long without starting a loop."""
    if time.thread_time() > _clock.deadline:
        raise GaveUpError
    return range(*ends)


class _Names(dict[str, Any]):
    """A module's globals, with each kernel as plain Python."""

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__(np=_NUMPY, range=_timed_range, __builtins__=module["__builtins__"])
        self._module = module

    def __missing__(self, name: str) -> Any:
        value = self._module[name]
        self[name] = _plain(value.py_func) if hasattr(value, "py_func") else value
        return self[name]


@functools.cache
def _plain(function: FunctionType) -> Callable[..., Any]:
    return FunctionType(function.__code__, _Names(function.__globals__), argdefs=function.__defaults__)


def arrays_in(arguments: Sequence[object]) -> Iterator[NDArray[Any]]:
    for each in arguments:
        if isinstance(each, tuple):
            yield from arrays_in(each)
        elif isinstance(each, np.ndarray):
            yield each


def interpret(function: FunctionType, arguments: Sequence[object], seconds: float) -> Any:
    """Raises GaveUpError when the time is up, or where Python parts from compiled code, as on an overflow."""
    before = [(array, array.copy()) for array in arrays_in(arguments)]
    _clock.deadline = time.thread_time() + seconds
    try:
        with np.errstate(all="ignore", over="raise"):
            return _plain(function)(*arguments)
    except (GaveUpError, ArithmeticError, ValueError, TypeError, IndexError):
        for array, copy in before:
            if array.tobytes() != copy.tobytes():  # the others may be read-only, or shared with other threads
                array[...] = copy
        raise GaveUpError from None
