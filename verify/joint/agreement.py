"""Whether the constraints between heads leave the outputs that the user expects."""

from __future__ import annotations

from collections.abc import Collection

from decispec.solver.joint.feasibility import can_agree, conflict
from decispec.solver.joint.problem import JointProblem
from decispec.solver.joint.reaching import unreachable
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.work import Work
from decispec.spec.errors import Fault, listing
from decispec.verify import budgets
from decispec.verify.registry import Outcomes, Undecided

_AT, _SIMPLIFY = ("constraints",), "simplify the constraints"


def conflicts(problem: JointProblem) -> Outcomes:
    """For heads that each have an output of their own."""
    try:
        if can_agree(problem.spec, problem.members, Work(budgets.FEASIBILITY_WORK)):
            return
    except UndecidedError:
        yield Undecided(_AT, "no outputs were found on which the heads agree, and none were ruled out", _SIMPLIFY)
        return
    work = Work(budgets.FEASIBILITY_WORK)
    demands, is_minimal = conflict(problem.spec, problem.members, lambda spec, own: not can_agree(spec, own, work))
    names = [demand.title for demand in demands]
    yield Fault(
        demands[-1].keys,
        f"the heads can never agree: {listing(names, 20)} {'cannot hold' if len(names) == 1 else 'cannot all hold'}",
        "relax or remove " + ("it" if len(names) == 1 else "one of them"),
        {"conflict": names},
    )
    if not is_minimal:
        yield Undecided(_AT, "the work ran out before the conflict was proved minimal", "some of it may be spare")


def hidden_labels(problem: JointProblem, reported: Collection[str]) -> Outcomes:
    """`reported` are those that their own head keeps out."""
    work, names = Work(budgets.FEASIBILITY_WORK), list[str]()
    try:
        for product in (each for each in problem.search.products if each.constraints):
            wanted = [
                own.start + label
                for member, own in zip(product.members, product.labels_of, strict=True)
                for label in range(len(member.labels))
                if product.names[own.start + label] not in reported and not member.space.is_expected_out(label)
            ]
            names += [product.names[label] for label in unreachable(product, wanted, work)]
    except UndecidedError:
        yield Undecided(_AT, "the work ran out before every label was seen in outputs that agree", _SIMPLIFY)
        return
    if names:
        yield Fault(
            _AT,
            f"no outputs on which the heads agree hold {listing(names)}",
            "relax the constraints on it, or add `ignore: [label-unreachable]` if that is meant",
            {"label": names[0], "labels": names},
        )
    elif problem.spec.constraints:
        yield "Proved: the constraints between the heads can be met, and keep no label out."
