"""Measuring some rules on one chunk of labelled rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from decispec.evaluation.alternatives import alternative_count, alternatives
from decispec.evaluation.cases import Cases
from decispec.evaluation.confusions import Confusions
from decispec.evaluation.decisions import only
from decispec.evaluation.figures import LimitUse
from decispec.evaluation.limits import Limits
from decispec.evaluation.lineup import DEPLOYED, Lineup
from decispec.evaluation.metrics import SUMS, Labelled, Metrics
from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.base import Decider
from decispec.solver.head import Head
from decispec.solver.objectives import Objective, Risks
from decispec.solver.problem import Problem
from decispec.solver.rows import Block
from decispec.spec.supply import Supply
from decispec.verify.reuse import Digest

BINS = 10
CURVE_STEPS = 100  # of probability, for the decision curve


class Figures(NamedTuple):
    """Each is (rows, columns)."""

    realised: Floats
    expected: Floats  # without probabilities it is not reported, and only centres the intervals
    infeasible: Floats

    @staticmethod
    def zeros(rows: int, columns: int) -> Figures:
        return Figures(*np.zeros((3, rows, columns)))


class Tables(NamedTuple):
    """Weighted sums for each slice, which is their first axis."""

    metrics: Floats  # (slices, columns with metrics, metrics, SUMS)
    reliability: Floats  # (slices, 3, BINS): the parts, their summed probability, and how many were true
    curves: Floats  # (slices, models, 2, CURVE_STEPS): the negative rows and the positive, by their probability
    inputs: Floats  # (slices, inputs)


@dataclass
class Measurement:
    """What was measured on one chunk of rows."""

    cases: Cases
    status: Ints  # (rows,): the worst of any model's decision
    figures: Figures
    alternatives: Floats  # (rows, other truths, columns): the losses that each row could have had
    chances: Floats  # (rows, other truths)
    confidence: Floats  # (rows,)
    tables: Tables
    heaviest: Floats  # (slices, columns with metrics, metrics): the greatest weight among each one's rows
    confusions: Confusions
    digest: Digest = field(default_factory=Digest)
    uses: list[LimitUse] = field(default_factory=list)

    @property
    def is_counted(self) -> Mask:
        return self.cases.is_labelled & (self.status <= Status.FEASIBLE)


class Decided(NamedTuple):
    """For the rows of one block."""

    picks: list[Ints]  # of each named rule
    constants: Ints  # (rows, constants)


def bin_of(probabilities: Floats) -> Ints:
    return np.minimum(probabilities * BINS, BINS - 1).astype(int)


class Evaluator:
    """It holds nothing that a call changes, so threads may share it."""

    def __init__(self, problem: Problem, lineup: Lineup) -> None:
        self.spec, self.head, self.lineup, self._problem = problem.spec, problem.head, lineup, problem
        self.metrics = Metrics(self.head)
        widened = self.head.space.widened
        self._judge = self.head if widened is None or widened is self.spec else Head(widened)
        calibration = self.spec.scores.calibration
        self._was_fitted = calibration is not None or self.spec.policy is not None

    def measure(self, cases: Cases, own: Decider, deciders: Sequence[Decider], status: Ints) -> Measurement:
        """`deciders` has one for each named rule. `own` is among them, and was decided from the scores of `cases`."""
        head, measured = self.head, self._blank(cases, status)
        is_counted = measured.is_counted
        for whole in cases.blocks:
            if not len((block := only(whole, is_counted)).rows):
                continue
            # A row with no parts has one output, whatever the rule.
            picks = [decide(block) if block.values.size else own(block) for decide in deciders]
            decided, truth = Decided(picks, self.lineup.constant_actions(block)), cases.truth(block)
            self._add_figures(block, truth, decided, measured)
            if not block.values.size:
                continue
            labelled = self._labelled(cases, block, truth)
            self._add_metrics(labelled, decided, measured)
            measured.confusions.add(head.space.confusion(picks[0], truth, labelled.shape), labelled)
            if self._was_fitted:
                measured.digest.add(block, truth)
            if head.has_probabilities:
                p, happened = head.probabilities(block), head.indicator(block, truth)
                self._add_alternatives(block, truth, p, happened, decided, measured)
                self._add_reliability(block, labelled, p, happened, measured)
            else:
                self._add_even_odds(block, decided, measured)
        for i, values in enumerate(cases.blocks.inputs.values()):
            terms = (values * cases.weights)[is_counted]
            measured.tables.inputs[:, i] = np.bincount(cases.slice_of[is_counted], terms, len(cases.slices))
        if self.metrics.promises:
            self._add_undecided(measured)
        if self.spec.batch and is_counted.any():
            self._add_limits(deciders, measured)
        return measured

    def _blank(self, cases: Cases, status: Ints) -> Measurement:
        size, slices, columns = cases.size, len(cases.slices), self.lineup.columns
        others, of_metrics = alternative_count(self.head), (self.lineup.columns_with_metrics, len(self.metrics.listed))
        return Measurement(
            cases,
            status,
            Figures.zeros(size, columns),
            alternatives=np.zeros((size, others, columns)),
            chances=np.zeros((size, others)),
            confidence=np.full(size, np.nan),
            tables=Tables(
                np.zeros((slices, *of_metrics, SUMS)),
                np.zeros((slices, 3, BINS)),
                np.zeros((slices, 1, 2, CURVE_STEPS)),
                np.zeros((slices, len(cases.blocks.inputs))),
            ),
            heaviest=np.zeros((slices, *of_metrics)),
            confusions=Confusions(slices),
        )

    def _labelled(self, cases: Cases, block: Block, truth: Ints) -> Labelled:
        return Labelled(truth, self.head.shape(block), cases.weights[block.rows], cases.slice_of[block.rows])

    def _add_undecided(self, measured: Measurement) -> None:
        cases = measured.cases
        is_undecided = cases.is_labelled & (measured.status == Status.INFEASIBLE)
        for whole in cases.blocks if is_undecided.any() else ():
            if not (block := only(whole, is_undecided)).values.size:
                continue
            labelled = self._labelled(cases, block, cases.truth(block))
            for column in range(self.lineup.columns_with_metrics):
                self.metrics.add_undecided(measured.tables.metrics[:, column], measured.heaviest[:, column], labelled)

    def _add_limits(self, deciders: Sequence[Decider], measured: Measurement) -> None:
        blocks, are_decided = measured.cases.blocks, measured.status <= Status.FEASIBLE
        actions = np.zeros((self.lineup.columns, blocks.size), np.int32)
        for whole in blocks:
            if len((block := only(whole, are_decided)).rows):
                picks = [decide(block) for decide in deciders]
                actions[:, block.rows] = np.hstack([*picks, self.lineup.constant_actions(block)]).T
        limits = Limits(self._problem, blocks, are_decided)
        measured.figures.infeasible[:, [limits.are_broken(each) for each in actions]] = 1
        for column, name in enumerate(self.lineup.names):
            if column == 0 or name == DEPLOYED or self.lineup.are_models:
                measured.uses += limits.uses(name, actions[column])

    def _add_figures(self, block: Block, truth: Ints, decided: Decided, measured: Measurement) -> None:
        space, figures, rows = self.head.space, measured.figures, block.rows
        for column, picks in enumerate(decided.picks):
            is_feasible = space.feasible(picks, self.head.shape(block))
            if self.spec.bans and (allowed := self.head.allowed(block)) is not None:
                is_feasible &= np.take_along_axis(allowed[:, 0], picks, 1)[:, 0]
            figures.infeasible[rows, column] = ~is_feasible
        if self.spec.loss is None:
            figures.realised[rows] = np.transpose([space.is_wrong(picks, truth) for picks in decided.picks])
            return
        figures.realised[rows] = self._losses(block, self._judge.objective_given(block, truth), decided)
        if self.head.has_probabilities:
            figures.expected[rows] = self._losses(block, self._judge.objective(block), decided)
        measured.alternatives[rows] = figures.realised[rows, None]  # until another truth is found

    def _losses(self, block: Block, objective: Objective, decided: Decided) -> Floats:
        """(rows, columns)"""
        judge, shape = self._judge, self.head.shape(block)
        losses: list[Floats] = [judge.expected(objective, p) + judge.space.surcharge(p, shape) for p in decided.picks]
        if isinstance(objective, Risks):
            table = objective.table[:, : self.lineup.constants]
            losses.append(np.take_along_axis(table, decided.constants, 1) if self.spec.bans else table)
        return np.column_stack(losses)

    def _add_metrics(self, labelled: Labelled, decided: Decided, measured: Measurement) -> None:
        columns = [*decided.picks, *decided.constants.T[..., None]][: self.lineup.columns_with_metrics]
        for column, picks in enumerate(columns):
            self.metrics.add(measured.tables.metrics[:, column], measured.heaviest[:, column], labelled, picks)

    def _add_alternatives(
        self, block: Block, truth: Ints, p: Floats, happened: Floats, decided: Decided, measured: Measurement
    ) -> None:
        for i, (other, chance) in enumerate(alternatives(self.head, p, happened, block.inputs)):
            objective = self._judge.loss.objective_given(other, truth, block.inputs)
            is_possible = chance > 0
            measured.alternatives[block.rows[is_possible], i] = self._losses(block, objective, decided)[is_possible]
            measured.chances[block.rows, i] = chance

    def _add_even_odds(self, block: Block, decided: Decided, measured: Measurement) -> None:
        """With no probabilities a loss is 0 or 1. Either the first rule is right, or one that differs from it is."""
        first = decided.picks[0]
        differs = np.column_stack(
            [*((picks != first).any(1) for picks in decided.picks), first[:, :1] != decided.constants]
        )
        measured.alternatives[block.rows] = np.stack([differs, ~differs], 1)
        measured.chances[block.rows] = measured.figures.expected[block.rows] = 0.5

    def _add_reliability(
        self, block: Block, labelled: Labelled, p: Floats, happened: Floats, measured: Measurement
    ) -> None:
        """Of each part that stands alone; of the positive one of two labels; else of each slot's likeliest option."""
        if self.spec.traits.supplies[0] is Supply.MARGINALS:
            p, happened = map(self.head.layout.without_overhang, (p, happened))
            confidence = np.maximum(p, 1 - p)
        elif self.spec.is_binary:
            confidence = p.max(-1)
            p, happened = p[:, self.spec.positive_side], happened[:, self.spec.positive_side]
            steps = np.searchsorted(np.arange(1, CURVE_STEPS) / CURVE_STEPS, p, side="right")
            _add(
                measured.tables.curves,
                (labelled.slices * 2 + happened.astype(int)) * CURVE_STEPS + steps,
                labelled.weights,
            )
        else:
            happened = np.take_along_axis(happened, p.argmax(-1)[..., None], -1)[..., 0]
            confidence = p = p.max(-1)
        measured.confidence[block.rows] = confidence.reshape(len(confidence), -1).mean(1)
        p, happened = p.reshape(len(p), -1), happened.reshape(len(p), -1)
        cells = labelled.slices[:, None] * BINS + bin_of(p)
        for i, terms in enumerate((np.ones_like(p), p, happened)):
            _add(measured.tables.reliability[:, i], cells, terms * labelled.weights[:, None])


def _add(sums: Floats, cells: Ints, terms: Floats) -> None:
    sums += np.bincount(cells.ravel(), terms.ravel(), sums.size).reshape(sums.shape)
