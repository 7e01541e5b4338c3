"""Whether the rule in production is the optimal one."""

from __future__ import annotations

from itertools import permutations, product

import numpy as np

from decispec.solver.baselines import applies, baseline_of
from decispec.solver.baselines.choice import RegionRule
from decispec.spec.errors import Fault, listing
from decispec.spec.fields import in_order
from decispec.spec.outputs import Choice
from decispec.spec.sections import NearestCode
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.deployed import choices, counterexamples, regret
from decispec.verify.deployed.forbidden import forbidden_pick
from decispec.verify.probes import probes_of
from decispec.verify.registry import Outcomes, Undecided, rule
from decispec.verify.witnesses import Witness, shown, shown_scores

_AT = ("deployed", "kind")
_SHARES = [*permutations((0.45, 0.2, 0.35)), (0.1, 0.1, 0.8), (0.8, 0.1, 0.1)]


@rule("deployed-suboptimal", "error", "advice")
def deployed_suboptimal(context: Context) -> Outcomes:
    """The deployed rule is not the Bayes rule.

    The witness has `scores` on which the rule decides `deployed`, the decoder `optimal`, and the `regret`: the expected
    loss that is wasted. On a choice with fixed costs it is the worst case, from linear programmes; where that lies on a
    tie, the scores come within 0.001 of it. With per-row costs it is the worst case at the witness's `inputs`. On a
    structure or a hierarchy, on raw scores of three labels or more, or where the work allowed ran out, it is the regret
    of these scores alone, and `is_worst_case` is false.

    Fix: deploy the decoder, or state what is tolerated with `max_regret`.
    """
    spec, deployed = context.spec, context.spec.deployed
    if deployed is None:
        return
    if deployed.columns:
        yield "The deployed decisions are logged, so there is no rule to judge; `decispec evaluate` compares them."
        return
    if not applies(context.head, deployed):
        yield Undecided(
            _AT, f"`{deployed.kind}` reads probabilities, and {spec.scores.kind} give none", "calibrate them"
        )
        return
    if spec.guarantee:
        yield "The deployed rule is judged by the loss alone, apart from the guarantee and its prices."
    if spec.batch:
        yield "The deployed rule is judged row by row, apart from the batch limits and their prices, which it ignores."
    baseline = baseline_of(context.head, deployed)
    verdict: Witness | str | Undecided | None
    is_too_wide = not spec.cells and len(spec.actions) * len(spec.output.labels) > budgets.MOST_IMPLIED_COSTS
    has_table = context.has_cost_table and not is_too_wide
    if isinstance(baseline, RegionRule) and has_table and (regrets := regret.regrets_of(baseline)):
        verdict = choices.judge(context, baseline, regrets)
    else:
        verdict = counterexamples.judge(context, baseline)
    if isinstance(verdict, str | Undecided):
        yield verdict
    elif verdict is not None:
        inputs = f" with {shown(verdict['inputs'])}" if "inputs" in verdict else ""
        amount = f"{verdict['regret']:.4g}"
        waste = f"up to {amount} a row" if verdict["is_worst_case"] else f"{amount} there; other rows may waste more"
        yield Fault(
            _AT,
            f"`{deployed.kind}` is not the optimal rule: "
            f"on the scores {shown_scores(spec, verdict['scores'])}{inputs} it decides "
            f"{verdict['deployed']!r} where {verdict['optimal']!r} is better, and it wastes {waste}",
            "decide with decispec's decoder, or state what is tolerated with `max_regret`",
            verdict,
        )


