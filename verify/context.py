"""What the rules of one run share."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.answer import Answer, Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.head import Program
from decispec.solver.outputs import space_of
from decispec.solver.scores.blocks import Batch, Block
from decispec.solver.search.feasibility import Prover
from decispec.spec.arithmetic import evaluate
from decispec.spec.fit import Supply, supply
from decispec.spec.model import Spec
from decispec.verify.sample import Sample
from decispec.verify.scoring.declared import definition_of, scoring_faults
from decispec.verify.symbolic.catalogue import RuleError

if TYPE_CHECKING:
    from decispec.verify.symbolic.derivation import Derivation

ROW_SECONDS = 5.0


class Context:
    def __init__(self, spec: Spec, sample: Sample | None = None) -> None:
        self.spec, self.sample = spec, sample

    @cached_property
    def program(self) -> Program:
        """Without the limits on a batch, which say nothing of one row."""
        return Program(self.spec.replace(batch=()), "plain")

    @cached_property
    def prover(self) -> Prover:
        return Prover(space_of(self.spec))

    @cached_property
    def derivation(self) -> Derivation | RuleError | None:
        """Of the scoring rule, where the spec has a well-formed one."""
        if self.spec.scoring is None or any(scoring_faults(self.spec)):
            return None
        from decispec.verify.symbolic.derivation import derive

        try:
            return derive(definition_of(self.spec.scoring), len(self.spec.output.labels), 1)
        except RuleError as error:
            return error

    @cached_property
    def matrix(self) -> Floats | None:
        """A choice's loss, with a row for each action, where it is the same for every row of scores."""
        spec = self.spec
        if spec.form != "choice" or supply(spec) is not Supply.DISTRIBUTION or self.program.bayes.formulas:
            return None
        return self.matrix_at({})

    def matrix_at(self, inputs: dict[str, float]) -> Floats:
        bayes = self.program.bayes
        if bayes.matrix is None:
            return 1.0 * (np.array(self.spec.actions)[:, None] != np.array(self.spec.output.labels))
        matrix = bayes.matrix.copy()
        for cell, formula in bayes.formulas.items():
            matrix[cell] = evaluate(formula, inputs)
        return matrix

    def blocks(self, scores: Any, inputs: Any = None) -> Iterator[Block]:
        return iter(Batch(self.spec, scores, None, inputs))

    def valid_rows(self, block: Block) -> Mask:
        valid = np.ones(len(block.rows), bool)
        for flaw in self.program.screen.flaws(block):
            valid &= ~flaw.rows
        return valid

    def solve(self, block: Block) -> Answer:
        return self.program.solve(block, Control(time_limit=ROW_SECONDS))[0]

    def output(self, block: Block, picks: Ints) -> Any:
        """One decision, in plain Python."""
        return self.program.space.outputs(picks[None], self.program.shape(block))[0]

    @cached_property
    def outcomes(self) -> list[tuple[Block, Ints, Answer]]:
        """Sampled rows with their truth and the decision that they get, for as many as a few seconds allow."""
        assert self.sample is not None
        deadline, outcomes = time.monotonic() + 4 * ROW_SECONDS, []
        for block, truth in self.sample.labelled():
            for rows in np.array_split(np.arange(len(truth)), 1 + len(truth) // 500):
                if time.monotonic() < deadline:
                    answer = self.solve(block.take(rows))
                    kept = answer.decided
                    outcomes.append((block.take(rows[kept]), truth[rows[kept]], answer.take(kept)))
        return outcomes
