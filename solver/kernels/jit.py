"""How kernels are compiled, and when."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

from decispec.solver.kernels import waiting
from decispec.solver.kernels.cache import KernelCache
from decispec.solver.kernels.interpreting import MOST_NUMBERS, GaveUpError, arrays_in, interpret

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_OPTIONS: dict[str, object] = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Kernel(CPUDispatcher):  # type: ignore[misc]  # numba has no types
    """Unless its code is in the cache, it runs as Python until that has cost about as much as compiling would."""

    def __init__(self, function: Callable[..., object], options: dict[str, object]) -> None:
        super().__init__(function, targetoptions=options)
        self._seconds_interpreted = 0.0
        self._turn = threading.Lock()  # or each thread would spend all the time that is left
        with contextlib.suppress(RuntimeError, OSError):  # no folder can be written to, so each process compiles anew
            self._cache = KernelCache(function)  # where `cache=True` would put numba's own

    @waiting.loading()
    def _compile_for_args(self, *arguments: object) -> Any:
        """numba asks this for what to call, where it has no code for the arguments' types."""
        signature = tuple(map(self.typeof_pyval, arguments))
        if isinstance(self._cache, KernelCache) and self._cache.holds(signature, self.targetctx):
            return super()._compile_for_args(*arguments)
        is_small = sum(array.size for array in arrays_in(arguments)) <= MOST_NUMBERS
        return self._interpreted if is_small and self._seconds_left > 0 else self._compiled(arguments)

    @property
    def _seconds_left(self) -> float:
        return waiting.patience() - self._seconds_interpreted

    @waiting.loading()
    def _compiled(self, arguments: tuple[object, ...]) -> Any:
        waiting.announce()
        return super()._compile_for_args(*arguments)

    @waiting.loading()  # this is instead of compiling, and ends as soon
    def _interpreted(self, *arguments: object) -> Any:
        with self._turn, contextlib.suppress(GaveUpError):
            started = time.thread_time()
            try:
                return interpret(self.py_func, arguments, self._seconds_left)
            finally:
                self._seconds_interpreted += time.thread_time() - started
        return self._compiled(arguments)(*arguments)


def _compile(function: Callable[Arguments, Result], **options: object) -> Callable[Arguments, Result]:
    if numba.config.DISABLE_JIT:
        return function
    return cast(Callable[Arguments, Result], _Kernel(function, _OPTIONS | options))


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Strict IEEE arithmetic: infinities keep their meaning, and a row's result is the same in any batch."""
    return _compile(function)


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Copied into each caller, whose loops can then be vectorised."""
    return _compile(function, inline="always")


def allocating_helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a step that only kernels call. A way in from Python would take as long to compile as the step."""
    return _compile(function, no_cpython_wrapper=True)


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For such a step that allocates nothing. Counting references to its arrays would cost as much as the step."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)
