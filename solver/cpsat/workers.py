"""Running CP-SAT in threads, where Ctrl-C can stop it. Its own signal handler would swallow that."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from ortools.sat.python import cp_model

from decispec.solver.answer import Control, Status

T = TypeVar("T")
R = TypeVar("R")
_STATUS = {
    cp_model.OPTIMAL: Status.OPTIMAL,
    cp_model.FEASIBLE: Status.FEASIBLE,
    cp_model.INFEASIBLE: Status.INFEASIBLE,
    cp_model.UNKNOWN: Status.UNKNOWN,
}
# One worker makes answers repeatable. On models this small, presolve costs more than it saves.
_PARAMETERS = {
    "num_workers": 1,
    "catch_sigint_signal": False,
    "absolute_gap_limit": 0.0,
    "relative_gap_limit": 0.0,
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
    "linearization_level": 2,
}


class Workers:
    """The threads of one piece of work, and the solvers that are running in them."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self._running: set[cp_model.CpSolver] = set()
        self._stopping = threading.Event()

    def solve(self, model: cp_model.CpModel, seconds: float, **parameters: float) -> tuple[Status, cp_model.CpSolver]:
        """To be called from a function that was given to `map`."""
        solver = cp_model.CpSolver()
        for name, value in (_PARAMETERS | parameters).items():
            setattr(solver.parameters, name, value)
        if math.isfinite(seconds):
            solver.parameters.max_time_in_seconds = seconds
        if work := self._control.work:
            solver.parameters.max_deterministic_time = max(work.left, 0.0)
        self._running.add(solver)  # before looking at the flag, so that a stop either is seen here or sees this
        try:
            if seconds <= 0 or (work and work.is_spent) or self._stopping.is_set():
                return Status.UNKNOWN, solver
            status = solver.solve(model)
        finally:
            self._running.discard(solver)
        if work:
            work.charge(solver.deterministic_time, len(model.proto.variables) + len(model.proto.constraints))
        if status not in _STATUS:
            raise RuntimeError(f"CP-SAT refused the model: {model.validate()}")
        return _STATUS[status], solver

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        with ThreadPoolExecutor(self._control.jobs) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                while wait(futures, timeout=0.1).not_done:
                    self._control.check()
                return [future.result() for future in futures]
            except BaseException:
                self._stopping.set()
                pool.shutdown(wait=False, cancel_futures=True)
                while running := list(self._running):  # a solve that is just starting misses the first stop
                    for solver in running:
                        solver.stop_search()
                    time.sleep(0.01)
                raise
