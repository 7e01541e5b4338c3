"""How kernels are compiled."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

from decispec.solver.kernels.cache import KernelCache

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _compile(function: Callable[Arguments, Result], **options: object) -> Callable[Arguments, Result]:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # no folder can be written to, so each process compiles anew
        dispatcher._cache = KernelCache(function)  # where `cache=True` would put numba's own
    return cast(Callable[Arguments, Result], dispatcher)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Strict IEEE arithmetic: infinities keep their meaning, and a row's result is the same in any batch."""
    return _compile(function)


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Copied into each caller, whose loops can then be vectorised."""
    return _compile(function, inline="always")


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a step that allocates nothing. Counting references to its arrays would cost as much as the step."""
    return _compile(function, _nrt=False)


def summing_kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """May regroup a sum over one row, in a way that depends only on its length."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})
