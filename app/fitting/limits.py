"""A spec's batch limits, over the rows that a policy is fitted on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.batch.ceilings import Ceiling, Tally
from decispec.solver.batch.groups import Batch
from decispec.solver.batch.limits import Scope, ceilings_in, scopes_of
from decispec.solver.batch.system import System
from decispec.solver.problem import Problem
from decispec.solver.rows import Block
from decispec.solver.scores.bad_rows import OUT_OF_RANGE
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import ScoreError
from decispec.spec.sections.policy import Charge, GroupPrice


@dataclass(frozen=True)
class Limits:
    """Rows that no action is left for use nothing under any prices, and are not in the batch."""

    batch: Batch
    risks: Floats  # (rows, actions), in the order of the batch
    ceilings: Sequence[tuple[Scope, Ceiling]]
    system: System

    @staticmethod
    def of(problem: Problem, passed: list[Block], blocks: Blocks) -> Limits:
        batch, risks = problem.batch_of(passed, blocks)
        for _, odd, cause in batch.uneven_groups():
            raise ScoreError(cause, int(batch.rows[odd]), OUT_OF_RANGE)
        if not (has_action := np.asarray(np.isfinite(risks).any(1))).any():
            raise ScoreError("no action is left for any of the rows")
        batch, risks = batch.take(has_action), risks[has_action]
        ceilings = [(scope, each) for scope in scopes_of(batch, on_average=True) for each in ceilings_in(scope)]
        return Limits(batch, risks, ceilings, System.of([each for _, each in ceilings], *risks.shape))

    def by_tally(self, prices: Floats) -> dict[Tally, float]:
        """From a price for each inequality, to one for each of the user's own units."""
        of_sums = (prices @ self.system.matrix)[:-1].tolist()
        return {tally: price / tally.unit for tally, price in zip(self.system.tallies, of_sums, strict=True)}

    def charges(self, prices: Floats) -> list[Charge]:
        by_tally = self.by_tally(prices)
        return [self._charge(index, by_tally) for index in range(len(self.batch.spec.batch))]

    def _charge(self, index: int, prices: dict[Tally, float]) -> Charge:
        spec = self.batch.spec
        limit = spec.batch[index]
        listed = [name for name in (*limit.per, *limit.compared) if spec.text_inputs.get(name)]
        found = [
            GroupPrice(group=[tally.group[name] for name in listed], price=stored(price))
            for tally, price in prices.items()
            if tally.limit == index
        ]
        found.sort(key=lambda each: list(each.group))
        return Charge(name=limit.title(index), use=limit.use, per=listed, prices=found)


def stored(price: float) -> float:
    return float(f"{price:.12g}")
