"""The worst regret of a deployed rule on a choice.

Where the rule picks a label is a polytope, and the regret against one rival action is linear on it.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.shortcuts import actions_of, follow, threshold_label
from decispec.spec.arithmetic import is_affine
from decispec.spec.fields import in_order
from decispec.spec.model import Spec
from decispec.spec.sections import Deployed, NearestCode, Threshold
from decispec.verify.context import Context
from decispec.verify.polytopes import Region
from decispec.verify.registry import Undecided
from decispec.verify.witnesses import approaches, declared_scores, prior_weights

SECONDS = 8.0
ROUNDING = 1e-11  # of the largest difference between two costs of a label
_PROBES = (1.0, 10.0, 100.0, 1000.0, 0.1, 10_000.0, 0.0, 1e6)
_AT = ("deployed", "kind")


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
    worst, actions, weights = Worst(), actions_of(spec, rule), prior_weights(spec)
    noise = ROUNDING * (matrix.max(0) - matrix.min(0)).max()
    for label, action in enumerate(actions):
        if time.monotonic() > deadline:
            return Worst(worst.regret, worst.label, worst.rival, False)
        regrets = matrix[action] - matrix
        if rule.kind == "argmax":
            regret, rival = _worst_corner(regrets, weights, label, worst.regret + noise)
            worst = Worst(regret, label, rival) if rival >= 0 else worst
            continue
        region, ceilings = region_of(spec, rule, label), regrets.max(1)
        if ceilings.max() <= worst.regret + noise or region.centre() is None:
            continue
        for rival in np.argsort(-ceilings).tolist():
            if ceilings[rival] <= worst.regret + noise:
                break
            if time.monotonic() > deadline:
                return Worst(worst.regret, worst.label, worst.rival, False)
            point = region.maximise(regrets[rival])
            if point is not None and regrets[rival] @ point > worst.regret + noise:
                worst = Worst(float(regrets[rival] @ point), label, rival)
    return worst


def _worst_corner(regrets: Floats, weights: Floats, label: int, to_beat: float) -> tuple[float, int]:
    """The corners of an argmax region are uniform on a set of labels that holds its own.

    So the programmes of all rivals can be solved at once: a corner beats a regret r if it does so with exactly the
    labels whose own regret is above r.
    """
    found, rivals = (to_beat, -1), np.arange(len(regrets))
    while True:
        surplus = np.maximum(regrets - to_beat, 0)
        surplus[:, label] = regrets[:, label] - to_beat
        if not (better := surplus @ weights > 0).any():
            return found
        regrets, rivals = regrets[better], rivals[better]
        corners = ((regrets > to_beat) | (np.arange(len(weights)) == label)) * weights
        values = (regrets * corners).sum(1) / corners.sum(1)
        if values.max() <= to_beat:
            return found
        to_beat = float(values.max())
        found = to_beat, int(rivals[values.argmax()])


def judge(context: Context, rule: Deployed) -> dict[str, Any] | str | Undecided:
    """A witness, a note of what was proved, or neither."""
    deadline, spec = time.monotonic() + SECONDS, context.spec
    try:
        if (
            spec.loss is not None
            and spec.loss.kind == "zero_one"
            and rule.kind == "argmax"
            and not (rule.actions or spec.scores.prior)
        ):
            return "Proved: `argmax` is the Bayes rule."
        if context.matrix is None:
            return _judge_with_inputs(context, rule, deadline)
        worst = worst_case(spec, rule, context.matrix, deadline)
        if _exceeds(worst, rule):
            return _witness(context, rule, worst, dict.fromkeys(spec.inputs, 1.0))
    except TimeoutError:
        worst = Worst(is_complete=False)
    if not worst.is_complete:
        return Undecided(
            _AT, "time ran out before every pair of actions was compared", "compare with `decispec evaluate`"
        )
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
        slopes = (worst_case(spec, rule, context.matrix_at(zeros | {name: 1.0}) - base, deadline) for name in zeros)
        if all(slope == Worst() for slope in slopes) and time.monotonic() < deadline:
            within = "stays within `max_regret`" if rule.max_regret else "is the Bayes rule"
            return f"Proved: `{rule.kind}` {within} for all inputs that are not negative."
    return Undecided(
        _AT,
        f"no inputs were found on which `{rule.kind}` fails, and that proves nothing of the others",
        "compare on real rows with `decispec evaluate`",
    )


def _witness(context: Context, rule: Deployed, worst: Worst, inputs: dict[str, float]) -> dict[str, Any] | Undecided:
    """The shortest scores that replay through the rule, ties included, and come near the supremum."""
    spec, program, matrix = context.spec, context.program, context.matrix_at(inputs)
    action, region, weights = (
        actions_of(spec, rule)[worst.label],
        region_of(spec, rule, worst.label),
        prior_weights(spec),
    )
    edge, inside = region.maximise(matrix[action] - matrix[worst.rival]), region.centre()
    assert edge is not None and inside is not None
    best: tuple[float, dict[str, Any]] | None = None
    for p in approaches(*(q / weights / (q / weights).sum() for q in (edge, inside))):
        scores = declared_scores(spec, p)
        (block,) = context.blocks([scores], inputs)
        if program.screen.flaws(block):
            continue
        picks, answer = follow(program, rule, block), context.solve(block)
        regret = float(program.objective(block).total(picks)[0] - answer.total[0])
        is_clear = (region.faces @ (p * weights) > 1e-15).all() or spec.scores.kind == "probabilities"
        if regret > max(rule.max_regret, best[0] if best else 0) and (is_clear or best is None):
            decisions = {"deployed": spec.actions[picks[0, 0]], "optimal": spec.actions[answer.picks[0, 0]]}
            best = (
                regret,
                {
                    "scores": scores,
                    **decisions,
                    "regret": worst.regret,
                    **({"inputs": inputs} if inputs else {}),
                },
            )
            if worst.regret - regret <= min(9e-4, worst.regret / 100):
                return best[1]
    if best is None:  # a calibration may never give the probabilities on which the rule fails
        return Undecided(
            _AT,
            f"`{rule.kind}` fails on some probabilities, and no scores were found that give them",
            "compare with `decispec evaluate`",
        )
    return best[1] | {"regret": best[0]}
