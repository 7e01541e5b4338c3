"""Pausing Python's garbage collector, which is one switch for the whole process."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from threading import get_ident
from typing import TypeVar

Made = TypeVar("Made")

_pausing: set[int] = set()  # threads


def without_collector(make: Callable[[], Made]) -> Made:
    """Not a context manager, since Ctrl-C on the way into or out of one would leave the collector off.

    A thread that comes in during another's pause shares it, for as long as it lasts.
    """
    if not gc.isenabled():
        return make()
    thread = get_ident()
    try:
        _pausing.add(thread)
        gc.disable()
        return make()
    finally:
        try:
            gc.enable()
        finally:  # or Ctrl-C could leave the thread listed
            _pausing.discard(thread)


def _resume_in_child() -> None:
    """The threads that would have resumed it do not survive a fork."""
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_resume_in_child)
