"""A deployed rule on a structure or a hierarchy: a proof where one is known, else scores on which it fails."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines import Baseline
from decispec.solver.outputs.probing import rounded
from decispec.solver.rows import Block
from decispec.spec.supply import Supply
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.deployed import regret
from decispec.verify.probes import Probe, forcing_infeasible, probes_of, random_probes
from decispec.verify.registry import Undecided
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
    for scores, block in forcing_infeasible(context, baseline.threshold) if can_be_forced else random_probes(context):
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
    ceiling = _regret_ceiling(baseline)
    is_tolerated = ceiling <= deployed.max_regret * (1 + _NOISE)
    if is_tolerated and baseline.is_always_feasible:
        if ceiling:
            return f"Proved: `{deployed.kind}` wastes at most {ceiling:.6g} a row, within `max_regret`."
        return f"Proved: `{deployed.kind}` is optimal for this loss."
    if not is_tolerated and (witness := _search(context, baseline)):
        return witness
    if infeasible(context, baseline):
        return None
    return Undecided(
        _AT,
        f"a search found no scores on which `{deployed.kind}` fails, and there is no proof that none exist",
        "compare on real scores with `decispec evaluate`, or add `ignore: [not-proved]`",
    )


def _regret_ceiling(baseline: Baseline) -> float:
    """A proved bound on the regret wherever the rule's decision is feasible; infinite if none is known."""
    if baseline.is_optimal_where_feasible:
        return 0.0
    if (gaps := _gaps_at_threshold(baseline)) is not None and not baseline.spec.scores.prior:
        return float(np.abs(gaps).sum())
    if (table := baseline.argmax_table()) is not None:
        worst = _worst_of_argmax(baseline, table)
        if worst.is_complete and (baseline.spec.is_single or not worst.regret):  # along a sequence, regrets add up
            return worst.regret
    return np.inf


def _gaps_at_threshold(baseline: Baseline) -> Floats | None:
    """What taking each label costs beyond leaving it out, at the rule's threshold, where the regret is greatest."""
    if (costs := baseline.costs_at_threshold()) is None:
        return None
    taken, left_out = costs
    return np.where(np.abs(taken - left_out) <= regret.ROUNDING * taken, 0.0, taken - left_out)


def _worst_of_argmax(baseline: Baseline, table: Floats) -> regret.Worst:
    deadline = time.monotonic() + budgets.REGRET_SECONDS
    return regret.worst_case(regret.Picker.argmax(baseline.head), table, deadline)


def _known_worst(context: Context, baseline: Baseline) -> Iterator[Probe]:
    """The worst cases that can be worked out lie on the rule's own cut-offs, where a search rarely lands."""
    if (gaps := _gaps_at_threshold(baseline)) is not None:
        at = baseline.threshold
        for step in (1e-4, 1e-8):
            p = np.where(gaps > 0, min(at + step, 1), max(at - step, 0))
            yield from probes_of(context, [p.round(12)])
    elif (table := baseline.argmax_table()) is not None and (worst := _worst_of_argmax(baseline, table)).regret:
        edge, inside = regret.worst_points(regret.Picker.argmax(baseline.head), table, worst)
        length = min(int(baseline.deployed.max_regret / worst.regret) + 1, _LONGEST_WITNESS)
        for digits in (4, 6, 9):
            step = 10.0 ** (1 - digits)
            near = rounded((1 - step) * edge + step * inside, digits)
            yield from probes_of(context, [near if context.spec.is_single else np.tile(near, (length, 1))])


def _search(context: Context, baseline: Baseline) -> Witness | None:
    """The worst row of the first probe that has a failure."""
    for probe in chain(_known_worst(context, baseline), random_probes(context)):
        if witness := _worst_row(context, baseline, probe):
            return witness
    return None


def _worst_row(context: Context, baseline: Baseline, probe: Probe) -> Witness | None:
    head = context.head
    picks = baseline.decide(probe.block)
    is_feasible = head.space.feasible(picks, head.shape(probe.block))
    rows = np.flatnonzero(is_feasible & _is_steady(baseline, probe.block, picks))
    if not len(rows):
        return None
    block, picks = probe.block.take(rows), picks[rows]
    answer = context.solve(block)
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
    }
