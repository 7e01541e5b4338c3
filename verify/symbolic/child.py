"""The script that `isolation` runs: it counts the steps of one worker, and prints each result as a line of JSON."""

from __future__ import annotations

import importlib.util
import itertools
import json
import os
import sys
from types import FrameType
from typing import TYPE_CHECKING

import sympy

if TYPE_CHECKING:
    from _typeshed import TraceFunction

_POLYNOMIALS = sympy.polys.__path__[0]


def _stop_after(limit: int) -> None:
    """End this process after so many steps: function calls, and lines of sympy's long loops over polynomials."""
    steps = itertools.count()

    def count_step(frame: FrameType, event: str, argument: object) -> TraceFunction | None:
        if next(steps) > limit:
            print(f"it took over {limit:,} steps", file=sys.stderr, flush=True)
            os._exit(1)  # an exception could be swallowed on its way up
        return count_step if frame.f_code.co_filename.startswith(_POLYNOMIALS) else None

    sys.settrace(count_step)


def _skip_the_public_names() -> None:
    """`import decispec` loads nearly everything, which takes longer than most tasks do."""
    package = importlib.util.find_spec("decispec")
    if package is None:
        sys.exit("decispec cannot be imported there")
    sys.modules[package.name] = importlib.util.module_from_spec(package)


def _main() -> None:
    name, task, max_steps = json.load(sys.stdin)
    _skip_the_public_names()
    worker = importlib.import_module(name)
    sympy.core.random.seed(0)  # sympy shuffles the order in which it tries its rules
    _stop_after(max_steps)
    for result in worker.work(task):
        print(json.dumps(result), flush=True)
    os._exit(0)  # the parent need not wait for sympy's caches to be taken down


if __name__ == "__main__":
    _main()
