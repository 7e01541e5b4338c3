"""The kernels for a loss that is a sum over the spans of tags."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.kernels.records import FOUND, IMPOSSIBLE, SpanAutomaton
from decispec.solver.kernels.waiting import loading
from decispec.solver.objectives import BySpan
from decispec.solver.outputs import Space
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.spec.kinds import UnknownKindError

_MAX_TRELLIS = 1 << 25  # positions x states: 2 GB
_SPANS_AT_ONCE = 1 << 23  # if all were listed


def routes(space: Space, objective: BySpan) -> Iterator[tuple[SpanAutomaton, bool]]:
    """Relaxations, loosest first, and whether each needs only the spans that gain something."""
    if not isinstance(space, SequenceSpace):
        raise UnknownKindError(f"a {space.spec.form} has no tags to make spans of")
    can_drop_any_span = objective.charges is None and "O" in space.index
    if can_drop_any_span:
        yield space.span_scheme, True
    if not can_drop_any_span or len(space.restrictions) > len(space.limits):
        yield space.span_ordering or space.span_scheme, False
    if space.span_product:
        yield space.span_product, False


def run_span_kernels(space: Space, objective: BySpan, answer: Answer) -> None:
    """If the optimum of a relaxation obeys what was left out, it is optimal. If not, it is a bound."""
    rows, shape = np.arange(len(objective)), objective.shape
    for automaton, only_gains in routes(space, objective):
        if len(automaton.breaks.labels) * shape[0] > _MAX_TRELLIS:
            continue
        part = objective.take(rows)
        picks, verdicts = best_tags(part, automaton, only_gains)
        total, found, impossible = part.total(picks), verdicts == FOUND, verdicts == IMPOSSIBLE
        trusted = _keeps_small_costs(part, picks, found, total)
        optimal = found & trusted & space.feasible(picks, shape)
        answer.picks[rows], answer.method[rows] = picks, Method.SEGMENTS
        answer.settle(rows, total, bounded=found & trusted, optimal=optimal, impossible=impossible & trusted)
        if not len(rows := rows[trusted & ~optimal & ~impossible]):
            break


def best_tags(objective: BySpan, automaton: SpanAutomaton, only_gains: bool) -> tuple[Ints, Ints]:
    with loading():
        from decispec.solver.kernels.segments import best_segments

    unlisted = objective.wrong + (np.inf if only_gains else 0.0)  # no optimum holds a span that it could drop
    openings = np.append(unlisted, 0.0)[objective.chances.roles.types]
    are_few = only_gains and (objective.missed <= 100 * objective.wrong).all()
    step = len(objective) if are_few else _SPANS_AT_ONCE // (objective.shape[0] ** 2 * (len(objective.wrong) + 1))
    solved = []
    for rows in np.split(np.arange(len(objective)), range(max(step, 1), len(objective), max(step, 1))):
        part = objective.take(rows)
        solved.append(best_segments(part.tags.table, openings, *part.net_costs(only_gains), automaton))
    return np.concatenate([picks for picks, _ in solved]), np.concatenate([verdicts for _, verdicts in solved])


def _keeps_small_costs(objective: BySpan, picks: Ints, found: Mask, total: Floats) -> Mask:
    """The rows whose sums hold no cost so large that it drowns the least one, and cannot have overflowed."""
    from decispec.solver.kernels.precision import OVERFLOWS, SPREAD, drowns_small_costs

    largest = np.maximum(objective.offsets(), np.where(found, total, 0))
    is_fine = (largest / SPREAD <= objective.least_cost) & (objective.wrong.max(initial=0) < OVERFLOWS)
    if objective.charges is not None:
        is_fine &= ~drowns_small_costs(objective.charges, picks, found)
    return np.asarray(is_fine)
