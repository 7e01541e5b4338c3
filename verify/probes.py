"""Scores to try a rule on: some built to force an output, others drawn at random from a fixed seed."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.scores.blocks import Block
from decispec.spec.fit import Supply
from decispec.spec.outputs import Matching
from decispec.verify.context import Context
from decispec.verify.witnesses import declared_scores, rounded

SECONDS = 5.0
_ROUNDS, _ROWS, _NUMBERS = 8, 250, 400_000  # of a search; the most rows, and the most numbers, in one round
_MOST_ENUMERATED = 100_000
_LONGEST = 300


class Probe(NamedTuple):
    """Valid rows of scores, as a user would pass them and as the solver reads them."""

    scores: list[Any]
    block: Block


def probes_of(context: Context, rows: Iterable[Floats]) -> Iterator[Probe]:
    """From probabilities, each in the shape of a block's row."""
    scores = [_as_scores(context, p) for p in rows]
    if not scores:
        return
    for block in context.blocks(scores, dict.fromkeys(context.spec.inputs, 1.0)):
        if (valid := context.valid_rows(block)).any():
            yield Probe([scores[row] for row in block.rows[valid]], block.take(valid))


def _as_scores(context: Context, p: Floats) -> Any:
    if context.spec.form == "tree":  # it gets its root's row and its label axis back
        p = np.vstack([np.full(p.shape[1], 1 / p.shape[1]).round(3), p])
        p = p.reshape(len(p), len(p), -1) if context.spec.output.labels else p
    return declared_scores(context.spec, p)


def _shapes(context: Context, longest: int) -> list[Shape]:
    """Shapes of output, the smallest first."""
    space, output = context.program.space, context.spec.output
    if space.fixed_shape:
        return [space.fixed_shape]
    if isinstance(output, Matching):
        left, right = len(output.rows or ()), len(output.names)
        unnamed = max(left, right) or 2
        return [(left or unnamed, (right or unnamed) + 1)]
    labels = space.label_count
    return [(n, (n + 1) * labels if output.kind == "tree" else labels) for n in range(1, longest + 1)]


def _possible(context: Context, shape: Shape) -> Mask:
    """The options that scores can favour: all but a word as its own head."""
    if context.spec.form != "tree":
        return np.ones(shape, bool)
    heads = np.arange(shape[1]) // context.program.space.label_count
    return heads != np.arange(1, shape[0] + 1)[:, None]


def forcing_infeasible(context: Context) -> Iterator[Probe]:
    """Scores under which each slot, taken alone, picks its part of an infeasible output."""
    for picks, shape in _suspects(context):
        can_occur = _possible(context, shape)[np.arange(shape[0]), picks].all(1)
        broken = picks[can_occur & ~context.program.space.feasible(picks, shape)]
        yield from probes_of(context, (_favouring(context, row, shape) for row in broken[:30]))


def _suspects(context: Context) -> Iterator[tuple[Ints, Shape]]:
    """Picks that are likeliest to break something: all small ones, then those that push one limit the furthest."""
    limits, small = context.program.space.limits, _shapes(context, 3)
    for slots, options in small if context.spec.form != "subset" else ():
        if options ** min(slots, 20) <= _MOST_ENUMERATED:
            yield np.array(list(product(range(options), repeat=slots)), np.int32), (slots, options)

    bounds = [abs(bound) + 1 for limit in limits for bound in (limit.low, limit.high) if bound is not None]
    past_every_limit = max([4, *bounds, *(len(limit.terms) for limit in limits)]) + 1
    large = _shapes(context, min(past_every_limit, _LONGEST))[-1]
    for shape in dict.fromkeys([*small, large]):
        all_alike = [np.full(shape[0], option) for option in range(min(shape[1], 100))]
        drawn = np.random.default_rng(0).integers(shape[1], size=(200, shape[0]))
        yield np.array([*_pushing(context, shape), *all_alike, *drawn], np.int32), shape


def _pushing(context: Context, shape: Shape) -> Iterator[Ints]:
    """For each limit, picks that raise its sum: with one label wherever it helps, and with many different ones."""
    space = context.program.space
    labels = space.occurrences(shape)
    in_turn = labels % shape[0] == np.arange(shape[0])[:, None]
    for limit in space.limits:
        for terms, _ in limit.ceilings():
            signs = np.zeros(space.label_count + 1)  # the last is for picks that are no label
            signs[list(terms)] = [(weight > 0) - (weight < 0) for weight in terms.values()]
            gains = signs[labels]
            yield gains.argmax(1)
            yield (gains + 0.1 * (in_turn & (gains > 0))).argmax(1)


def _favouring(context: Context, picks: Ints, shape: Shape) -> Floats:
    if context.spec.form == "subset":
        at = getattr(context.spec.deployed, "at", 0.5)
        return np.where(picks, max(0.9, at), min(0.1, at / 2))
    chosen = picks[:, None] == np.arange(shape[1])
    if context.spec.form == "matching":
        return np.where(chosen, 0.6, 0.1)[:, :-1]
    others = ~chosen & _possible(context, shape)
    runner_up = others & (others.cumsum(1) == 1)
    p = 0.8 * chosen + 0.2 * runner_up
    return p / p.sum(1, keepdims=True)


def random_probes(context: Context) -> Iterator[Probe]:
    """Short decimals, for as long as a search may take."""
    rng, deadline = np.random.default_rng(0), time.monotonic() + SECONDS
    draw = _marginals if context.spec.form in ("subset", "matching") else _distributions
    for _, shape in product(range(_ROUNDS), _shapes(context, 4)):
        rows = max(1, min(_ROWS, _NUMBERS // (shape[0] * shape[1])))
        yield from probes_of(context, (draw(context, shape, rng) for _ in range(rows)))
        if time.monotonic() > deadline:
            return


def _marginals(context: Context, shape: Shape, rng: np.random.Generator) -> Floats:
    size = shape[:1] if context.spec.form == "subset" else (shape[0], shape[1] - 1)
    highest, density = rng.choice([0.49, 0.7, 0.98]), rng.choice([1, 3 / size[-1]])
    return np.round(rng.uniform(0.02, highest, size) * (rng.random(size) < density), 2)


def _distributions(context: Context, shape: Shape, rng: np.random.Generator) -> Floats:
    spec, nodes = context.spec, context.program.nodes
    if spec.form in ("sequence", "tree"):
        return np.array([_sparse(np.flatnonzero(row), shape[1], rng) for row in _possible(context, shape)])
    if context.program.supply is Supply.VALUES:
        return _sparse(np.arange(len(spec.columns)), len(spec.columns), rng)
    count = len(spec.output.labels)
    return _sparse(nodes.layout.leaf_order if nodes else np.arange(count), count, rng)


def _sparse(options: Ints, width: int, rng: np.random.Generator) -> Floats:
    """A distribution on a few options that stand near each other. Rules fail near the corners of the simplex."""
    count = min(len(options), int(rng.integers(2, 7)))
    reach = int(rng.choice([8, 40, len(options)]))
    near = np.roll(options, -rng.integers(len(options)))[:reach]
    p = np.zeros(width)
    p[rng.choice(near, count, replace=False)] = rounded(rng.dirichlet(np.full(count, rng.choice([1.0, 20.0]))), 2)
    return p
