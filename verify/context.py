"""What the rules of one run share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Control
from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.outputs import space_of
from decispec.solver.priced import head_of
from decispec.solver.rows import Block, Rows
from decispec.solver.search.feasibility import Prover
from decispec.solver.work import Work
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision
from decispec.spec.supply import Supply
from decispec.verify import budgets
from decispec.verify.sample import Sample
from decispec.verify.scoring.declared import definition_of, scoring_faults
from decispec.verify.situations import Situations
from decispec.verify.symbolic.catalogue import RuleError

if TYPE_CHECKING:  # sympy is slow to load
    from decispec.verify.symbolic.derivation import Derivation

_ROWS_AT_ONCE = 500


class Decided(NamedTuple):
    """Some sampled rows, with their truth and the decision that they get."""

    block: Block
    truth: Ints
    answer: Answer


class Context:
    """A spec, perhaps a sample of its scores, and whatever more than one rule works out from them."""

    def __init__(self, spec: Spec, sample: Sample | None = None, is_priced: bool = False) -> None:
        self.spec, self.sample, self._is_priced = spec, sample, is_priced
        self.is_well_formed = True
        self._probe_work = Work(budgets.PROBE_WORK)

    @cached_property
    def head(self) -> Head:
        """Without the limits on a batch, which say nothing of one row, and as a rule without their prices."""
        return head_of(self.spec.replace(batch=(), policy=self.spec.policy if self._is_priced else None), "plain")

    @cached_property
    def situations(self) -> Situations:
        return Situations.of(self.spec)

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

    @property
    def has_cost_table(self) -> bool:
        """Whether each action has a cost under each label, and the scores give a distribution over those."""
        return self.spec.traits.has_actions and self.spec.supply is Supply.DISTRIBUTION

    @cached_property
    def matrix(self) -> Floats | None:
        """(actions, labels): that table, where it is the same for every row of scores."""
        return self.matrix_at({}) if self.has_cost_table and not self.head.action_loss.formulas else None

    def matrix_at(self, inputs: Mapping[str, float | str]) -> Floats:
        numbers = {name: value for name, value in inputs.items() if not isinstance(value, str)}
        return self.head.action_loss.table_at(numbers)

    def blocks(self, scores: Any, inputs: Mapping[str, float | str] | None = None) -> Iterator[Block]:
        return iter(self.head.blocks(Rows(scores, inputs=inputs)))

    def solve(self, block: Block, work: Work | None = None) -> Answer:
        return self.head.solve(block, Control(work=work or self._probe_work))[0]

    def output(self, block: Block, picks: Ints) -> Decision:
        """One decision, in plain Python."""
        return self.head.space.outputs(picks[None], self.head.shape(block))[0]

    @cached_property
    def decided(self) -> list[Decided]:
        """As many of the labelled rows as the budget allows."""
        labelled = list(self.sample.labelled()) if self.sample else []
        numbers = sum(block.values.size for block, _ in labelled)
        stride = 1 + numbers // budgets.DECIDED_NUMBERS
        work = Work(budgets.AUDIT_WORK)
        decided: list[Decided] = []
        for block, truth in labelled:
            spaced = np.arange(0, len(truth), stride)
            for rows in np.array_split(spaced, 1 + len(spaced) // _ROWS_AT_ONCE):
                if work.is_spent:
                    return decided
                answer = self.solve(block.take(rows), work)
                if (kept := answer.decided).any():
                    decided.append(Decided(block.take(rows[kept]), truth[rows[kept]], answer.take(kept)))
        return decided
