"""Whether the constraints leave the outputs that the user expects."""

from __future__ import annotations

import math

from decispec.solver.outputs.base import UndecidedError
from decispec.solver.search.feasibility import titles
from decispec.solver.work import Work
from decispec.spec.constraints import OrderConstraint
from decispec.spec.errors import Fault, listing
from decispec.spec.fields import entries
from decispec.spec.model import Spec
from decispec.spec.outputs import Matching, Sequence
from decispec.spec.outputs.schemes import fitting_schemes, span_pair
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.no_action import rows_with_no_action
from decispec.verify.registry import Outcomes, Undecided, rule

_AT = ("output", "constraints")


@rule("infeasible-output", "error", "space")
def infeasible_output(context: Context) -> Outcomes:
    """No output obeys the constraints.

    `witness["conflict"]` names a minimal set of them: they cannot all hold, and without any one of them the others
    can. A sequence or tree that is feasible at some lengths only is not rejected; its other rows are infeasible.
    Likewise it is only a warning if `forbid` leaves no action for some inputs, which `witness["inputs"]` shows.

    Fix: relax or remove one of the named constraints.
    """
    spec = context.spec
    if spec.bans:
        yield rows_with_no_action(context)
    try:
        if context.prover.any_output(Work(budgets.FEASIBILITY_WORK)):
            return
    except UndecidedError:
        yield Undecided(_AT, "no feasible output was found, and none was ruled out", "simplify the constraints")
        return
    conflict, is_minimal = context.prover.conflict(Work(budgets.FEASIBILITY_WORK))
    if not conflict:
        yield spec.output.structure_fault()
        return
    names = titles(spec, conflict)
    setting = f" under {spec.output.setting}" if spec.output.setting else ""
    together = "cannot hold" if len(names) == 1 else "cannot all hold"
    yield Fault(
        (*_AT, conflict[-1]),
        f"no output is feasible: {listing(names, 20)} {together}{setting}",
        "relax or remove " + ("it" if len(names) == 1 else "one of them"),
        {"conflict": names},
    )
    if not is_minimal:
        yield Undecided(_AT, "the work ran out before the conflict was proved minimal", "some of it may be spare")


@rule("label-unreachable", "warning", "reach")
def label_unreachable(context: Context) -> Outcomes:
    """The constraints keep a label out of every output.

    No score, however high, will ever bring it in. That is often the work of two constraints that look harmless
    apart, such as `a implies b` beside `a excludes b`. Nodes that are only too deep for a greatest size are not
    reported.

    Fix: relax the constraints that mention the label, or ignore this code if that is meant.
    """
    spec, space = context.spec, context.prover.space
    if not space.may_hide_labels:
        return
    try:
        labels = context.prover.unreachable(Work(budgets.FEASIBILITY_WORK))
    except UndecidedError:
        yield Undecided(
            _AT, "the work ran out before every label was seen in a feasible output", "simplify the constraints"
        )
        return
    if names := [spec.countable[label] for label in labels if not space.is_expected_out(label)]:
        yield Fault(
            _AT if spec.output.side_constraints else ("output", "labels"),
            f"no feasible output holds {listing(names)}",
            "relax the constraints on it, or add `ignore: [label-unreachable]` if that is meant",
            {"label": names[0], "labels": names},
        )
    elif spec.output.side_constraints:
        yield "Proved: the constraints can be met, and keep no label out."


@rule("unmatched-unstated", "warning", "space")
def unmatched_unstated(context: Context) -> Outcomes:
    """Under costs, nothing has to be matched and leaving an item out is free.

    With `cover: none` and no `unmatched`, a pair is taken only if its cost is negative. Distances never are, so every
    row gets the empty matching.

    Fix: set `unmatched` to half the greatest cost at which a pair is still worth taking, or `cover` a side. Write
    `unmatched: 0` if that is meant.
    """
    spec, output = context.spec, context.spec.output
    if not isinstance(output, Matching) or spec.scores.kind != "costs":
        return
    if output.cover == "none" and "unmatched" not in output.model_fields_set:
        yield Fault(
            ("output", "cover"),
            "matching nothing is free, so no pair with a positive cost is taken unless a constraint demands it",
            "add `unmatched` with the cost of each item that is left out (0 if that is meant), or `cover` a side",
        )


@rule("scheme-missing", "warning", "space")
def scheme_missing(context: Context) -> Outcomes:
    """Labels look like span tags, and nothing restricts their order.

    Without a scheme, `I-PER` may follow `O` or `B-LOC`, and the spans cannot be read back.

    Fix: add `scheme` under `output`.
    """
    output = context.spec.output
    if not isinstance(output, Sequence) or output.scheme or _order_is_restricted(context.spec):
        return
    if pair := span_pair(output.labels):
        fitting = fitting_schemes(output.labels)
        yield Fault(
            ("output", "labels"),
            f"the labels look like span tags, and nothing keeps {pair[0]} and {pair[1]} in their order",
            f"add `scheme: {fitting[0]}` under `output`" if fitting else "add a `transitions` constraint",
        )


def _order_is_restricted(spec: Spec) -> bool:
    if any(isinstance(constraint, OrderConstraint) for constraint in spec.output.side_constraints):
        return True
    # A CRF's best path never takes a step of potential -inf. Its marginals may.
    if spec.scores.transitions is None or spec.loss is None or spec.loss.kind != "zero_one":
        return False
    return any(step == -math.inf for _, row in entries(spec.scores.transitions) for _, step in entries(row))
