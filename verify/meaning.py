"""What a sound spec means, in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

from decispec.spec.fields import in_order
from decispec.spec.fit import Supply, needs_joint
from decispec.spec.outputs import Tree
from decispec.verify.context import Context

_TRANSFORMS = {
    "probabilities": "probabilities, as they are",
    "log_probabilities": "probabilities after exp",
    "logits": "probabilities after a softmax",
    "marginals": "a probability for each part, as they are",
    "log_odds": "probabilities after a sigmoid",
    "margins": "an order",
    "ranking_scores": "an order",
    "utilities": "values to be maximised",
    "costs": "values to be minimised",
    "potentials": "a chain CRF",
    "samples": "draws from the joint distribution",
}
_METHODS = {
    "choice": "comparing every action",
    "leaf": "comparing every leaf",
    "node": "comparing every node that can win",
    "node_set": "taking the most valuable nodes",
    "subset": "taking the most valuable labels",
    "sequence": "Viterbi",
    "matching": "shortest augmenting paths",
    "tree": "Chu-Liu-Edmonds",
}


def meaning(context: Context) -> Iterator[str]:
    spec, program = context.spec, context.program
    scores, thing = (
        spec.scores,
        {"choice": "action", "subset": "label set"}.get(spec.form, spec.form.replace("_", " ")),
    )
    steps = [f"Scores are read as {_TRANSFORMS[scores.kind]}"]
    steps += [f"calibrated ({scores.calibration.kind})"] if scores.calibration else []
    steps += ["corrected to the deployed class shares"] if scores.prior else []
    yield ", then ".join(steps) + "."

    aim = f"least expected {spec.loss.kind} loss" if spec.loss and program.has_loss else "best score"
    method = "Eisner's algorithm" if isinstance(spec.output, Tree) and spec.output.projective else _METHODS[spec.form]
    if spec.output.constraints:
        method += ", with an exact search (CP-SAT at the last) for rows that break a constraint"
    if spec.batch:
        method = "a min-cost flow over the whole batch" + (
            ", and CP-SAT for budgets" * any(b.kind == "budget" for b in spec.batch)
        )
    yield f"Each row gets the {thing} of {aim}, found by {method}."
    if spec.is_single:
        yield f"Ties go to the {spec.ties} declared {thing}."
    elif spec.ties == "last":
        yield "`ties` orders single actions; among equally good structures the same one is always returned."

    if program.has_loss:
        yield "Assumed: the probabilities are calibrated on the data that will be decided."
    if needs_joint(spec):
        yield "Assumed: the parts of an output are independent, given the input."
    if scores.prior:
        yield "Assumed: only the class shares change in deployment, not what each class looks like."
    if program.supply is Supply.DISTRIBUTION and len(spec.output.labels) == 2 and context.matrix is not None:
        yield _cutoffs(context)


def _cutoffs(context: Context) -> str:
    spec = context.spec
    assert context.matrix is not None
    label = spec.scores.positive or spec.output.labels[1]
    side = spec.output.labels.index(label)
    lines = [(Fraction(row[1 - side]), Fraction(row[side]) - Fraction(row[1 - side])) for row in context.matrix]
    weights = [1.0, 1.0]
    if prior := spec.scores.prior:
        trained, deployed = (in_order(shares, spec.output.labels) for _, shares in prior)
        weights = [d / t for d, t in zip(deployed, trained, strict=True)]

    # Walk the lower envelope of the risks, which are lines in the probability, from 0 to 1.
    order = range(len(lines))[:: -1 if spec.ties == "last" else 1]
    action = min(order, key=lambda a: lines[a])
    text = repr(spec.actions[action])
    while True:
        height, slope = lines[action]
        crossings = [
            ((lines[a][0] - height) / (slope - lines[a][1]), lines[a][1], a) for a in order if lines[a][1] < slope
        ]
        if not crossings or min(crossings)[0] >= 1:
            break
        q, _, action = min(crossings, key=lambda crossing: crossing[:2])
        odds = float(q) * weights[1 - side], float(1 - q) * weights[side]
        text += f" up to {odds[0] / sum(odds):.6g}, then {spec.actions[action]!r}"
    return f"Cut-offs on P({label}){' before the prior' * bool(spec.scores.prior)}: {text}."
