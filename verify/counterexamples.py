"""Scores on which a deployed rule fails on a structure or a hierarchy: by construction first, then by search."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.blocks import Block
from decispec.solver.shortcuts import follow
from decispec.solver.spaces.sequence import SequenceSpace
from decispec.spec.definitions import violations
from decispec.spec.fields import for_each
from decispec.spec.fit import Supply
from decispec.spec.losses import Hamming, Matrix
from decispec.spec.outputs import Matching
from decispec.spec.sections import Deployed, Threshold
from decispec.verify.context import Context
from decispec.verify.registry import Undecided
from decispec.verify.regret import Worst, worst_case
from decispec.verify.witnesses import declared_scores, rounded

SECONDS = 5.0
_NUMBERS = 400_000  # in one round of a search


def shapes(context: Context, longest: int = 4) -> list[Shape]:
    """Small shapes of output, the smallest first."""
    space, output = context.program.space, context.spec.output
    if space.fixed_shape:
        return [space.fixed_shape]
    if isinstance(output, Matching):
        sizes = len(output.rows or ()), len(output.names)
        both = max(sizes) or 2
        return [(sizes[0] or both, (sizes[1] or both) + 1)]
    labels = space.label_count
    return [(n, (n + 1) * labels if output.kind == "tree" else labels) for n in range(1, longest + 1)]


def _as_scores(context: Context, p: Floats) -> Any:
    """`p` has the shape of a block's row. A tree gets its root's row and its label axis back."""
    if context.spec.form == "tree":
        p = np.vstack([np.full(p.shape[1], 1 / p.shape[1]).round(3), p])
        p = p.reshape(len(p), len(p), -1) if context.spec.output.labels else p
    return declared_scores(context.spec, p)


def _favouring(context: Context, picks: Ints, shape: Shape) -> Floats:
    """Probabilities under which each slot, taken alone, gets its pick."""
    form = context.spec.form
    if form == "subset":
        at = getattr(context.spec.deployed, "at", 0.5)
        return np.where(picks, max(0.9, at), min(0.1, at / 2))
    chosen = picks[:, None] == np.arange(shape[1])
    if form == "matching":
        return np.where(chosen, 0.6, 0.1)[:, :-1]
    others = ~chosen
    if form == "tree":
        others &= np.arange(shape[1]) // context.program.space.label_count != np.arange(1, shape[0] + 1)[:, None]
    p = chosen * 0.8 + (np.arange(shape[1]) == others.argmax(1)[:, None]) * others * 0.2
    return p / p.sum(1, keepdims=True)


def _extremes(context: Context) -> Iterator[tuple[Ints, Shape]]:
    """Picks that are likeliest to break something: all small ones, and those that push one limit the furthest."""
    space = context.program.space
    bounds = [abs(bound) + 1 for limit in space.limits for bound in (limit.low, limit.high) if bound is not None]
    small = shapes(context, 3)
    large = shapes(context, min(max([4, *bounds, *(len(limit.terms) for limit in space.limits)]) + 1, 300))
    for shape in small:
        if shape[1] ** min(shape[0], 20) <= 100_000 and context.spec.form != "subset":
            yield np.array(list(product(range(shape[1]), repeat=shape[0])), np.int32), shape
    for shape in dict.fromkeys([*small, large[-1]]):
        labels, pushed = space.occurrences(shape), []
        for terms, _ in (each for limit in space.limits for each in limit.ceilings()):
            weights = np.zeros(space.label_count + 1)
            weights[list(terms)] = np.sign([float(max(-1, min(1, weight))) for weight in terms.values()])
            gains, slots = weights[labels], np.arange(shape[0])[:, None]
            pushed += [gains.argmax(1), (gains + 0.1 * (labels % shape[0] == slots) * (gains > 0)).argmax(1)]
        same = [np.full(shape[0], option) for option in range(min(shape[1], 100))]
        random = np.random.default_rng(0).integers(shape[1], size=(200, shape[0]))
        yield np.array([*pushed, *same, *random], np.int32), shape


def _random_probabilities(context: Context, shape: Shape, rng: np.random.Generator) -> Iterator[Floats]:
    """Short decimals; distributions are sparse, as the corners of the simplex are where rules fail."""
    form, leaves = context.spec.form, len(context.spec.output.labels)
    if form in ("subset", "matching"):
        size = shape[:1] if form == "subset" else (shape[0], shape[1] - 1)
        while True:
            yield np.round(
                rng.uniform(0.02, rng.choice([0.49, 0.7, 0.98]), size)
                * (rng.random(size) < rng.choice([1, 3 / size[-1]])),
                2,
            )

    def sparse(options: Ints) -> tuple[Ints, Floats]:
        count = min(len(options), int(rng.integers(2, 7)))
        start = rng.integers(len(options))
        window = np.roll(options, -start)[: max(count, int(rng.choice([8, 40, len(options)])))]
        return rng.choice(window, count, replace=False), rounded(
            rng.dirichlet(np.full(count, rng.choice([1.0, 20.0]))), 2
        )

    nodes = context.program.nodes
    while True:
        p = np.zeros(shape if form in ("sequence", "tree") else (1, leaves))
        for slot, row in enumerate(p):
            options = nodes.layout.leaf_order if nodes else np.arange(len(row))
            at, shares = sparse(
                options[options // context.program.space.label_count != slot + 1] if form == "tree" else options
            )
            row[at] = shares
        yield p if form in ("sequence", "tree") else p[0]


def random_rows(context: Context, rounds: int = 8, count: int = 250) -> Iterator[tuple[list[Any], Block]]:
    """Seeded scores of the declared kind, in blocks, for as long as a search may take."""
    rng, deadline = np.random.default_rng(0), time.monotonic() + SECONDS
    for _, shape in product(range(rounds), shapes(context)):
        drawn = islice(
            _random_probabilities(context, shape, rng), max(1, min(count, _NUMBERS // (shape[0] * shape[1])))
        )
        yield from _blocks(context, [_as_scores(context, p) for p in drawn])
        if time.monotonic() > deadline:
            return


def _blocks(context: Context, scores: list[Any]) -> Iterator[tuple[list[Any], Block]]:
    inputs = dict.fromkeys(context.spec.inputs, 1.0)
    for block in context.blocks(scores, inputs):
        good = np.ones(len(block.rows), bool)
        for flaw in context.program.screen.flaws(block):
            good &= ~flaw.rows
        if good.any():
            yield [scores[row] for row in block.rows[good]], block.take(good)


def _is_always_feasible(context: Context, rule: Deployed) -> bool:
    spec, space = context.spec, context.program.space
    if context.program.nodes is not None:
        ends_in_leaf = rule.kind in ("argmax", "top_down", "hie", "crm")
        return ends_in_leaf if spec.form == "leaf" else not space.limits
    if isinstance(space, SequenceSpace):
        return space.any_order and not space.limits
    if spec.form == "subset":  # every set can come out, so only limits that no set breaks are safe
        ceilings = (each for limit in space.limits for each in limit.ceilings())
        return all(sum(max(weight, 0) for weight in terms.values()) <= bound for terms, bound in ceilings)
    return spec.form == "choice"


def infeasible(context: Context, rule: Deployed) -> dict[str, Any] | None:
    program = context.program
    if _is_always_feasible(context, rule):
        return None

    def constructed() -> Iterator[tuple[list[Any], Block]]:
        for picks, shape in _extremes(context):
            broken = picks[~program.space.feasible(picks, shape)]
            if context.spec.form == "tree":  # no scores make a word its own head
                broken = broken[(broken // program.space.label_count != np.arange(1, shape[0] + 1)).all(1)]
            yield from _blocks(context, [_as_scores(context, _favouring(context, row, shape)) for row in broken[:30]])

    for scores, block in random_rows(context) if program.nodes else constructed():
        picks, shape = follow(program, rule, block), program.shape(block)
        if (broken := ~program.space.feasible(picks, shape)).any():
            decision = context.output(block, picks[broken.argmax()])
            names = violations(context.spec, decision, shape[1] - 1)
            return {"scores": scores[broken.argmax()], "deployed": decision, "broken": names}
    return None


def _proof(context: Context, rule: Deployed) -> bool:
    """The cases in which a rule that is always feasible is known to be optimal."""
    spec, program, loss = context.spec, context.program, context.spec.loss
    if spec.scores.prior:
        return False
    if program.nodes is not None and loss is not None:
        is_distance = loss.kind in ("tree_distance", "hamming")
        is_majority = isinstance(rule, Threshold) and rule.at == 0.5
        return (
            (rule.kind == "argmax" and loss.kind == "zero_one")
            or (rule.kind == "crm" and is_distance and spec.form == "leaf")
            or (is_majority and is_distance and spec.form != "leaf")
        )
    if loss is None or program.supply is Supply.ORDER:
        return spec.form != "node_set"
    if program.supply is Supply.CHAIN:
        return not any(np.ptp(costs) for costs in vars(program.parts.chain).values()) and not isinstance(loss, Matrix)
    if isinstance(loss, Matrix):
        return worst_case(spec, rule.model_copy(update={"kind": "argmax"}), np.array(spec.cells), np.inf) == Worst()
    at = getattr(rule, "at", 0.5)
    if isinstance(loss, Hamming):
        costs = zip(
            *(for_each(cost, spec.output.labels) for cost in (loss.false_positive, loss.false_negative)),
            strict=True,
        )
        return all(abs(added - at * (added + missed)) <= 1e-12 * added for added, missed in costs)
    return loss.kind == "zero_one" and program.supply is not Supply.DRAWS and at == 0.5


def _near_cutoffs(context: Context, rule: Deployed) -> Iterator[tuple[list[Any], Block]]:
    """A weighted Hamming loss is worst just beside the rule's own threshold, where a search rarely lands."""
    loss, labels, at = context.spec.loss, context.spec.output.labels, getattr(rule, "at", 0.5)
    if context.spec.form == "subset" and isinstance(loss, Hamming):
        added, missed = (np.array(for_each(cost, labels)) for cost in (loss.false_positive, loss.false_negative))
        rows = [np.where(added > at * (added + missed), min(at + step, 1), max(at - step, 0)) for step in (1e-4, 1e-8)]
        yield from _blocks(
            context,
            [
                _as_scores(context, np.round(p, 12))
                for p in rows[: 2 - (abs(added - at * (added + missed)).max() > 1e-3)]
            ],
        )


