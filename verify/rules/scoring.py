"""Whether the validation metric has the properties that the spec requires."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.spec.constraints import exact
from decispec.spec.errors import Fault
from decispec.spec.sections import Scoring
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, Undecided, rule
from decispec.verify.scoring.declared import costs_in, definition_of, metric_of
from decispec.verify.scoring.penalised import Metric
from decispec.verify.symbolic.catalogue import RuleError

if TYPE_CHECKING:  # sympy is slow to load
    from decispec.verify.symbolic.bounds import Bounds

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
    `probabilities` and its `truth` as a column index; the first scores no better. Under `penalise: loss` the infimal
    penalty is the cost-aware one, which may be infinite.

    Fix: raise the penalty above the value in the message, or use `penalty: published`.
    """
    spec, scoring, found = context.spec, context.spec.scoring, context.derivation
    if scoring is None or found is None or isinstance(found, RuleError):
        return
    if scoring.penalise == "loss":
        yield from _under_costs(scoring, metric_of(spec, scoring))
        return
    import sympy

    from decispec.verify.scoring.under_costs import bounds_under
    from decispec.verify.symbolic.precise import sign_of_number

    penalty = found.published_penalty if scoring.penalty == "published" else sympy.Rational(exact(scoring.penalty))
    effective, needed = penalty / sympy.Rational(exact(scoring.scale)), found.infimal_penalty
    yield f"The effective penalty (penalty / scale) is {float(effective):.6g}; the infimal one is {_both(needed)}."
    if costs := costs_in(spec):
        with contextlib.suppress(RuleError):  # there is no formula past the limit on classes, or at a kink
            value = bounds_under(definition_of(scoring), costs).cost_aware_penalty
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
            _overlap(metric_of(spec, scoring), len(spec.output.labels)),
        )
    elif all(each.status == "proved" for each in found.premises if is_level or each.name != "strictly concave"):
        yield "Proved: the metric is superior. Every correct forecast scores better than every incorrect one."
    elif is_level:
        yield Undecided(
            ("scoring", "penalty"),
            "at exactly the infimal penalty, superiority needs strict concavity",
            "raise it",
        )


def _under_costs(scoring: Scoring, metric: Metric) -> Outcomes:
    import sympy

    from decispec.verify.scoring.under_costs import bounds_under
    from decispec.verify.symbolic.precise import sign_of_number

    assert metric.costs is not None
    at, is_required = ("scoring", "penalty"), "superior" in scoring.require
    try:
        found = bounds_under(metric.definition, metric.costs)
    except RuleError as error:
        if is_required or scoring.penalty == "published":
            yield Undecided(at, str(error), "use `penalise: argmax`")
        return
    needed = found.cost_aware_penalty
    low, high = (needed, needed) if found.enclosure is None else map(sympy.Float, found.enclosure)
    if high.is_infinite and (is_required or scoring.penalty == "published"):
        hint = "use `rule: brier`, whose scores are bounded"
        if low.is_infinite:
            message = "no finite penalty is enough under this loss: a correct forecast can give the true class nothing"
            yield Fault(at, message, hint, _overlap_under_costs(metric, found)[0])
        else:
            yield Undecided(at, "no penalty was shown to be enough under this loss", hint)
        return
    penalty = found.published_penalty if scoring.penalty == "published" else sympy.Rational(exact(scoring.penalty))
    effective = penalty / sympy.Rational(exact(scoring.scale))
    stated = f"The effective penalty (penalty / scale) is {float(effective):.6g}"
    yield f"{stated}; under this loss the infimal one is {_both(needed)}."
    if not is_required:
        return
    if found.enclosure is None:
        margin = sign_of_number(effective - needed)
    else:
        margin = 1 if effective > high else -1 if effective < low else None
    if margin == 1:
        if not found.conditional:
            shown = "Shown numerically" if found.enclosure else "Proved"
            yield f"{shown}: the metric is superior. Every correct forecast scores better than every incorrect one."
        return
    witness, is_attained = _overlap_under_costs(metric, found)
    hint = f"use a penalty above {float(high) * scoring.scale:.10g}"
    if margin == -1 or (margin == 0 and is_attained):
        yield Fault(
            at,
            f"the effective penalty {float(effective):.10g} is {'below' if margin else 'exactly'} the infimal penalty "
            f"under this loss, {_both(needed)}, so a wrong forecast can score as well as a right one",
            hint,
            witness,
        )
    else:
        yield Undecided(at, "the penalty is too near the infimal one to tell", hint)


def _overlap_under_costs(metric: Metric, found: Bounds) -> tuple[dict[str, Any], bool]:
    """The two extreme forecasts, tilted towards their actions where those would lose a tie; and if neither would."""
    from decispec.verify.symbolic.bounds import CORRECT_AT_COSTS, INCORRECT_AT_COSTS

    witness, is_attained, tilts = {}, True, np.array([0, *_TILTS[8::-1]])[:, None]
    for name, key in (("correct", CORRECT_AT_COSTS), ("incorrect", INCORRECT_AT_COSTS)):
        forecast = found.forecasts[key]
        p = np.array([float(Fraction(share)) for share in forecast["probabilities"]])
        tilted = (1 - tilts) * p + tilts * np.eye(len(p))[forecast["action"]]
        wrong = replace(metric, penalty=0.0).parts(tilted, [forecast["action"]] * len(tilted)).wrong
        least = int(wrong.argmin())
        witness[name] = {"probabilities": tilted[least].tolist(), "truth": forecast["truth"]}
        is_attained = is_attained and least == 0
    return witness, is_attained


def _both(value: Any) -> str:
    """The exact value and its decimal, where both help."""
    if value.is_infinite:
        return "infinite"
    if value.is_Float:
        return f"at most {float(value):.10g} (numeric)"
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
        scores = metric.parts([flat, pair], truths).scores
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
    metric, zeros = metric_of(spec, scoring), [0.0] * (len(spec.output.labels) - 2)
    for tilt in _TILTS:
        pair = [0.5 + tilt, 0.5 - tilt, *zeros], [0.5, 0.5, *zeros]
        truth, report = pair if scoring.ties == "correct" else pair[::-1]
        honest, dishonest = (float(metric.parts([p, p], [0, 1]).scores @ truth[:2]) for p in (truth, report))
        if dishonest < honest:
            break
    yield Fault(
        ("scoring", "ties"),
        f"when the truth is {tuple(truth[:2])} on two classes, reporting {tuple(report[:2])} scores {dishonest:.6g} "
        f"and honesty {honest:.6g}, since every tie counts as {scoring.ties}",
        "use `ties: first` or `last`",
        {"truth": truth, "report": report, "honest": honest, "dishonest": dishonest},
    )
