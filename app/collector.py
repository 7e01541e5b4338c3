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
    """Not a context manager, since Ctrl-C on the way into or out of one would leave the collector off."""
    if not gc.isenabled():
        return make()
    thread = get_ident()
    try:
        _pausing.add(thread)
        gc.disable()
        return make()
    finally:
        gc.enable()
        _pausing.discard(thread)


def _resume_in_child() -> None:
    """The threads that would have resumed it do not survive a fork."""
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_resume_in_child)
