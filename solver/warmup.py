"""Compiling every kernel that a problem can reach, ahead of its first request."""

from __future__ import annotations

import numpy as np

from decispec.solver.answer import Answer, Control
from decispec.solver.head import Head
from decispec.solver.kernels.waiting import compiling_at_once
from decispec.solver.objectives import BySize, BySpan, Costs, Objective, Risks
from decispec.solver.problem import Problem
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.belief import belief_of
from decispec.solver.scores.chain import Chain
from decispec.solver.search.by_span import routes, run_span_kernels


@compiling_at_once()
def warm_up(problem: Problem) -> None:
    head, probing = problem.head, problem.head.space.probing
    flat = probing.flat(probing.shapes(3)[-1])
    scores = np.array([head.scores_for(flat)] * 2, float)
    for is_writable in (True, False):  # numba compiles for read-only arrays apart
        scores.flags.writeable = is_writable
        blocks = head.blocks(Rows(scores, inputs=head.spec.usual_inputs()))
        problem.decode(blocks, Control(time_limit=1.0), mark=True)
        if problem.fast_path:
            problem.fast_path(scores, head.spec.numbers_near(), 1)
    block = next(iter(blocks))
    _warm_later_routes(head, head.objective(block))
    if head.space.span_types is not None and head.has_probabilities:
        _warm_spans(head, block)


def _warm_spans(head: Head, block: Block) -> None:
    """Probabilities of 0 take another way than ordinary ones."""
    found = head.space.spans_in(head.solve(block, Control(time_limit=1.0))[0].picks, head.shape(block))
    for belief in (head.belief(block), belief_of(head.spec.traits.supplies[0], np.zeros(block.values.shape))):
        head.space.chances_of_spans(found, belief)


def _warm_later_routes(head: Head, objective: Objective) -> None:
    """The later kernels, and CP-SAT, are reached only by rows that the first ones do not settle."""
    if isinstance(objective, Risks):
        return
    if isinstance(objective, BySize):
        objective.warm_up()
    costs = objective if isinstance(objective, Costs) else Costs.of(np.zeros((1, *objective.shape)))
    for _, kernel in head.space.kernels(costs):
        kernel(costs)
    if isinstance(objective, BySpan):
        list(routes(head.space, objective))  # they share one kernel, and this builds their automata
        masked = objective.within(np.ones(objective.shape, bool))
        run_span_kernels(head.space, masked, Answer.blank(len(masked), masked.shape[0]))
    if costs.pairs is not None:
        Chain.of(head.spec).surprisals(np.full_like(costs.table, -np.inf))
    if head.space.limits:
        import decispec.solver.search.ceilings
        import decispec.solver.search.cpsat  # noqa: F401
