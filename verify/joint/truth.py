"""Whether the heads' true outputs obey the constraints between them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decispec.solver.arrays import Ints
from decispec.solver.joint.member import Member
from decispec.solver.joint.problem import JointProblem
from decispec.solver.rows import Rows
from decispec.solver.truth import Truth
from decispec.spec.errors import Fault, listing
from decispec.spec.outputs.base import Decision
from decispec.spec.supply import Supply
from decispec.verify import budgets
from decispec.verify.registry import Outcomes


def _true_names(member: Member) -> list[str]:
    """Of a single decision."""
    return list(member.spec.columns if member.spec.supply is Supply.VALUES else member.spec.output.labels)


def _right_picks(member: Member, truth: Ints) -> Ints:
    if not member.spec.is_single:
        return member.space.right_picks(truth)
    actions = {action: i for i, action in enumerate(member.spec.actions)}
    return np.array([actions[name] for name in _true_names(member)])[truth]


class TruthTally:
    """Over the first rows, as many as a sample holds."""

    def __init__(self, problem: JointProblem) -> None:
        self._problem, self._rows, self._broken = problem, 0, 0
        self._example: dict[str, Decision] = {}
        self._has_truth = False
        linked = [member for member in problem.members if member.name in problem.spec.linked_heads]
        self._linked = [member.name for member in linked]
        # The truth does not say which action is right where an action is no label, such as "refer".
        self._untold = [m.name for m in linked if m.spec.is_single and set(m.spec.actions) != set(_true_names(m))]

    def add(self, rows: Rows) -> None:
        """Rows in which the screen found no fault."""
        self._has_truth = bool(self._linked) and all(rows.heads[name].truth is not None for name in self._linked)
        if not self._has_truth or self._untold or self._rows >= budgets.SAMPLE_ROWS:
            return
        problem = self._problem
        usual = {name: replace(own, inputs=problem.spec.alone[name].usual_inputs()) for name, own in rows.heads.items()}
        screened = problem.screen(replace(rows, heads=usual))
        members = {member.name: member for member in problem.members if member.name in self._linked}
        truths = {name: Truth(member.head, usual[name].truth, screened.size) for name, member in members.items()}
        for aligned in screened.aligned():
            if self._rows >= budgets.SAMPLE_ROWS:
                break
            blocks = dict(zip(problem.spec.heads, aligned, strict=True))
            true = {name: truths[name].picks(blocks[name]) for name in members}
            picks = {name: _right_picks(member, true[name]) for name, member in members.items()}
            shapes = {name: member.head.shape(blocks[name]) for name, member in members.items()}
            is_broken = ~problem.agree(picks, shapes)
            for name, member in members.items():
                is_broken &= member.space.is_all_scored(true[name])
            self._rows, self._broken = self._rows + len(is_broken), self._broken + int(is_broken.sum())
            if is_broken.any() and not self._example:
                first = {name: own[is_broken][:1] for name, own in picks.items()}
                self._example = {name: members[name].space.outputs(first[name], shapes[name])[0] for name in members}

    def outcomes(self) -> Outcomes:
        if self._has_truth and self._untold:
            why = f"the actions of {listing(self._untold)} are not its labels"
            yield f"The truth is not held against the constraints between the heads, since {why}."
        if self._broken:
            names = self._problem.spec.violations(self._example)
            yield Fault(
                ("constraints",),
                f"in {self._broken:,} of {self._rows:,} rows the true outputs clash; one breaks {listing(names)}",
                "correct the constraint or the labels; if it is a policy, add `ignore: [truth-infeasible]`",
                {"truth": self._example, "broken": names},
            )
