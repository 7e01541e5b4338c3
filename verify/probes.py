"""Scores to try a rule on: some built to force an output, others drawn at random from a fixed seed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.outputs import Space
from decispec.solver.rows import Block
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.steps import Steps
from decispec.verify.witnesses import Scores, declared_scores

_FORCED = 30  # rows for each shape


class Probe(NamedTuple):
    """Valid rows of scores, as a user would pass them and as the solver reads them."""

    scores: list[Scores]
    block: Block


def probes_of(context: Context, rows: Iterable[Floats]) -> Iterator[Probe]:
    """From probabilities, each in the shape of a dense row."""
    head = context.head
    scores = [declared_scores(head, p) for p in rows]
    for block in context.blocks(scores, context.spec.usual_inputs()):
        if (valid := head.screen.valid(block)).any():
            yield Probe([scores[row] for row in block.rows[valid]], block.take(valid))


class RandomSearch:
    """Rows of short decimals, for as long as the work that a search may take lasts."""

    def __init__(self) -> None:
        self._work = Steps(budgets.SEARCH_STEPS)

    def probes(self, context: Context) -> Iterator[Probe]:
        probing, rng = context.head.space.probing, np.random.default_rng(0)
        for _, shape in product(range(budgets.SEARCH_ROUNDS), probing.shapes(4)):
            if self._work.is_spent:
                return
            rows = max(1, min(budgets.ROUND_ROWS, budgets.ROUND_NUMBERS // (shape[0] * shape[1])))
            self._work.count(rows * (200 + shape[0] * shape[1]))
            yield from probes_of(context, (probing.draw(shape, rng) for _ in range(rows)))

    def solve(self, context: Context, block: Block) -> Answer:
        """The decoder's answer. Rows that were hard count against the search."""
        answer = context.solve(block)
        hard = int((answer.method == Method.CPSAT).sum())
        self._work.count(hard * budgets.CPSAT_STEPS * (1 + block.values[0].size / 100))
        return answer


def forcing_infeasible(context: Context, threshold: float) -> Iterator[Probe]:
    """Scores under which each slot, taken alone, picks its part of an infeasible output."""
    space = context.head.space
    for picks, shape in _suspects(space):
        can_occur = space.probing.possible(shape)[np.arange(shape[0]), picks].all(1)
        broken = picks[can_occur & ~space.feasible(picks, shape)]
        rows = [space.probing.favouring(row, shape, threshold) for row in broken[:_FORCED]]
        yield from probes_of(context, [row for row in rows if row is not None])


def _suspects(space: Space) -> Iterator[tuple[Ints, Shape]]:
    """Picks that are likeliest to break something: all small ones, then those that push one limit the furthest."""
    small = space.probing.shapes(3)
    for shape in small if space.probing.is_worth_enumerating else ():
        slots, options = shape
        if options ** min(slots, 20) <= budgets.MOST_ENUMERATED:
            yield np.array(list(product(range(options), repeat=slots)), np.int32), shape

    bounds = [abs(bound) + 1 for limit in space.limits for bound in (limit.low, limit.high) if bound is not None]
    past_every_limit = max([4, *bounds, *(len(limit.terms) for limit in space.limits)]) + 1
    large = space.probing.shapes(min(past_every_limit, budgets.LONGEST_PROBE))[-1]
    for shape in dict.fromkeys([*small, large]):
        all_alike = [np.full(shape[0], option) for option in range(min(shape[1], 100))]
        drawn = np.random.default_rng(0).integers(shape[1], size=(200, shape[0]))
        yield np.array([*_pushing(space, shape), *all_alike, *drawn], np.int32), shape


def _pushing(space: Space, shape: Shape) -> Iterator[Ints]:
    """For each limit, picks that raise its sum: with one label wherever it helps, and with many different ones."""
    labels = space.occurrences(shape)
    in_turn = labels % shape[0] == np.arange(shape[0])[:, None]
    for limit in space.limits:
        for terms, _ in limit.ceilings():
            signs = np.zeros(space.label_count + 1)  # the last is for picks that are no label
            signs[list(terms)] = [(weight > 0) - (weight < 0) for weight in terms.values()]
            gains = signs[labels]
            yield gains.argmax(1)
            yield (gains + 0.1 * (in_turn & (gains > 0))).argmax(1)
