"""A deployed rule on a structure or a hierarchy: a proof where one is known, else scores on which it fails."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.choice import follow
from decispec.solver.outputs.sequence import SequenceSpace
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.blocks import Block
from decispec.spec.definitions import violations
from decispec.spec.fields import for_each
from decispec.spec.fit import Supply
from decispec.spec.losses import Hamming, Matrix
from decispec.spec.outputs import Matching
from decispec.spec.sections import Deployed, PlainRule, Threshold
from decispec.verify.context import Context
from decispec.verify.deployed import regret
from decispec.verify.probes import Probe, forcing_infeasible, probes_of, random_probes
from decispec.verify.registry import Undecided
from decispec.verify.witnesses import rounded

_AT = ("deployed", "kind")
_NOISE = 1e-9
_MOST_LEAVES = 300  # for a table of every node against every leaf


def infeasible(context: Context, rule: Deployed) -> dict[str, Any] | None:
    """A witness of a decision that breaks something, if one is found."""
    program = context.program
    if _is_always_feasible(context, rule):
        return None
    for scores, block in random_probes(context) if program.nodes else forcing_infeasible(context):
        picks, shape = follow(program, rule, block), program.shape(block)
        if (broken := ~program.space.feasible(picks, shape) & _is_steady(context, rule, block, picks)).any():
            decision = context.output(block, picks[broken.argmax()])
            names = violations(context.spec, decision, shape[1] - 1)
            return {"scores": scores[broken.argmax()], "deployed": decision, "broken": names}
    return None


def _is_steady(context: Context, rule: Deployed, block: Block, picks: Ints) -> Mask:
    """Heuristics compare sums of probabilities. A row on which rounding decides might not replay in other code."""
    steady = np.ones(len(picks), bool)
    if context.program.nodes is not None:
        jitter = 1e-11 * np.random.default_rng(0).normal(size=block.values.shape)
        for factor in (1 + jitter, 1 - jitter):
            steady &= (follow(context.program, rule, replace(block, values=block.values * factor)) == picks).all(1)
    return steady


def _is_always_feasible(context: Context, rule: Deployed) -> bool:
    spec, space, output = context.spec, context.program.space, context.spec.output
    if spec.form == "leaf":
        return rule.kind in ("argmax", "top_down", "hie", "crm")
    if spec.form == "subset":  # every set can come out, so only limits that no set breaks are safe
        ceilings = (each for limit in space.limits for each in limit.ceilings())
        return all(sum(max(weight, 0) for weight in terms.values()) <= bound for terms, bound in ceilings)
    if isinstance(space, SequenceSpace):
        return space.any_order and not space.limits
    if isinstance(output, Matching):  # a single left item has no other to clash with
        return len(output.rows or ()) == 1 and output.cover in ("rows", "none") and not space.limits
    return spec.form != "tree" and not space.limits


def judge(context: Context, rule: Deployed) -> dict[str, Any] | str | Undecided | None:
    """A witness of a feasible decision that is not optimal, a note of what was proved, or neither.

    None where no such decision was found and the rule is refuted anyway, by an infeasible one.
    """
    if context.program.supply is Supply.ORDER and any(label != action for label, action in rule.actions.items()):
        return Undecided(_AT, "`actions` swaps labels, and an order cannot tell what that costs", "remove `actions`")
    ceiling = _regret_ceiling(context, rule)
    is_tolerated = ceiling <= rule.max_regret * (1 + _NOISE)
    if is_tolerated and _is_always_feasible(context, rule):
        if ceiling:
            return f"Proved: `{rule.kind}` wastes at most {ceiling:.6g} a row, within `max_regret`."
        return f"Proved: `{rule.kind}` is optimal for this loss."
    if not is_tolerated and (witness := _search(context, rule)):
        return witness
    if infeasible(context, rule):
        return None
    return Undecided(
        _AT,
        f"a search found no scores on which `{rule.kind}` fails, and there is no proof that none exist",
        "compare on real scores with `decispec evaluate`, or add `ignore: [not-proved]`",
    )


def _regret_ceiling(context: Context, rule: Deployed) -> float:
    """A proved bound on the regret wherever the rule's decision is feasible; infinite if none is known.

    The bounds hold with no constraints, and constraints only take rivals away.
    """
    spec, loss = context.spec, context.spec.loss
    if _is_bayes_rule(context, rule):
        return 0.0
    if spec.form == "subset" and isinstance(loss, Hamming) and not spec.scores.prior:
        return float(np.abs(_gaps_at_threshold(context, loss, rule)).sum())
    if (table := _argmax_table(context, rule)) is not None:
        worst = _worst_of_argmax(context, table)
        if worst.is_complete and (spec.is_single or not worst.regret):  # along a sequence, regrets add up
            return worst.regret
    return np.inf


def _is_bayes_rule(context: Context, rule: Deployed) -> bool:
    spec, program, loss = context.spec, context.program, context.spec.loss
    if loss is None or program.supply is Supply.ORDER:
        return spec.form != "node_set"
    if spec.scores.prior:
        return False
    if program.nodes is not None:
        if loss.kind in ("tree_distance", "hamming"):
            is_majority = isinstance(rule, Threshold) and rule.at == 0.5
            return rule.kind == "crm" if spec.form == "leaf" else is_majority
        return rule.kind == "argmax" and loss.kind == "zero_one"
    if program.supply is Supply.CHAIN and not _positions_are_independent(context):
        return False
    if isinstance(loss, Hamming):
        return spec.form != "subset" and not getattr(spec.output, "unmatched", 0)
    return loss.kind == "zero_one" and program.supply is not Supply.DRAWS and getattr(rule, "at", 0.5) == 0.5


def _positions_are_independent(context: Context) -> bool:
    """Whether a CRF's transitions, start and end favour nothing."""
    return all(costs.min() == costs.max() for costs in vars(context.program.parts.chain).values())


