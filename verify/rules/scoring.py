"""Whether the validation metric has the properties that the spec requires."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from decispec.spec.constraints import exact
from decispec.spec.errors import Fault
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, Undecided, rule
from decispec.verify.scoring.declared import definition_of, metric_of, two_class_costs
from decispec.verify.scoring.penalised import Metric
from decispec.verify.symbolic.catalogue import RuleError

_TILTS = [10.0**-n for n in range(1, 16)]


@rule("rule-not-proper", "error", "setup")
def rule_not_proper(context: Context) -> Outcomes:
    """The entropy under `scoring` gives no proper scoring rule.

    It is not concave, or not finite on the whole simplex, so an honest forecast need not score best. Or
    `strictly_proper` is required and the entropy is constant. The witness has forecasts that show it.

    Fix: use a built-in `rule`, or a concave `entropy`; `decispec bounds --entropy` shows its premises.
    """
    found, scoring, at = context.derivation, context.spec.scoring, ("scoring", "entropy")
    if isinstance(found, RuleError):
        hint = "use a built-in rule, or a simpler concave entropy"
        yield Fault(at, str(found), hint, found.witness) if found.witness else Undecided(at, str(found), hint)
    elif found is not None and scoring is not None:
        is_strict = "strictly_proper" in scoring.require
        for premise in found.premises:
            if premise.status == "refuted" and is_strict:
                yield Fault(
                    at,
                    f"the rule is not strictly proper: {premise.reason}",
                    "use a strictly concave entropy",
                    premise.witness,
                )
            elif premise.status == "unknown" and (is_strict or premise.name != "strictly concave"):
                yield Undecided(at, f"it is not known whether the entropy is {premise.name}", "use a simpler entropy")
                return


@rule("penalty-too-small", "error", "setup")
def penalty_too_small(context: Context) -> Outcomes:
    """A wrong forecast can score as well as a right one.

    `superior` is required, and `penalty / scale` is below the infimal penalty, or equal to it with ties `first` or
    `last`. The comparison is exact. The witness has the forecasts `correct` and `incorrect`, each with its
    `probabilities` and its `truth` as a column index; the first scores no better.

    Fix: raise the penalty above the value in the message, or use `penalty: published`.
    """
    spec, scoring, found = context.spec, context.spec.scoring, context.derivation
    if scoring is None or found is None or isinstance(found, RuleError):
        return
    import sympy

    from decispec.verify.symbolic.bounds import bounds_of
    from decispec.verify.symbolic.precise import sign_of_number

    penalty = found.published_penalty if scoring.penalty == "published" else sympy.Rational(exact(scoring.penalty))
    effective, needed = penalty / sympy.Rational(exact(scoring.scale)), found.infimal_penalty
    yield f"The effective penalty (penalty / scale) is {float(effective):.6g}; the infimal one is {_both(needed)}."
    if costs := two_class_costs(spec):
        with contextlib.suppress(RuleError):  # there is no formula where the cut-off lies on a kink
            value = bounds_of(definition_of(scoring), 2, 1, costs).cost_aware_penalty
            yield f"To penalise by this loss, and not by the argmax, the infimal penalty is {_both(value)}."
    if "superior" not in scoring.require:
        return
    margin = sign_of_number(effective - needed)
    if margin is None:
        yield Undecided(("scoring", "penalty"), "the penalty could not be told from the infimal one", "raise it")
        return
    is_level = margin == 0
    is_attained = scoring.ties in ("first", "last") or found.premise("strictly concave").status == "refuted"
    if (is_attained and is_level) or margin < 0:
        hint = f"use a penalty above {float(needed) * scoring.scale:.10g}"
        yield Fault(
            ("scoring", "penalty"),
            f"the effective penalty {float(effective):.10g} is {'exactly' if is_level else 'below'} "
            f"the infimal penalty {_both(needed)}, so a wrong forecast can score as well as a right one",
            f"{hint}, or `penalty: published`" if scoring.scale <= 1 else hint,
            _overlap(metric_of(scoring), len(spec.output.labels)),
        )
    elif all(each.status == "proved" for each in found.premises if is_level or each.name != "strictly concave"):
        yield "Proved: the metric is superior. Every correct forecast scores better than every incorrect one."
    elif is_level:
        yield Undecided(
            ("scoring", "penalty"),
            "at exactly the infimal penalty, superiority needs strict concavity",
            "raise it",
        )


def _both(value: Any) -> str:
    """The exact value and its decimal, where both help."""
    if value.is_Integer:
        return str(value)
    return f"{value} = {float(value):.6g}" if len(str(value)) <= 40 else f"{float(value):.6g}"


def _overlap(metric: Metric, classes: int) -> dict[str, Any]:
    """The two extreme forecasts, tilted off their ties where ties would count the other way."""
    is_last = metric.ties == "last"
    truths = [classes - 1, 0] if is_last else [0, 1]
    for tilt in _TILTS:
        flat, pair = np.full(classes, 1 / classes), np.r_[0.5, 0.5, np.zeros(classes - 2)]
        if metric.ties in ("correct", "incorrect"):
            (pair if metric.ties == "correct" else flat)[:2] += np.array([tilt, -tilt]) / classes
        _, _, scores = metric.parts([flat, pair], truths)
        if scores[0] >= scores[1]:
            break
    named = zip(("correct", "incorrect"), (flat, pair), truths, strict=True)
    return {name: {"probabilities": p.tolist(), "truth": truth} for name, p, truth in named}


@rule("ties-break-propriety", "error", "setup")
def ties_break_propriety(context: Context) -> Outcomes:
    """With this convention for ties, the penalty rewards a dishonest forecast.

    If every tie counts as correct, reporting a tie escapes the penalty. If every tie counts as incorrect, an honest tie
    loses to a slight tilt. The witness has the true distribution `truth`, the `report` that beats it, and both
    expected scores.

    Fix: use `ties: first`, `last` or `split`.
    """
    spec, scoring, found = context.spec, context.spec.scoring, context.derivation
    if scoring is None or found is None or isinstance(found, RuleError) or "strictly_proper" not in scoring.require:
        return
    if scoring.ties not in ("correct", "incorrect") or not scoring.penalty:
        if all(premise.status == "proved" for premise in found.premises):
            yield "Proved: the metric is strictly proper."
        return
    metric, zeros = metric_of(scoring), [0.0] * (len(spec.output.labels) - 2)
    for tilt in _TILTS:
        pair = [0.5 + tilt, 0.5 - tilt, *zeros], [0.5, 0.5, *zeros]
        truth, report = pair if scoring.ties == "correct" else pair[::-1]
        honest, dishonest = (float(metric.parts([p, p], [0, 1])[2] @ truth[:2]) for p in (truth, report))
        if dishonest < honest:
            break
    yield Fault(
        ("scoring", "ties"),
        f"when the truth is {tuple(truth[:2])} on two classes, reporting {tuple(report[:2])} scores {dishonest:.6g} "
        f"and honesty {honest:.6g}, since every tie counts as {scoring.ties}",
        "use `ties: first` or `last`",
        {"truth": truth, "report": report, "honest": honest, "dishonest": dishonest},
    )
