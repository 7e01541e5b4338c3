"""Compiling every kernel that a program can reach, ahead of its first request."""

from __future__ import annotations

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats
from decispec.solver.head import Program
from decispec.solver.objectives import BySize, Costs
from decispec.solver.problem import decode
from decispec.solver.scores.blocks import Batch


def _flat_scores(program: Program) -> Floats:
    """Two rows of valid scores."""
    spec, width = program.spec, len(program.spec.columns)
    shapes = {
        "sequence": (3, width),
        "tree": (3, 3, width) if width else (3, 3),
        "matching": (len(getattr(spec.output, "rows", None) or ()) or width or 2, width or 2),
    }
    shape = (
        () if spec.scores.positive else (1, width) if spec.scores.kind == "samples" else shapes.get(spec.form, (width,))
    )
    options = 2 if spec.scores.positive else 2 * max(width, 1) if spec.form == "tree" else max(width, 1)
    level = {"probabilities": 1 / options, "log_probabilities": -np.log(options), "marginals": 0.5}
    return np.full((2, *shape), level.get(spec.scores.kind, 0.0))


def warm_up(program: Program) -> None:
    spec, scores = program.spec, _flat_scores(program)
    for is_writable in (True, False):  # numba compiles for read-only arrays apart
        scores.flags.writeable = is_writable
        batch = Batch(spec, scores, None, dict.fromkeys(spec.inputs, 1.0))
        decode(program, batch, Control(time_limit=1.0), mark=True)
        if spec.is_single and program.bayes.reads_raw_scores:
            program.bayes.decide_raw(scores)
    if spec.is_single:
        return
    # The later kernels, and CP-SAT, are reached only by rows that the first ones do not settle.
    objective = program.objective(next(iter(batch)))
    if isinstance(objective, BySize):
        objective.bounds(np.arange(1))
        objective.at(np.arange(1), np.ones(1, int))
    costs = objective if isinstance(objective, Costs) else Costs.of(np.zeros((1, *objective.shape)))
    for _, kernel in program.space.kernels(costs):
        kernel(costs)
    if costs.pairs is not None:
        program.parts.chain.log_normaliser(np.full_like(costs.table, np.inf))
    if program.space.limits:
        import decispec.solver.cpsat.rows  # noqa: F401