def _gaps_at_threshold(context: Context, loss: Hamming, rule: Deployed) -> Floats:
    """What taking each label costs beyond leaving it out, at the rule's threshold, where the regret is greatest."""
    at, labels = getattr(rule, "at", 0.5), context.spec.output.labels
    added, missed = (np.array(for_each(cost, labels)) for cost in (loss.false_positive, loss.false_negative))
    gaps = (1 - at) * added - at * missed
    return np.where(np.abs(gaps) <= regret.ROUNDING * (1 - at) * added, 0.0, gaps)


def _argmax_table(context: Context, rule: Deployed) -> Floats | None:
    """Where the rule is an argmax over one distribution, as on a choice: the cost of each action under each label."""
    spec, program, count = context.spec, context.program, len(context.spec.output.labels)
    if spec.form == "sequence" and isinstance(spec.loss, Matrix):
        is_plain = program.supply is not Supply.CHAIN or _positions_are_independent(context)
        return np.array(spec.cells, float) if is_plain else None
    if spec.form in ("leaf", "node") and rule.kind == "argmax" and program.has_loss and count <= _MOST_LEAVES:
        return program.bayes.risks(Belief(Supply.DISTRIBUTION, np.eye(count)), {}).T
    return None


def _worst_of_argmax(context: Context, table: Floats) -> regret.Worst:
    return regret.worst_case(context.spec, PlainRule(kind="argmax"), table, time.monotonic() + regret.SECONDS)


def _known_worst(context: Context, rule: Deployed) -> Iterator[Probe]:
    """The worst cases that can be worked out lie on the rule's own cut-offs, where a search rarely lands."""
    spec, loss = context.spec, context.spec.loss
    if spec.form == "subset" and isinstance(loss, Hamming):
        at, gaps = getattr(rule, "at", 0.5), _gaps_at_threshold(context, loss, rule)
        for step in (1e-4, 1e-8):
            p = np.where(gaps > 0, min(at + step, 1), max(at - step, 0))
            yield from probes_of(context, [p.round(12)])
    elif (table := _argmax_table(context, rule)) is not None and (worst := _worst_of_argmax(context, table)).regret:
        edge, inside = regret.worst_points(spec, PlainRule(kind="argmax"), table, worst)
        length = min(int(rule.max_regret / worst.regret) + 1, 1000)
        for digits in (4, 6, 9):
            step = 10.0 ** (1 - digits)
            p = rounded((1 - step) * edge + step * inside, digits)
            yield from probes_of(context, [p if spec.is_single else np.tile(p, (length, 1))])


def _search(context: Context, rule: Deployed) -> dict[str, Any] | None:
    """The worst row of the first probe that has a failure."""
    for probe in chain(_known_worst(context, rule), random_probes(context)):
        if witness := _worst_row(context, rule, probe):
            return witness
    return None


def _worst_row(context: Context, rule: Deployed, probe: Probe) -> dict[str, Any] | None:
    program = context.program
    picks = follow(program, rule, probe.block)
    is_feasible = program.space.feasible(picks, program.shape(probe.block))
    rows = np.flatnonzero(is_feasible & _is_steady(context, rule, probe.block, picks))
    if not len(rows):
        return None
    block, picks = probe.block.take(rows), picks[rows]
    answer = context.solve(block)
    least = program.loss(answer.total)
    with np.errstate(invalid="ignore"):
        regrets = np.abs(program.expected(program.objective(block), picks) - least)
        is_real = regrets > rule.max_regret + _NOISE * np.maximum(np.abs(least), 1e-3)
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