def judge(context: Context, rule: Deployed) -> dict[str, Any] | str | Undecided | None:
    """A witness of a feasible decision that is not optimal, a note of what was proved, or neither.

    None where no such decision was found and the rule is refuted anyway, by an infeasible one.
    """
    program = context.program
    is_proved = _proof(context, rule)
    if is_proved and _is_always_feasible(context, rule):
        return f"Proved: `{rule.kind}` is optimal for this loss."
    worst: dict[str, Any] = {"regret": rule.max_regret + 1e-9}
    for rounds, (scores, block) in enumerate(
        () if is_proved else chain(_near_cutoffs(context, rule), random_rows(context))
    ):
        picks = follow(program, rule, block)
        if not len(rows := np.flatnonzero(program.space.feasible(picks, program.shape(block)))):
            continue
        block, picks = block.take(rows), picks[rows]
        answer = context.solve(block)
        with np.errstate(invalid="ignore"):
            regrets = np.abs(program.expected(program.objective(block), picks) - program.loss(answer.total))
        regrets[(answer.status != Status.OPTIMAL) | ~np.isfinite(regrets)] = 0
        if regrets[row := regrets.argmax()] > worst["regret"]:
            deployed, optimal = (context.output(block, each[row]) for each in (picks, answer.picks))
            worst = {
                "scores": scores[rows[row]],
                "deployed": deployed,
                "optimal": optimal,
                "regret": float(regrets[row]),
            }
        if "scores" in worst and (rounds or not program.space.fixed_shape):
            break
    if "scores" in worst:
        return worst
    if infeasible(context, rule):
        return None
    return Undecided(
        ("deployed", "kind"),
        f"a search found no scores on which `{rule.kind}` fails, and there is no proof that none exist",
        "compare on real scores with `decispec evaluate`, or add `ignore: [not-proved]`",
    )
