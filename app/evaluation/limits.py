"""How much of each batch limit a rule uses. Limits count every row once, whatever its truth and its weight."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from decispec.evaluation.figures import LimitUse
from decispec.solver.arrays import Ints, Mask
from decispec.solver.batch.ceilings import Ceiling, Tally
from decispec.solver.batch.groups import worded
from decispec.solver.batch.limits import Scope, ceilings_in, ceilings_of, scopes_of
from decispec.solver.problem import Problem
from decispec.solver.scores.bad_rows import OUT_OF_RANGE
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import ScoreError

# A policy's prices and these rows each err by about one standard deviation, so this is two of their difference.
_DEVIATIONS = 3
_ENOUGH_GROUPS = 8  # to take a spread from the groups themselves


class Limits:
    """On the rows of one batch that have a decision. `actions` is (rows,), over all the rows that came in."""

    def __init__(self, problem: Problem, blocks: Blocks, are_decided: Mask) -> None:
        batch, _ = problem.batch_of(list(blocks), blocks)
        for _, odd, cause in batch.uneven_groups():
            raise ScoreError(cause, int(batch.rows[odd]), OUT_OF_RANGE)
        self._batch, self._is_priced = batch.take(are_decided[batch.rows]), problem.spec.policy is not None

    @cached_property
    def _pooled(self) -> list[tuple[Scope, Ceiling]]:
        return [(scope, each) for scope in scopes_of(self._batch, on_average=True) for each in ceilings_in(scope)]

    @cached_property
    def _binding(self) -> list[Ceiling]:
        """Those that the decoder is held to: in every group or, under a policy, on average."""
        return [ceiling for _, ceiling in self._pooled] if self._is_priced else ceilings_of(self._batch)

    def hold(self, actions: Ints) -> bool:
        picks = actions[self._batch.rows]
        return all(ceiling.holds(picks) for ceiling in self._binding)

    def are_broken(self, actions: Ints) -> bool:
        """A policy keeps to its limits only up to chance, so under one every rule has that much room."""
        if not self._is_priced:
            return not self.hold(actions)
        picks = actions[self._batch.rows]
        return any(_is_clearly_broken(scope, ceiling, picks) for scope, ceiling in self._pooled)

    def uses(self, rule: str, actions: Ints) -> Iterator[LimitUse]:
        picks = actions[self._batch.rows]
        for scope, ceiling in self._pooled:
            groups = list(_in_each_group(scope, ceiling))
            used = [each.used(picks) for each in groups] or [ceiling.used(picks)]
            count = len(scope.parts) if ceiling.is_a_sum else 1
            broken = sum(not each.holds(picks) for each in groups)
            yield LimitUse(
                name=f"{scope.name}, {worded(scope.group)}" if scope.group else scope.name,
                rule=rule,
                is_a_least=ceiling.is_a_least,
                limit=ceiling.bound / count,
                used=ceiling.used(picks) / count,
                per=[name for name in self._batch.spec.batch[scope.limit].per if name not in scope.group],
                groups=len(scope.parts),
                lowest=float(min(used)),
                highest=float(max(used)),
                groups_beyond=broken,
                is_broken=_is_clearly_broken(scope, ceiling, picks) if self._is_priced else broken > 0,
            )


def _in_each_group(scope: Scope, pooled: Ceiling) -> Iterator[Ceiling]:
    for part in scope.parts:
        own = replace(scope, places=scope.places[part], batch=scope.batch.take(part), parts=[np.arange(len(part))])
        yield from (each for each in ceilings_in(own) if each.is_a_least == pooled.is_a_least)


def _is_clearly_broken(scope: Scope, ceiling: Ceiling, picks: Ints) -> bool:
    if ceiling.holds(picks):
        return False

    def deviation(tally: Tally) -> float:
        """Of its sum, on other rows from the same source. Groups such as days differ in size, too."""
        terms = tally.terms(picks).astype(float)
        by_row = float(terms.std()) * math.sqrt(len(terms))
        if not ceiling.is_a_sum or len(scope.parts) < _ENOUGH_GROUPS:
            return by_row
        excesses = [each.used(picks) - each.bound for each in _in_each_group(scope, ceiling)]
        return max(by_row, float(np.std(excesses)) * math.sqrt(len(excesses)) / tally.unit)

    sums = {tally: (tally.of(picks), deviation(tally)) for tally in ceiling.tallies}
    return any(
        sum(factor * sums[tally][0] for tally, factor in factors.items()) - bound
        > _DEVIATIONS * math.hypot(*(factor * sums[tally][1] for tally, factor in factors.items()))
        for factors, bound in ceiling.inequalities()
    )
