"""How kernels are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


def _compile(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written to
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Strict IEEE arithmetic: infinities keep their meaning, and a row's result is the same in any batch."""
    return _compile(function)


def inline(function: F) -> F:
    return _compile(function, inline="always")


def helper(function: F) -> F:
    """For a step that allocates nothing. Counting references to its arrays would cost as much as the step."""
    return _compile(function, _nrt=False)


def fusing_kernel(function: F) -> F:
    """May fuse a multiplication with the addition that follows it."""
    return _compile(function, fastmath={"contract"})


def summing_kernel(function: F) -> F:
    """May regroup a sum over one row, in a way that depends only on its length."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})
