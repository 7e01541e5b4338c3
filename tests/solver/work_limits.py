"""Stopping CP-SAT by the work that it has done, so that no test depends on how busy the machine is."""

import math

from ortools.sat.python import cp_model

AN_HOUR = 3600.0  # a time limit that never passes in a test


def limit_work(monkeypatch, work):
    """Each solve gets `work` units of CP-SAT's deterministic time, in place of its seconds.

    Returns a list that gathers the seconds which each solve was asked to keep to.
    """
    solve, asked = cp_model.CpSolver.solve, []

    def solve_by_work(solver, *arguments, **keywords):
        asked.append(solver.parameters.max_time_in_seconds)
        solver.parameters.max_time_in_seconds = math.inf
        solver.parameters.max_deterministic_time = work
        return solve(solver, *arguments, **keywords)

    monkeypatch.setattr(cp_model.CpSolver, "solve", solve_by_work)
    return asked
