"""Measuring the decoder, the deployed rule and the usual shortcuts on labelled rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decispec.decoder import Decoder, problem_of
from decispec.evaluation.alternatives import alternative_count, alternatives
from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines import Baseline, applies, baseline_of, usual_shortcuts
from decispec.solver.batch.limits import ceilings_of
from decispec.solver.head import Head
from decispec.solver.objectives import Objective, Risks
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.belief import belief_of
from decispec.solver.scores.blocks import Blocks
from decispec.solver.truth import Truth
from decispec.spec.errors import ScoreError
from decispec.spec.supply import Supply

BINS = 10
UNIT = 1 << 30  # probabilities are summed as integers, which add up the same in any order
_MOST_CONSTANTS = 2000


class Figures(NamedTuple):
    """Each is (rows, columns): a column for the decoder, for each baseline, and for each constant action."""

    realised: Floats
    expected: Floats  # without probabilities it is not reported, and only centres the intervals
    infeasible: Floats

    @staticmethod
    def zeros(rows: int, columns: int) -> Figures:
        return Figures(*np.zeros((3, rows, columns)))


@dataclass
class Measurement:
    """What was measured on one chunk of rows."""

    is_counted: Mask  # (rows,): false where there is no feasible output
    figures: Figures
    alternatives: Floats  # (rows, other truths, columns): the losses that each row could have had
    chances: Floats  # (rows, other truths)
    confidence: Floats  # (rows,)
    inputs: Floats  # (inputs, rows)
    reliability: Ints  # (3, bins of probability): the parts, their summed probability, and how many were true
    confusion: Counter[tuple[str, str]]  # by what was decided and what was true


def bin_of(probabilities: Floats) -> Ints:
    return np.minimum(probabilities * BINS, BINS - 1).astype(int)


def _baselines(head: Head) -> dict[str, Baseline]:
    declared = {"deployed": head.spec.deployed} if head.spec.deployed else {}
    named = {**declared, **usual_shortcuts(head)}
    baselines = {name: baseline_of(head, each) for name, each in named.items() if applies(head, each)}
    if head.space.widened is None:  # an infeasible decision has no loss to compare
        return {name: baseline for name, baseline in baselines.items() if baseline.is_always_feasible}
    return baselines


class Evaluator:
    """It holds nothing that a call changes, so threads may share it."""

    def __init__(self, decoder: Decoder) -> None:
        self.spec, self._problem = decoder.spec, problem_of(decoder)
        self.head = self._problem.head
        self.baselines = _baselines(self.head)
        self.names = ["optimal", *self.baselines]
        has_constants = self.spec.is_single and self.spec.loss and len(self.spec.actions) <= _MOST_CONSTANTS
        self.constants = len(self.spec.actions) if has_constants else 0
        self.columns = len(self.names) + self.constants
        widened = self.head.space.widened
        self._judge = self.head if widened is None or widened is self.spec else Head(widened)

    def measure(self, rows: Rows, control: Control) -> Measurement:
        if rows.truth is None:
            raise ScoreError("the truth is missing: pass it, or name its column with `table.truth`")
        with rows.placing_errors():
            blocks = self.head.blocks(rows)
            return self._measure(blocks, Truth(self.head, rows.truth, blocks.size), control)

    def _measure(self, blocks: Blocks, given: Truth, control: Control) -> Measurement:
        head, size, others = self.head, blocks.size, alternative_count(self.head)
        measured = Measurement(
            is_counted=np.zeros(size, bool),
            figures=Figures.zeros(size, self.columns),
            alternatives=np.zeros((size, others, self.columns)),
            chances=np.zeros((size, others)),
            confidence=np.full(size, np.nan),
            inputs=np.array(list(blocks.inputs.values())).reshape(len(blocks.inputs), size),
            reliability=np.zeros((3, BINS), int),
            confusion=Counter(),
        )
        plan = self._plan(blocks, control) if self.spec.decides_together else None
        actions = np.zeros((len(self.names), size), np.int32)  # of each rule, for the batch limits
        for block in head.screen.passed(blocks):
            control.advance(len(block.rows))
            truth = given.picks(block)
            if plan is None:
                answer = head.solve(block, control)[0]
                decided = answer.decided
                block, truth, optimal = block.take(decided), truth[decided], answer.picks[decided]
            else:
                optimal = plan[block.rows]
            if not len(block.rows):
                continue
            if not block.values.size:  # a row with no parts has one output, whatever the rule
                self._add_figures(block, truth, [optimal] * len(self.names), measured)
                continue
            decisions = [optimal, *(baseline.decide(block) for baseline in self.baselines.values())]
            actions[:, block.rows] = [picks[:, 0] for picks in decisions]
            self._add_figures(block, truth, decisions, measured)
            self._add_confusion(block, truth, optimal, measured)
            if head.has_probabilities:
                p, happened = head.probabilities(block), head.indicator(block, truth)
                self._add_alternatives(block, p, happened, decisions, measured)
                self._add_reliability(block, p, happened, measured)
            else:
                self._add_even_odds(block, decisions, measured)
        if plan is not None and size:
            measured.figures.infeasible[:, self._breaches(blocks, actions)] = 1
        return measured

    def _plan(self, blocks: Blocks, control: Control) -> Ints:
        """(rows, 1): the decisions under the batch limits."""
        plan = np.zeros((blocks.size, 1), np.int32)
        for piece in self._problem.decode(blocks, control).ranks[0]:
            if (piece.answer.status == Status.UNKNOWN).any():
                raise ScoreError("no plan within the batch limits was found in time")
            plan[piece.rows] = piece.answer.picks
        return plan

    def _breaches(self, blocks: Blocks, actions: Ints) -> list[bool]:
        """For each column, whether its decisions break a batch limit."""
        batch, _ = self._problem.batch_of(list(blocks), blocks)
        ceilings = ceilings_of(batch)
        plans = [*actions, *(np.full(blocks.size, action) for action in range(self.constants))]
        return [not all(ceiling.holds(picks) for ceiling in ceilings) for picks in np.array(plans)[:, batch.rows]]

    def _add_figures(self, block: Block, truth: Ints, decisions: list[Ints], measured: Measurement) -> None:
        space, figures, rows = self.head.space, measured.figures, block.rows
        measured.is_counted[rows] = True
        are_feasible = [space.feasible(picks, self.head.shape(block)) for picks in decisions]
        figures.infeasible[rows, : len(decisions)] = ~np.transpose(are_feasible)
        if self.spec.bans and (allowed := self.head.allowed(block)) is not None:
            actions = np.hstack([*decisions, np.tile(np.arange(self.constants), (len(rows), 1))])
            figures.infeasible[rows] += ~np.take_along_axis(allowed[:, 0], actions, 1)
        if self.spec.loss is None:
            right = space.right_picks(truth)
            figures.realised[rows] = np.transpose([(picks != right).any(1) for picks in decisions])
            return
        figures.realised[rows] = self._losses(block, self._judge.objective_given(block, truth), decisions)
        if self.head.has_probabilities:
            figures.expected[rows] = self._losses(block, self._judge.objective(block), decisions)
        measured.alternatives[rows] = figures.realised[rows, None]  # until another truth is found

    def _losses(self, block: Block, objective: Objective, decisions: list[Ints]) -> Floats:
        """(rows, columns)"""
        judge, shape = self._judge, self.head.shape(block)
        losses: list[Floats] = [judge.expected(objective, p) + judge.space.surcharge(p, shape) for p in decisions]
        if isinstance(objective, Risks):
            losses.append(objective.table[:, : self.constants])
        return np.column_stack(losses)

    def _add_alternatives(
        self, block: Block, p: Floats, happened: Floats, decisions: list[Ints], measured: Measurement
    ) -> None:
        for i, (other, chance) in enumerate(alternatives(self.head, p, happened, block.inputs)):
            objective = self._judge.loss.objective(belief_of(self.spec.traits.supplies[0], other), block.inputs)
            is_possible = chance > 0
            measured.alternatives[block.rows[is_possible], i] = self._losses(block, objective, decisions)[is_possible]
            measured.chances[block.rows, i] = chance

    def _add_even_odds(self, block: Block, decisions: list[Ints], measured: Measurement) -> None:
        """With no probabilities a loss is 0 or 1. Either the decoder is right, or a rule that differs from it is."""
        optimal = decisions[0]
        of_rules = [(picks != optimal).any(1) for picks in decisions]
        differs = np.column_stack([*of_rules, optimal[:, :1] != np.arange(self.constants)])
        measured.alternatives[block.rows] = np.stack([differs, ~differs], 1)
        measured.chances[block.rows] = measured.figures.expected[block.rows] = 0.5

    def _add_confusion(self, block: Block, truth: Ints, picks: Ints, measured: Measurement) -> None:
        confusion = self.head.space.confusion(picks, truth, self.head.shape(block))
        width = len(confusion.true_names)
        cells, counts = np.unique(confusion.decided.astype(np.int64) * width + confusion.true, return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            measured.confusion[confusion.decided_names[cell // width], confusion.true_names[cell % width]] += count

    def _add_reliability(self, block: Block, p: Floats, happened: Floats, measured: Measurement) -> None:
        """Of each part that stands alone; of the positive one of two labels; else of each slot's likeliest option."""
        if self.spec.traits.supplies[0] is Supply.MARGINALS:
            confidence = np.maximum(p, 1 - p)
        elif self.spec.is_binary:
            confidence = p.max(-1)
            p, happened = p[:, self.spec.positive_side], happened[:, self.spec.positive_side]
        else:
            happened = np.take_along_axis(happened, p.argmax(-1)[..., None], -1)[..., 0]
            confidence = p = p.max(-1)
        measured.confidence[block.rows] = confidence.reshape(len(confidence), -1).mean(1)
        bins = bin_of(p).ravel()
        for sums, weights in zip(measured.reliability, (np.ones_like(p), np.rint(p * UNIT), happened), strict=True):
            sums += np.bincount(bins, weights.ravel(), BINS).astype(int)
