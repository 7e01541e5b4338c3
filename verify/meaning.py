"""What a sound spec means, in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from decispec.solver.arrays import Floats
from decispec.spec.sections import Budget
from decispec.verify.context import Context


def meaning(context: Context) -> Iterator[str]:
    spec, head = context.spec, context.head
    scores, noun = spec.scores, spec.output.noun
    steps = [f"Scores are read as {scores.declared.meaning}"]
    if scores.calibration:
        steps.append(f"calibrated ({scores.calibration.kind})")
    if scores.prior:
        steps.append("corrected to the deployed class shares")
    yield ", then ".join(steps) + "."

    aim = f"least expected {spec.loss.kind} loss" if spec.loss and head.has_probabilities else "best score"
    yield f"Each row gets the {noun} of {aim}, found by {_method(context)}."
    if spec.is_single:
        yield f"Ties go to the {spec.ties} declared {noun}."
    elif spec.ties == "last":
        yield "`ties` orders single actions; among equally good structures the same one is always returned."

    if head.has_probabilities:
        yield "Assumed: the probabilities are calibrated on the data that will be decided."
    if spec.needs_joint:
        yield "Assumed: the parts of an output are independent, given the input."
    if scores.prior:
        yield "Assumed: only the class shares change in deployment, not what each class looks like."
    if len(spec.output.labels) == 2 and context.matrix is not None:
        yield _cutoffs(context, context.matrix)


def _method(context: Context) -> str:
    spec = context.spec
    if spec.batch:
        has_budget = any(isinstance(limit, Budget) for limit in spec.batch)
        return "a min-cost flow over the whole batch" + (", and CP-SAT for budgets" if has_budget else "")
    if spec.output.constraints:
        return (
            f"{context.head.space.method}, with an exact search (CP-SAT at the last) for rows that break a constraint"
        )
    return context.head.space.method


class _Line(NamedTuple):
    """An action's risk, against the probability of one of two labels."""

    height: Fraction
    slope: Fraction


def _cutoffs(context: Context, matrix: Floats) -> str:
    spec, prior = context.spec, context.head.transforms.prior
    side = spec.positive_side
    lines = [_Line(Fraction(row[1 - side]), Fraction(row[side]) - Fraction(row[1 - side])) for row in matrix]
    weights = prior.deployed / prior.trained if prior else [1.0, 1.0]

    # Walk the lower envelope of the lines, from a probability of 0 to one of 1.
    in_tie_order = range(len(lines))[:: -1 if spec.ties == "last" else 1]
    action = min(in_tie_order, key=lambda each: lines[each])
    text = repr(spec.actions[action])
    while True:
        height, slope = lines[action]
        flatter = [each for each in in_tie_order if lines[each].slope < slope]
        crossing = {each: (lines[each].height - height) / (slope - lines[each].slope) for each in flatter}
        if not crossing or min(crossing.values()) >= 1:
            break
        action = min(flatter, key=lambda each: (crossing[each], lines[each].slope))
        odds = float(crossing[action]) * weights[1 - side], float(1 - crossing[action]) * weights[side]
        text += f" up to {odds[0] / sum(odds):.6g}, then {spec.actions[action]!r}"
    return f"Cut-offs on P({spec.output.labels[side]}){' before the prior' if prior else ''}: {text}."
