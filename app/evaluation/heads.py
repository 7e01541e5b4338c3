"""The way of rows through an evaluation of several heads. Each is measured by itself, and the losses are added."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decispec.evaluation.cases import Cases, Options
from decispec.evaluation.confusions import Confusions
from decispec.evaluation.decisions import Decisions
from decispec.evaluation.lineup import DEPLOYED, OPTIMAL, Lineup, baselines_of
from decispec.evaluation.measuring import Evaluator, Figures, Measurement, Tables
from decispec.evaluation.running import Reader
from decispec.evaluation.totals import Ledger
from decispec.solver.answer import Control, joint_status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.base import Decider
from decispec.solver.joint.problem import JointProblem, Screened, in_head, rows_of
from decispec.solver.picked import Picked
from decispec.solver.rows import Block, Rows

HEAD_BY_HEAD, PART_BY_PART = "head-by-head", "part-by-part"


class Measured(NamedTuple):
    """The totals of the weighted sum, and what each head's own evaluation is made from."""

    ledger: Ledger
    heads: dict[str, tuple[Evaluator, Ledger]]


class _Rules:
    """The decoder, each head's best decision alone, and the usual shortcut of each where all have one."""

    def __init__(self, problem: JointProblem, options: Options, control: Control) -> None:
        self._problem, self._options, self._control = problem, options, control
        self._members = {member.name: member for member in problem.members}
        usual = {name: next(iter(baselines_of(each.head).values()), None) for name, each in self._members.items()}
        self._shortcuts = {name: baseline for name, baseline in usual.items() if baseline and all(usual.values())}
        self.names = [OPTIMAL, DEPLOYED if problem.spec.deployed else HEAD_BY_HEAD]
        self.names += [PART_BY_PART] * bool(self._shortcuts)
        self.evaluators = {
            name: Evaluator(member.problem, Lineup(member.head, self.names)) for name, member in self._members.items()
        }

    def measure(self, rows: Rows, first: int) -> tuple[Measurement, dict[str, Measurement]]:
        screened, cases = self._problem.screen(rows), self._cases(rows, first)
        is_labelled = np.logical_and.reduce([own.is_labelled for own in cases.values()])
        together, quietly = self._decide(screened, is_labelled), replace(self._control, progress=None)
        alone = {
            name: Decisions(m.problem, cases[name].blocks, is_labelled, quietly) for name, m in self._members.items()
        }
        statuses = np.array([each.status for each in (*together.values(), *alone.values())])
        status = joint_status(statuses)
        deciders: dict[str, list[Decider]] = {name: [together[name], alone[name]] for name in cases}
        for name, baseline in self._shortcuts.items():
            shortcut = self.evaluators[name].lineup.permitting(baseline.decide)
            deciders[name].append(_unless_empty(shortcut, together[name]))
        by_head = {}
        for name, own in cases.items():
            own.is_labelled = is_labelled
            with in_head(name, own.rows):
                by_head[name] = self.evaluators[name].measure(own, together[name], deciders[name], status)
        whole = _added(by_head, {name: member.weight for name, member in self._members.items()})
        self._mark_clashes(screened, deciders, whole)
        return whole, by_head

    def _cases(self, rows: Rows, first: int) -> dict[str, Cases]:
        cases = {}
        for name, own in rows.heads.items():
            with in_head(name, own):
                cases[name] = Cases(self._members[name].head, replace(own, others=rows.others), self._options, first)
        return cases

    def _decide(self, screened: Screened, wanted: Mask) -> dict[str, Picked]:
        kept = {name: Picked(screened.size) for name in self._members}
        for whole in screened.aligned():
            if (is_due := wanted[whole[0].rows]).any():
                blocks = whole if is_due.all() else rows_of(whole, is_due)
                objective, rows = self._problem.objective(blocks), blocks[0].rows
                (answer,) = self._problem.search.best_k(objective, len(rows), self._control, 1)
                for part, picks in zip(objective.parts, objective.split(answer.picks), strict=True):
                    kept[part.member.name].add(rows, part.shape, replace(answer, picks=picks))
            self._control.advance(len(is_due))
        return kept

    def _mark_clashes(self, screened: Screened, deciders: Mapping[str, list[Decider]], whole: Measurement) -> None:
        is_counted = whole.is_counted
        for aligned in screened.aligned():
            if not (is_due := is_counted[aligned[0].rows]).any():
                continue
            blocks = dict(zip(self._members, rows_of(aligned, is_due), strict=True))
            shapes = {name: self._members[name].head.shape(block) for name, block in blocks.items()}
            for column in range(len(self.names)):
                picks = {name: deciders[name][column](block) for name, block in blocks.items()}
                whole.figures.infeasible[aligned[0].rows[is_due][~self._problem.agree(picks, shapes)], column] = 1


def _unless_empty(shortcut: Decider, own: Decider) -> Decider:
    """A row with no parts has one output, whatever the rule."""

    def decide(block: Block) -> Ints:
        return shortcut(block) if block.values.size else own(block)

    return decide


def _added(by_head: Mapping[str, Measurement], weights: Mapping[str, float]) -> Measurement:
    """Another truth of one head leaves the other heads' losses as they are."""
    parts = list(by_head.values())
    realised: Floats = np.sum([weights[name] * part.figures.realised for name, part in by_head.items()], 0)
    expected = np.sum([weights[name] * part.figures.expected for name, part in by_head.items()], 0)
    changes = [weights[name] * (part.alternatives - part.figures.realised[:, None]) for name, part in by_head.items()]
    slices = len(parts[0].cases.slices)
    return Measurement(
        parts[0].cases,
        parts[0].status,
        Figures(realised, expected, np.max([part.figures.infeasible for part in parts], 0)),
        alternatives=realised[:, None] + np.concatenate(changes, 1),
        chances=np.hstack([part.chances for part in parts]),
        confidence=np.full(len(realised), np.nan),  # each head has its own, as it has these tables
        tables=Tables(*[np.zeros(slices)] * len(Tables._fields)),
        heaviest=np.zeros(slices),
        confusions=Confusions(slices),
    )


def heads_against_rules(problem: JointProblem, read: Reader, options: Options, control: Control) -> Measured:
    rules, is_sliced = _Rules(problem, options, control), options.by is not None
    heads = {name: (evaluator, Ledger(len(rules.names), is_sliced)) for name, evaluator in rules.evaluators.items()}
    measured = Measured(Ledger(len(rules.names), is_sliced), heads)
    with closing(read(rules.measure)) as parts:
        for whole, by_head in parts:
            measured.ledger.add(whole)
            for name, part in by_head.items():
                heads[name][1].add(part)
    return measured
