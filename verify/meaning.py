"""What a sound spec means, in plain words."""

from __future__ import annotations

from collections.abc import Iterator

from decispec.spec.sections import Capacity
from decispec.verify.context import Context
from decispec.verify.cutoffs import cutoffs


def meaning(context: Context) -> Iterator[str]:
    spec, head = context.spec, context.head
    scores, noun = spec.scores, spec.output.noun
    steps = [f"Scores are read as {scores.declared.meaning}"]
    if spec.classes != spec.columns:
        steps = [f"{steps[0]}, among the children of each node", "multiplied down to the leaves"]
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
    if spec.policy:
        on_average = " Its limits hold on average." if spec.batch else ""
        yield f"Assumed: the rows to come are like those that the policy was fitted on.{on_average}"
    if spec.policy and spec.guarantee:
        yield from spec.guarantee.promises()
    yield from cutoffs(context)


def _method(context: Context) -> str:
    spec = context.spec
    if spec.policy:
        return f"{context.head.loss.method}, with the policy's prices added"
    if spec.batch:
        whole = "each group" if all(limit.per for limit in spec.batch) else "the whole batch"
        is_flow = all(isinstance(limit, Capacity) and set(limit.per) == set(spec.batch[0].per) for limit in spec.batch)
        return f"a min-cost flow over {whole}" if is_flow else f"prices on the limits and CP-SAT, over {whole}"
    if spec.output.side_constraints:
        return f"{context.head.loss.method}, with an exact search (CP-SAT at the last) for rows that break a constraint"
    return context.head.loss.method
