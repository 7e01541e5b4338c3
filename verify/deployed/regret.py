"""The worst regret of a deployed rule on a choice.

Where the rule picks a label is a polytope, and the regret against one rival action is linear on it.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.baselines.choice import actions_of, follow, threshold_label
from decispec.spec.arithmetic import is_affine
from decispec.spec.fields import in_order
from decispec.spec.model import Spec
from decispec.spec.sections import Deployed, NearestCode, Threshold
from decispec.verify.context import Context
from decispec.verify.polytopes import Region
from decispec.verify.registry import Undecided
from decispec.verify.witnesses import approaches, declared_scores, prior_weights

SECONDS = 8.0
ROUNDING = 1e-11  # of the difference between two costs
_EPSILON = float(np.finfo(float).eps)
_PROBES = (1.0, 10.0, 100.0, 1000.0, 0.1, 10_000.0, 0.0, 1e6)
_AT = ("deployed", "kind")
_COMPARE = "compare on real rows with `decispec evaluate`"


@dataclass(frozen=True)
class Worst:
    regret: float = 0.0
    label: int = -1
    rival: int = -1
    is_complete: bool = True


def region_of(spec: Spec, rule: Deployed, label: int) -> Region:
    """Where the rule picks the label, in the probabilities after the prior."""
    count = len(spec.output.labels)
    unit, others = np.eye(count), np.delete(np.arange(count), label)
    faces, is_strict = unit[label] - unit[others], others < label
    if isinstance(rule, NearestCode):
        codes = np.array(in_order(rule.codes, spec.output.labels))
        faces = (codes[label] - codes[others, None]) * (codes - (codes[label] + codes[others, None]) / 2)
    elif isinstance(rule, Threshold):
        chosen = threshold_label(spec, rule)
        if label == chosen:
            faces, is_strict = (unit[chosen] - rule.at)[None], np.array([False])
        else:
            faces[others == chosen], is_strict[others == chosen] = rule.at - unit[chosen], True
    return Region(faces / prior_weights(spec), is_strict)


def worst_case(spec: Spec, rule: Deployed, matrix: Floats, deadline: float) -> Worst:
    worst, weights = Worst(), prior_weights(spec)
    for label, action in enumerate(actions_of(spec, rule)):
        if time.monotonic() > deadline:
            return replace(worst, is_complete=False)
        if rule.kind == "argmax":
            rivals = np.flatnonzero(_can_exceed(matrix[action] - matrix, weights, label, worst.regret))
            regret, rival = _worst_corner(_firm_regrets(matrix[action], matrix[rivals]), weights, label, worst.regret)
            worst = Worst(regret, label, int(rivals[rival])) if rival >= 0 else worst
            continue
        firm = _firm_regrets(matrix[action], matrix)
        region, ceilings = region_of(spec, rule, label), firm.max(1)
        if ceilings.max() <= worst.regret or region.centre() is None:
            continue
        for rival in np.argsort(-ceilings).tolist():
            if ceilings[rival] <= worst.regret:
                break
            if time.monotonic() > deadline:
                return replace(worst, is_complete=False)
            point = region.maximise(firm[rival])
            if point is not None and firm[rival] @ point > worst.regret:
                worst = Worst(float(firm[rival] @ point), label, rival)
    return worst


def _firm_regrets(ours: Floats, rivals: Floats) -> Floats:
    """Each cell forgives its own rounding, so that one huge cost does not excuse the small ones."""
    regrets = ours - rivals
    slack = ROUNDING * np.abs(regrets) + 4 * _EPSILON * np.maximum(np.abs(ours), np.abs(rivals))
    return np.where(regrets == 0, 0, regrets - slack)


def _is_well_scaled(rule: Deployed, matrix: Floats) -> bool:
    """Whether linear programmes in float64 see every cost. Argmax needs none, and two labels make a segment."""
    steps = np.diff(np.sort(matrix, 0), axis=0)
    steps = steps[steps > 8 * _EPSILON * np.abs(matrix).max(0)]
    return rule.kind == "argmax" or matrix.shape[1] <= 2 or not len(steps) or steps.max() <= 1e9 * steps.min()


def _corners(regrets: Floats, label: int, above: float) -> Mask:
    return (regrets > above) | (np.arange(regrets.shape[-1]) == label)


def _can_exceed(regrets: Floats, weights: Floats, label: int, regret: float) -> Mask:
    """For each rival, whether some corner of the label's argmax region has a greater regret."""
    surplus = regrets - regret
    own = surplus[:, label].copy()
    np.maximum(surplus, 0, out=surplus)
    surplus[:, label] = own
    return np.asarray(surplus @ weights > 0)


def _worst_corner(regrets: Floats, weights: Floats, label: int, to_beat: float) -> tuple[float, int]:
    """The corners of an argmax region are uniform on a set of labels that holds its own.

    So the programmes of all rivals can be solved at once: a corner beats a regret r if it does so with exactly the
    labels whose own regret is above r.
    """
    found, rivals = (to_beat, -1), np.arange(len(regrets))
    while True:
        if not (better := _can_exceed(regrets, weights, label, to_beat)).any():
            return found
        regrets, rivals = regrets[better], rivals[better]
        corners = _corners(regrets, label, to_beat) * weights
        values = (regrets * corners).sum(1) / corners.sum(1)
        if values.max() <= to_beat:
            return found
        to_beat = float(values.max())
        found = to_beat, int(rivals[values.argmax()])


