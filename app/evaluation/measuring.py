"""Measuring every rule on labelled rows, and adding that up in fixed memory, the same way under any chunking."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from decispec.decoder import Decoder, program_of
from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.baselines.choice import applies, follow
from decispec.solver.baselines.hierarchy import usual_heuristics
from decispec.solver.batch.limits import ceilings_of
from decispec.solver.head import Program
from decispec.solver.objectives import Costs
from decispec.solver.problem import decode, screened
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.blocks import Batch, Block
from decispec.solver.truth import Truth, hindsight, indicator
from decispec.spec.errors import RowError, ScoreError
from decispec.spec.fit import Supply
from decispec.spec.sections import Deployed, PlainRule
from decispec.verify.sample import Data

BINS = 10
BUCKETS = 4099  # up to this many rows the bootstrap resamples rows; beyond, interleaved groups of them
_MOST_CONSTANTS = 2000
_UNIT = 1 << 30  # probabilities are summed as integers, which add up the same in any order


@dataclass
class Measurement:
    values: Floats  # for each row: 1 if it counts, then (realised, expected, infeasible) for each rule
    confidence: Floats
    inputs: Floats
    reliability: Ints  # for each bin of probability: its parts, their summed probability, and how many were true
    crossings: Counter[tuple[str, str]]


def _shortcuts(program: Program) -> dict[str, Deployed]:
    spec = program.spec
    rules: dict[str, Deployed] = {"deployed": spec.deployed} if spec.deployed else {}
    if program.nodes is not None:
        rules |= usual_heuristics(program.nodes)
    elif spec.form != "choice":
        name = "threshold 0.5" if spec.form == "subset" and program.has_loss else "part-by-part"
        rules[name] = PlainRule(kind="componentwise")
    else:
        rules["argmax"] = PlainRule(kind="argmax", actions=_actions_for_labels(program))
    return {name: rule for name, rule in rules.items() if applies(program, rule)}


def _actions_for_labels(program: Program) -> dict[str, str]:
    """The likeliest label leads to the action of its name, or else to the one that is best when it is certain."""
    spec, labels = program.spec, program.spec.output.labels
    actions = dict(spec.deployed.actions if spec.deployed else {})
    if program.supply is Supply.VALUES:
        return actions
    inputs = dict.fromkeys(spec.inputs, np.array([1e3]))  # large enough to outweigh the usual fixed costs
    for y, label in enumerate(labels):
        if label not in actions and label not in spec.actions:
            certain = Belief(Supply.DISTRIBUTION, np.eye(1, len(labels), y))
            actions[label] = spec.actions[program.bayes.risks(certain, inputs).argmin()]
    return actions


class Meter:
    def __init__(self, decoder: Decoder) -> None:
        self.spec, self.program = decoder.spec, program_of(decoder)
        self.rules = _shortcuts(self.program)
        has_constants = self.spec.is_single and self.spec.loss and len(self.spec.actions) <= _MOST_CONSTANTS
        self.constants = len(self.spec.actions) if has_constants else 0
        self._judge = self.program
        if self.spec.form == "leaf" and self.spec.loss and self.spec.loss.kind != "matrix":
            # A heuristic may stop above the leaves. That is infeasible, and still has a loss.
            as_nodes = self.spec.output.model_copy(update={"predict": "node"})
            self._judge = Program(self.spec.replace(output=as_nodes))
        elif self.spec.form == "leaf":
            inner = ("threshold", "plurality", "expected_information", "information_threshold")
            self.rules = {name: rule for name, rule in self.rules.items() if rule.kind not in inner}
        self.names = ["optimal", *self.rules]
        self.width = 1 + 3 * (len(self.names) + self.constants)

    def measure(self, data: Data, control: Control) -> Measurement:
        if data.truth is None:
            raise ScoreError("the truth is missing: pass it, or name its column with `table.truth`")
        try:
            return self._measure(data, control)
        except RowError as error:
            raise data.placed(error) from None

    def _measure(self, data: Data, control: Control) -> Measurement:
        spec, program = self.spec, self.program
        batch = Batch(spec, data.scores, data.lengths, data.inputs)
        truth, size = Truth(program, data.truth, batch.size), batch.size
        inputs = np.array(list(batch.inputs.values())).reshape(len(spec.inputs), size)
        result = Measurement(
            np.zeros((size, self.width)), np.full(size, np.nan), inputs, np.zeros((3, BINS), int), Counter()
        )
        plan, taken = np.zeros((size, 1), np.int32), np.zeros((len(self.names), size), np.int32)
        if spec.batch:
            for piece in decode(program, batch, control).ranks[0]:
                if (piece.answer.status == Status.UNKNOWN).any():
                    raise ScoreError("no plan within the batch limits was found in time")
                plan[piece.rows] = piece.answer.picks
        for block, _ in screened(program, batch, None):
            if control.progress:
                control.progress(len(block.rows))
            actual, optimal = truth.picks(block), plan[block.rows]
            if not spec.batch:
                answer = program.solve(block, control)[0]
                decided = answer.decided
                block, actual, optimal = block.take(decided), actual[decided], answer.picks[decided]
            if block.values.size:
                decisions = [optimal, *(follow(program, rule, block) for rule in self.rules.values())]
                taken[:, block.rows] = [picks[:, 0] for picks in decisions]
                result.values[block.rows] = self._values(block, actual, decisions)
                self._describe(block, actual, optimal, result)
        if spec.batch:
            ceilings = list(ceilings_of(spec, size, batch.inputs))
            plans = [*taken, *(np.full(size, action) for action in range(self.constants))]
            breaches = [any(ceiling.used(picks) > ceiling.bound for ceiling in ceilings) for picks in plans]
            result.values[:, 3::3] = breaches  # each rule's `infeasible`
        return result

    def _values(self, block: Block, actual: Ints, decisions: list[Ints]) -> Floats:
        program, judge, count = self.program, self._judge, len(decisions)
        values = np.zeros((len(actual), count + self.constants, 3))
        values[:, :count, 2] = np.transpose(
            [~program.space.feasible(picks, program.shape(block)) for picks in decisions]
        )
        if self.spec.loss is None:
            right = program.nodes.lineages(actual[:, 0]) if program.nodes and not self.spec.is_single else actual
            values[:, :, 0] = np.transpose([(picks != right).any(1) for picks in decisions])
        else:
            views = [hindsight(judge, block, actual), *([judge.objective(block)] if program.has_loss else [])]
            for i, objective in enumerate(views):
                values[:, :count, i] = np.transpose([judge.expected(objective, picks) for picks in decisions])
                if self.constants and isinstance(objective, Costs):
                    values[:, count:, i] = objective.table[:, 0, : self.constants]
        return np.column_stack([np.ones(len(actual)), values.reshape(len(actual), -1)])

    def _describe(self, block: Block, actual: Ints, optimal: Ints, result: Measurement) -> None:
        program = self.program
        result.crossings.update(self._crossings(optimal, actual, program.shape(block)[1]))
        if not program.has_loss:
            return
        p, y = program.probabilities(block), indicator(program, block, actual)
        if self.spec.form in ("subset", "matching"):
            sureness = np.maximum(p, 1 - p)
        else:
            sureness, is_right = p.max(-1), np.take_along_axis(y, p.argmax(-1)[..., None], -1)[..., 0]
            side = self.spec.output.labels.index(self.spec.scores.positive) if self.spec.scores.positive else 1
            p, y = (p[:, side], y[:, side]) if is_binary(program) else (sureness, is_right)
        result.confidence[block.rows] = sureness.reshape(len(sureness), -1).mean(1)
        bins = np.minimum(p * BINS, BINS - 1).astype(int).ravel()
        result.reliability += np.array(
            [np.bincount(bins, w.ravel(), BINS) for w in (np.ones_like(p), np.rint(p * _UNIT), y)], int
        )

    def _crossings(self, picks: Ints, actual: Ints, options: int) -> dict[tuple[str, str], int]:
        """What was decided against what was true, in as few classes as the output allows."""
        spec, nodes = self.spec, self.program.nodes
        names: tuple[tuple[str, ...], tuple[str, ...]] = (
            spec.actions,
            spec.columns if spec.loss is None else spec.output.labels,
        )
        if nodes is not None:
            members = nodes.lineages(picks[:, 0]) if spec.is_single else picks
            true = nodes.lineages(actual[:, 0])
            actual = np.where((members > true).any(1), 2, (members < true).any(1))
            picks = (members * nodes.depth).max(1)
            names = (
                tuple(f"depth {d}" for d in range(nodes.depth.max() + 1)),
                ("the true leaf", "an ancestor of it", "off its path"),
            )
        elif spec.form == "subset":
            picks, actual = np.indices(picks.shape)[1], 2 * (1 - picks) + (1 - actual)
            names = spec.actions, ("chosen, true", "chosen, false", "left out, true", "left out, false")
        elif spec.form == "tree":
            heads = picks // self.program.space.label_count
            picks, actual = np.where(heads == 0, 0, 1 + (heads > np.arange(picks.shape[1]))), picks != actual
            names = ("the root", "a word before", "a word after"), ("right", "wrong")
        elif spec.form == "matching":
            picks, actual = picks == options - 1, picks != actual
            names = ("matched", "unmatched"), ("right", "wrong")
        codes, counts = np.unique(picks.astype(np.int64) * len(names[1]) + actual, return_counts=True)
        return {
            (names[0][code // len(names[1])], names[1][code % len(names[1])]): n
            for code, n in zip(codes.tolist(), counts.tolist(), strict=True)
        }


def is_binary(program: Program) -> bool:
    return program.spec.form == "choice" and len(program.spec.output.labels) == 2


class Totals:
    def __init__(self, meter: Meter) -> None:
        self.rows = 0
        self.buckets = np.zeros((BUCKETS, meter.width))
        self.bands = np.zeros((2, BINS))  # for each bin of confidence: its rows, and their gain on the baseline
        self.inputs = np.zeros(len(meter.spec.inputs))
        self.crossings: Counter[tuple[str, str]] = Counter()
        self._reliability = np.zeros((3, BINS), object)

    def add(self, part: Measurement) -> None:
        """Every sum runs in the order of the rows."""
        done = 0
        while done < len(part.values):
            at = (self.rows + done) % BUCKETS
            rows = part.values[done : done + BUCKETS - at]
            self.buckets[at : at + len(rows)] += rows
            done += len(rows)
        self.rows += done
        known = ~np.isnan(part.confidence)
        bins = np.minimum(part.confidence[known] * BINS, BINS - 1).astype(int)
        np.add.at(self.bands[0], bins, 1.0)
        if known.any():
            optimal, baseline = part.values[known, 1], part.values[known, 4]  # their realised losses
            np.add.at(self.bands[1], bins, baseline - optimal)
        self.inputs += part.inputs.sum(1)
        self.crossings.update(part.crossings)
        self._reliability += part.reliability.astype(object)

    @property
    def reliability(self) -> list[tuple[int, float, float]]:
        """For each bin that has any parts: how many, their mean probability, and the share that was true."""
        return [(n, total / _UNIT / n, true / n) for n, total, true in self._reliability.T.tolist() if n]
