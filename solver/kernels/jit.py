"""How kernels are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba

Function = Callable[..., Any]


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)  # type: ignore[no-any-return]
    except RuntimeError:  # neither the install nor the user's cache folder can be written to
        return numba.njit(**options)(function)  # type: ignore[no-any-return]


def kernel(function: Function) -> Function:
    """Strict IEEE arithmetic: infinities keep their meaning, and a row's result is the same in any batch."""
    return _compile(function)


def inline(function: Function) -> Function:
    return _compile(function, inline="always")


def summing_kernel(function: Function) -> Function:
    """May regroup a sum over one row, in a way that depends only on its length."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})