@rule("deployed-scale-unstated", "warning", "advice")
def deployed_scale_unstated(context: Context) -> Outcomes:
    """The scores are calibrated, and the spec does not say which scores the deployed rule sees.

    A rule that was in production before the calibration was fitted usually reads the raw scores, and a threshold of
    0.9 on those is another rule than one on calibrated probabilities. Without `reads`, it is judged and evaluated on
    the calibrated ones.

    Fix: add `reads: raw` or `reads: calibrated` under `deployed`.
    """
    deployed = context.spec.deployed
    if (
        deployed
        and not deployed.columns
        and context.spec.scores.calibration
        and "reads" not in deployed.model_fields_set
    ):
        yield Fault(
            ("deployed",),
            f"does `{deployed.kind}` see the scores before or after their calibration? It is taken to see them after",
            "add `reads: raw` or `reads: calibrated`",
        )


@rule("deployed-infeasible", "error", "advice")
def deployed_infeasible(context: Context) -> Outcomes:
    """The deployed rule can give an output that is not allowed.

    Deciding each part alone knows nothing of schemes, trees, matchings or constraints, and a hierarchy heuristic may
    stop above the leaves. No deployed rule knows of `forbid`. The witness has `scores`, the decision `deployed`,
    and what it breaks.

    Fix: deploy the decoder.
    """
    deployed = context.spec.deployed
    if deployed is None or deployed.columns or not applies(context.head, deployed):
        return
    baseline = baseline_of(context.head, deployed)
    witness: Witness | Undecided | None = counterexamples.infeasible(context, baseline)
    if context.spec.bans and isinstance(baseline, RegionRule):
        witness = forbidden_pick(context, baseline)
    if isinstance(witness, Undecided):
        yield witness
    elif witness:
        inputs = f" with {shown(witness['inputs'])}" if "inputs" in witness else ""
        yield Fault(
            _AT,
            f"on the scores {shown_scores(context.spec, witness['scores'])}{inputs}, "
            f"`{deployed.kind}` decides {shown(witness['deployed'])}, "
            f"which breaks {listing(witness['broken'])}",
            "decide with decispec's decoder, which returns only feasible outputs",
            witness,
        )


@rule("encoding-dependent", "error", "advice")
def encoding_dependent(context: Context) -> Outcomes:
    """Renumbering nominal labels changes the decision.

    The nearest code to a mean of codes may be the least likely label. The witness has the `scores`, the two `codings`
    and their two `decisions`. Labels that are declared `ordinal` are not held to this; the rule is judged against the
    loss instead.

    Fix: train a classifier and deploy the decoder, or add `ordinal: true` if the order is real.
    """
    spec, deployed = context.spec, context.spec.deployed
    if not isinstance(deployed, NearestCode) or not context.head.has_probabilities:
        return
    if isinstance(spec.output, Choice) and spec.output.ordinal:
        return
    labels, codes = spec.output.labels, in_order(deployed.codes, spec.output.labels)
    if len(labels) < 3:  # with two, the nearest code is the likelier label's under any numbering
        return
    order = np.argsort(codes, kind="stable").tolist()
    trio = [order[0], order[len(order) // 2], order[-1]]
    rows = np.zeros((len(_SHARES), len(labels)))
    rows[:, trio] = _SHARES
    as_read = Context(baseline_of(context.head, deployed).as_read)
    for (scores, block), swapped in product(probes_of(as_read, rows), permutations(trio)):
        other = dict(deployed.codes) | {labels[a]: codes[b] for a, b in zip(trio, swapped, strict=True)}
        before = baseline_of(context.head, deployed).decide(block)[:, 0]
        after = baseline_of(context.head, deployed.model_copy(update={"codes": other})).decide(block)[:, 0]
        if (differs := before != after).any():
            row = differs.argmax()
            first, second = spec.actions[before[row]], spec.actions[after[row]]
            yield Fault(
                ("deployed", "codes"),
                f"on the scores {shown_scores(spec, scores[row])} "
                f"the codes {shown(dict(deployed.codes))} decide {first!r}, "
                f"and the codes {shown(other)} decide {second!r}",
                "decide with decispec's decoder, or add `ordinal: true` under `output` if the order is real",
                {"scores": scores[row], "codings": [dict(deployed.codes), other], "decisions": [first, second]},
            )
            return
