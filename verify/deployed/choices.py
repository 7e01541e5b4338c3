"""A deployed rule on a choice: the proof that it is optimal, or the scores on which it wastes the most."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.baselines.choice import RegionRule
from decispec.solver.head import Head
from decispec.spec.errors import listing
from decispec.spec.sections.inputs import Input
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.deployed.regret import Regrets, Worst, is_within, rounded_up
from decispec.verify.ranges import Ranges, corners, read_by, tried_inputs, unranged
from decispec.verify.registry import Undecided
from decispec.verify.situations import RowInputs, bans_at
from decispec.verify.steps import Steps
from decispec.verify.witnesses import Scores, Witness, approaches, declared_scores

_AT = ("deployed", "kind")
_MOST_SETTINGS = 8
_COMPARE = "compare on real rows with `decispec evaluate`"
_UNFINISHED = Undecided(_AT, "the work allowed ran out before every pair of actions was compared", _COMPARE)


def judge(context: Context, baseline: RegionRule, regrets: Regrets) -> Witness | str | Undecided:
    """A witness, a note of what was proved, or neither."""
    if baseline.decides_as_if_calibrated and baseline.is_optimal_where_feasible:
        return f"Proved: {_claim(baseline, Fraction())}."
    if context.matrix is None or context.spec.bans:
        return _judge_with_inputs(context, baseline, regrets)
    worst = regrets.worst(context.matrix, Steps(budgets.REGRET_STEPS))
    if not is_within(worst.regret, baseline.deployed.max_regret):
        return _witness(context, baseline, worst, context.spec.usual_inputs())
    return f"Proved: {_claim(baseline, worst.regret)}." if worst.is_complete else _UNFINISHED


def _claim(baseline: RegionRule, regret: Fraction) -> str:
    where = " where its action is not forbidden" * bool(baseline.spec.bans)
    if regret:
        return f"`{baseline.deployed.kind}` wastes at most {rounded_up(regret)} a row, within `max_regret`{where}"
    return f"`{baseline.deployed.kind}` is the Bayes rule{where}"


def _judge_with_inputs(context: Context, baseline: RegionRule, regrets: Regrets) -> Witness | str | Undecided:
    spec, tolerated = context.spec, baseline.deployed.max_regret
    ranges = read_by(spec.input_ranges, spec.cells)
    assumed = unranged(ranges)
    ranges |= dict.fromkeys(assumed, Input(min=0))
    ceiling = _ceiling(context, regrets, ranges)
    if ceiling is not None and is_within(ceiling, tolerated):
        assumption = f" Assumed: {listing(assumed)}, with no range, cannot be negative." if assumed else ""
        return f"Proved: {_claim(baseline, ceiling)}, for all inputs in range.{assumption}"
    work = Steps(budgets.REGRET_STEPS)
    message = f"no inputs were found on which `{baseline.deployed.kind}` fails, and that proves nothing of the others"
    verdict: Witness | Undecided = Undecided(_AT, message, _COMPARE)
    for inputs in _inputs_to_try(context, ranges):
        matrix = _with_no_forbidden_rival(context, inputs)
        if np.isfinite(matrix).all() and not is_within((worst := regrets.worst(matrix, work)).regret, tolerated):
            verdict = _witness(context, baseline, replace(worst, is_complete=False) if spec.bans else worst, inputs)
            work.count(budgets.REPLAY_STEPS)
        if work.is_spent or not isinstance(verdict, Undecided):
            break
    return verdict


def _inputs_to_try(context: Context, ranges: Ranges) -> Iterator[RowInputs]:
    """Those that the costs read are varied, in each way in which actions can be forbidden."""
    settings = [context.spec.usual_inputs()]
    if context.spec.bans:
        settings = [inputs for _, inputs in islice(context.situations.examples(), _MOST_SETTINGS)]
        yield from settings
    for tried in tried_inputs(ranges):
        yield from (setting | tried for setting in settings)


def _with_no_forbidden_rival(context: Context, inputs: RowInputs) -> Floats:
    """The table, in which a forbidden action is never better than another."""
    matrix = context.matrix_at(inputs)
    if banned := [action for ban in bans_at(context.spec, inputs) for action in ban.actions]:
        matrix = matrix.copy()
        matrix[banned] = matrix.max(0)
    return matrix


def _ceiling(context: Context, regrets: Regrets, ranges: Ranges) -> Fraction | None:
    """Regret is convex in the costs. So if none grows towards an open end, it is greatest at a closed corner."""
    if (found := corners(ranges, context.spec.cells)) is None:
        return None
    ceiling, work = Fraction(), Steps(budgets.REGRET_STEPS)
    for (matrix,), is_open in found:
        worst = regrets.worst(matrix, work)
        if not worst.is_complete or (is_open and worst.regret):
            return None
        ceiling = max(ceiling, worst.regret)
    return ceiling


def _replayed(context: Context, baseline: RegionRule, scores: Scores, inputs: RowInputs) -> Witness | None:
    """What the rule and the decoder make of these scores."""
    head, actions = context.head, context.spec.actions
    (block,) = context.blocks([scores], inputs)
    if head.screen.bad_rows(block):
        return None
    picked, best = baseline.decide(block)[0, 0], context.solve(block).picks[0, 0]
    if (allowed := head.allowed(block)) is not None and not allowed[0, 0, picked]:
        return None
    matrix = context.matrix_at(inputs) if context.matrix is None else context.matrix
    return {
        "scores": scores,
        "deployed": actions[picked],
        "optimal": actions[best],
        "regret": float((matrix[picked] - matrix[best]) @ head.probabilities(block)[0]),
        "is_worst_case": False,
        **({"inputs": inputs} if inputs else {}),
    }


def _witness(context: Context, baseline: RegionRule, worst: Worst, inputs: RowInputs) -> Witness | Undecided:
    """The shortest scores that replay through the rule, ties included, and come near the supremum."""
    matrix, scores = context.matrix_at(inputs), baseline.as_read.scores
    supremum = float((matrix[baseline.action_of_region[worst.region]] - matrix[worst.rival]) @ worst.believed)
    is_clear = baseline.clear_of_ties(worst.region)
    ties_replay = scores.kind == "probabilities" and not scores.calibration and not baseline.compares_sums
    side = context.spec.positive_side
    reader = Head(baseline.as_read.replace(batch=()), "plain")
    best: Witness | None = None
    on_a_tie: Witness | None = None  # a last resort, since rounding may decide a tie either way
    for p in approaches(worst.edge, worst.inside):
        found = _replayed(context, baseline, declared_scores(reader, p), inputs)
        if found is None or found["regret"] <= (best["regret"] if best else baseline.deployed.max_regret):
            continue
        is_as_given = p.sum() == 1 and (scores.positive is None or 1 - p[side] == p[1 - side])
        if not ((ties_replay and is_as_given) or is_clear(p)):
            on_a_tie = on_a_tie or found
        elif supremum - found["regret"] <= max(min(9e-4, supremum / 100), supremum / 1e12):
            regret = float(f"{max(supremum, found['regret']):.13g}")
            return found | {"regret": regret, "is_worst_case": worst.is_complete}
        else:
            best = found
    # A calibration may never give the probabilities on which the rule fails, or fails worst.
    message = f"`{baseline.deployed.kind}` fails on some probabilities, and no scores were found that show it"
    return best or on_a_tie or Undecided(_AT, message, _COMPARE)
