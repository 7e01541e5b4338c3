"""Working on a user's formulas in a child process, since sympy cannot be stopped from within.

The child stops after a fixed number of steps, so its result does not depend on the machine's speed or load.
A clock is only the last guard, against one step that never ends, such as a huge power of an integer.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from decispec.verify import budgets


def last_result(worker: str, task: object) -> tuple[Any, str | None]:
    """The last thing that `work(task)` yielded, or None, and if it was stopped, why.

    `worker` names the module that has that function. The task and the results are plain JSON.
    """
    output, cause = _run_child(json.dumps([worker, task, budgets.ENTROPY_STEPS]))
    whole_lines = output.split(b"\n")[:-1]
    return json.loads(whole_lines[-1]) if whole_lines else None, cause


def _run_child(order: str) -> tuple[bytes, str | None]:
    """What the child printed and, if it stopped early, why."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("child.py"))]
    environment = os.environ | {"PYTHONHASHSEED": "0"}  # the order of sets steers sympy's work
    try:
        done = subprocess.run(
            command, input=order.encode(), capture_output=True, timeout=budgets.ENTROPY_SECONDS, env=environment
        )
    except subprocess.TimeoutExpired as expired:
        return expired.stdout or b"", f"it took over {budgets.ENTROPY_SECONDS:g} seconds"
    except OSError as error:
        return b"", f"no process could be started for it: {error}"
    if done.returncode == 0:
        return done.stdout, None
    complaints = done.stderr.decode(errors="replace").splitlines()
    return done.stdout, complaints[-1] if complaints else "its process was killed"