def judge(context: Context, rule: Deployed) -> dict[str, Any] | str | Undecided:
    """A witness, a note of what was proved, or neither."""
    deadline, spec = time.monotonic() + SECONDS, context.spec
    is_zero_one = spec.loss is not None and spec.loss.kind == "zero_one"
    if is_zero_one and rule.kind == "argmax" and not (rule.actions or spec.scores.prior):
        return "Proved: `argmax` is the Bayes rule."
    try:
        if context.matrix is None:
            return _judge_with_inputs(context, rule, deadline)
        worst = worst_case(spec, rule, context.matrix, deadline)
        if _exceeds(worst, rule):
            return _witness(context, rule, worst, dict.fromkeys(spec.inputs, 1.0))
    except TimeoutError:
        return Undecided(_AT, "a linear programme could not be solved in time", _COMPARE)
    if not worst.is_complete:
        return Undecided(_AT, "time ran out before every pair of actions was compared", _COMPARE)
    if not _is_well_scaled(rule, context.matrix):
        return Undecided(_AT, "no failure was found, but the costs span too many powers of ten for a proof", _COMPARE)
    if worst.regret:
        return f"Proved: `{rule.kind}` wastes at most {worst.regret:.6g} a row, within `max_regret`."
    return f"Proved: `{rule.kind}` is the Bayes rule."


def _exceeds(worst: Worst, rule: Deployed) -> bool:
    return worst.regret > rule.max_regret * (1 + 1e-9)


def _probes(names: tuple[str, ...]) -> Iterator[dict[str, float]]:
    same = ((value,) * len(names) for value in _PROBES)
    for values in (*same, *islice(product(_PROBES[:4], repeat=len(names)), 256)):
        yield dict(zip(names, values, strict=True))


def _judge_with_inputs(context: Context, rule: Deployed, deadline: float) -> dict[str, Any] | str | Undecided:
    spec = context.spec
    for inputs in _probes(spec.inputs):
        matrix = context.matrix_at(inputs)
        if np.isfinite(matrix).all() and _exceeds(worst := worst_case(spec, rule, matrix, deadline), rule):
            return _witness(context, rule, worst, inputs)
    if all(map(is_affine, context.program.bayes.formulas.values())):
        # Regret is convex in the costs: none for each input's own matrix means no more than at inputs of 0.
        zeros = dict.fromkeys(spec.inputs, 0.0)
        base = context.matrix_at(zeros)
        slopes = [context.matrix_at(zeros | {name: 1.0}) - base for name in zeros]
        has_none = all(worst_case(spec, rule, slope, deadline) == Worst() for slope in slopes)
        if has_none and all(_is_well_scaled(rule, part) for part in (base, *slopes)) and time.monotonic() < deadline:
            within = "stays within `max_regret`" if rule.max_regret else "is the Bayes rule"
            return f"Proved: `{rule.kind}` {within} for all inputs that are not negative."
    message = f"no inputs were found on which `{rule.kind}` fails, and that proves nothing of the others"
    return Undecided(_AT, message, _COMPARE)


def worst_points(spec: Spec, rule: Deployed, matrix: Floats, worst: Worst) -> tuple[Floats, Floats]:
    """The model's probabilities at the worst case, which may be a tie, and some at which the rule picks the same."""
    weights = prior_weights(spec)
    regrets = matrix[actions_of(spec, rule)[worst.label]] - matrix[worst.rival]
    if rule.kind == "argmax":
        corner = _corners(regrets, worst.label, worst.regret)
        return corner / corner.sum(), 1.0 * (np.arange(len(weights)) == worst.label)
    region = region_of(spec, rule, worst.label)
    edge, inside = region.maximise(regrets), region.centre()
    assert edge is not None and inside is not None
    edge, inside = edge / weights, inside / weights
    return edge / edge.sum(), inside / inside.sum()


def _witness(context: Context, rule: Deployed, worst: Worst, inputs: dict[str, float]) -> dict[str, Any] | Undecided:
    """The shortest scores that replay through the rule, ties included, and come near the supremum."""
    spec, program = context.spec, context.program
    matrix, weights = context.matrix_at(inputs), prior_weights(spec)
    edge, inside = worst_points(spec, rule, matrix, worst)
    regrets = matrix[actions_of(spec, rule)[worst.label]] - matrix[worst.rival]
    supremum = float(regrets @ (edge * weights) / (edge @ weights))
    faces = region_of(spec, rule, worst.label).faces * weights
    faces = faces[faces.any(1)]  # two labels with one code tie everywhere
    are_exact = spec.scores.kind == "probabilities" and not spec.scores.calibration and rule.kind != "nearest_code"
    best: dict[str, Any] = {"regret": rule.max_regret}
    on_a_tie = None  # a last resort, since rounding may decide a tie either way
    for p in approaches(edge, inside):
        scores = declared_scores(spec, p)
        (block,) = context.blocks([scores], inputs)
        if program.screen.flaws(block):
            continue
        picks, answer = follow(program, rule, block), context.solve(block)
        regret = float(program.objective(block).total(picks)[0] - answer.total[0])
        if regret <= best["regret"]:
            continue
        deployed, optimal = spec.actions[picks[0, 0]], spec.actions[answer.picks[0, 0]]
        found: dict[str, Any] = {
            "scores": scores,
            "deployed": deployed,
            "optimal": optimal,
            "regret": regret,
            "is_worst_case": False,
        }
        found |= {"inputs": inputs} if inputs else {}
        if not (are_exact or (faces @ p > 1e-15).all()):
            on_a_tie = on_a_tie or found
        elif supremum - regret <= min(9e-4, supremum / 100):
            found["regret"] = float(f"{max(supremum, regret):.13g}")
            return found | {"is_worst_case": worst.is_complete}
        else:
            best = found
    # A calibration may never give the probabilities on which the rule fails, or fails worst.
    message = f"`{rule.kind}` fails on some probabilities, and no scores were found that give them"
    return best if "scores" in best else on_a_tie or Undecided(_AT, message, _COMPARE)
