"""A deployed rule on a structure or a hierarchy: a proof where one is known, else scores on which it fails."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Ints, Mask
from decispec.solver.baselines import Baseline
from decispec.solver.outputs.probing import rounded
from decispec.solver.rows import Block
from decispec.spec.supply import Supply
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.deployed import regret
from decispec.verify.probes import Probe, RandomSearch, forcing_infeasible, probes_of
from decispec.verify.registry import Undecided
from decispec.verify.steps import Steps
from decispec.verify.witnesses import Witness

_AT = ("deployed", "kind")
_NOISE = 1e-9
_LONGEST_WITNESS = 1000  # positions


def infeasible(context: Context, baseline: Baseline) -> Witness | None:
    """A witness of a decision that breaks something, if one is found."""
    if baseline.is_always_feasible:
        return None
    head = context.head
    can_be_forced = baseline.decides_each_slot_alone
    probes = forcing_infeasible(context, baseline.threshold) if can_be_forced else RandomSearch().probes(context)
    if can_be_forced and not baseline.decides_as_if_calibrated:
        probes = forcing_infeasible(Context(baseline.as_read), baseline.threshold)
    for scores, block in probes:
        picks, shape = baseline.decide(block), head.shape(block)
        if (broken := ~head.space.feasible(picks, shape) & _is_steady(baseline, block, picks)).any():
            decision = context.output(block, picks[broken.argmax()])
            names = context.spec.output.violations(decision, shape[1] - 1)
            return {"scores": scores[broken.argmax()], "deployed": decision, "broken": names}
    return None


def _is_steady(baseline: Baseline, block: Block, picks: Ints) -> Mask:
    """A row on which rounding decides might not replay in other code."""
    steady = np.ones(len(picks), bool)
    if baseline.compares_sums:
        jitter = 1e-11 * np.random.default_rng(0).normal(size=block.values.shape)
        for factor in (1 + jitter, 1 - jitter):
            steady &= (baseline.decide(replace(block, values=block.values * factor)) == picks).all(1)
    return steady


def judge(context: Context, baseline: Baseline) -> Witness | str | Undecided | None:
    """A witness of a feasible decision that is not optimal, a note of what was proved, or neither.

    None where no such decision was found and the rule is refuted anyway, by an infeasible one.
    """
    deployed = baseline.deployed
    if context.spec.supply is Supply.ORDER and any(label != action for label, action in deployed.actions.items()):
        return Undecided(_AT, "`actions` swaps labels, and an order cannot tell what that costs", "remove `actions`")
    ceiling, known_worst = _what_is_known(context, baseline)
    is_tolerated = ceiling is not None and regret.is_within(ceiling, deployed.max_regret)
    if is_tolerated and baseline.is_always_feasible:
        where = " where its action is not forbidden" * bool(context.spec.bans)
        if ceiling:
            waste = regret.rounded_up(ceiling)
            return f"Proved: `{deployed.kind}` wastes at most {waste} a row, within `max_regret`{where}."
        return f"Proved: `{deployed.kind}` is optimal for this loss{where}."
    if not is_tolerated and (witness := _search(context, baseline, known_worst)):
        return witness
    if infeasible(context, baseline):
        return None
    return Undecided(
        _AT,
        f"a search found no scores on which `{deployed.kind}` fails, and there is no proof that none exist",
        "compare on real scores with `decispec evaluate`, or add `ignore: [not-proved]`",
    )


def _what_is_known(context: Context, baseline: Baseline) -> tuple[Fraction | None, Iterable[Probe]]:
    """A proved bound on the regret wherever the rule's decision is feasible, if there is one, and rows that near it.

    Such rows lie on the rule's own cut-offs, where a search rarely lands.
    """
    spec = baseline.spec
    if not baseline.decides_as_if_calibrated:
        return None, ()
    if baseline.is_optimal_where_feasible:
        return Fraction(), ()
    if (costs := baseline.costs_at_threshold()) is not None:
        forgiven = Fraction(min(regret.ROUNDING + baseline.cutoff_rounding, regret.MOST_FORGIVEN))
        gaps = [taken - left for taken, left in costs if abs(taken - left) > forgiven * taken]
        ceiling = None if spec.scores.prior else sum(map(abs, gaps), Fraction())
        return ceiling, _near_threshold(context, baseline.threshold, np.array([taken > left for taken, left in costs]))
    if (table := baseline.argmax_table()) is not None:
        worst = regret.OverCorners(baseline, np.arange(table.shape[1])).worst(table, Steps(budgets.REGRET_STEPS))
        is_bound = worst.is_complete and (spec.is_single or not worst.regret)  # along a sequence, regrets add up
        return worst.regret if is_bound else None, _near_corner(context, baseline, worst) if worst.regret else ()
    return None, ()


def _near_threshold(context: Context, at: float, is_too_low: Mask) -> Iterator[Probe]:
    for step in (1e-4, 1e-8):
        yield from probes_of(context, [np.where(is_too_low, min(at + step, 1), max(at - step, 0)).round(12)])
    yield from probes_of(context, [np.where(is_too_low, at, at * (1 - 1e-12))])


def _near_corner(context: Context, baseline: Baseline, worst: regret.Worst) -> Iterator[Probe]:
    length = min(int(Fraction(baseline.deployed.max_regret) / worst.regret) + 1, _LONGEST_WITNESS)
    for digits in (4, 6, 9, 13):
        step = 10.0 ** (1 - digits)
        near = rounded((1 - step) * worst.edge + step * worst.inside, digits)
        yield from probes_of(context, [near if context.spec.is_single else np.tile(near, (length, 1))])


def _search(context: Context, baseline: Baseline, known_worst: Iterable[Probe]) -> Witness | None:
    """The worst row of the first probe that has a failure."""
    search = RandomSearch()
    for probe in chain(known_worst, search.probes(context)):
        if witness := _worst_row(context, baseline, probe, search):
            return witness
    return None


def _worst_row(context: Context, baseline: Baseline, probe: Probe, search: RandomSearch) -> Witness | None:
    head = context.head
    picks = baseline.decide(probe.block)
    is_feasible = head.space.feasible(picks, head.shape(probe.block))
    if (allowed := head.allowed(probe.block)) is not None:
        is_feasible &= np.take_along_axis(allowed, picks[..., None], 2).all((1, 2))
    rows = np.flatnonzero(is_feasible & _is_steady(baseline, probe.block, picks))
    if not len(rows):
        return None
    block, picks = probe.block.take(rows), picks[rows]
    answer = search.solve(context, block)
    least = head.loss.reported(answer.total)
    with np.errstate(invalid="ignore"):
        regrets = np.abs(head.expected(head.objective(block), picks) - least)
        is_real = regrets > baseline.deployed.max_regret + _NOISE * np.maximum(np.abs(least), 1e-3)
    is_real &= (answer.status == Status.OPTIMAL) & np.isfinite(regrets)
    if not is_real.any():
        return None
    row = np.where(is_real, regrets, 0).argmax()
    return {
        "scores": probe.scores[rows[row]],
        "deployed": context.output(block, picks[row]),
        "optimal": context.output(block, answer.picks[row]),
        "regret": float(regrets[row]),
        "is_worst_case": False,
        **({"inputs": context.spec.usual_inputs()} if context.spec.inputs else {}),
    }
