"""A batch's limits, as ceilings on sums over its rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.rows import Inputs
from decispec.spec.arithmetic import evaluate
from decispec.spec.constraints import exact
from decispec.spec.kinds import Registry
from decispec.spec.model import Spec
from decispec.spec.sections.batch import BATCH_LIMITS, Budget, Capacity

SPEND_DIGITS = 12


@dataclass(frozen=True)
class Ceiling:
    """The sum of `weights[row, action]` over the plan is at most `bound`. A least count has weights of -1."""

    name: str
    text: str
    weights: Ints  # (rows, actions)
    bound: int
    unit: float = 1.0  # what a weight of 1 stands for
    action: int | None = None  # for a capacity

    def eased(self) -> Ceiling:
        """With room for one more."""
        return replace(self, bound=self.bound + 1)

    def used(self, picks: Ints) -> int:
        return int(self.weights[np.arange(len(picks)), picks].sum())


@dataclass(frozen=True, kw_only=True)
class SpendCeiling(Ceiling):
    """A budget. Its unit depends on how much may be spent, so it keeps what it was made from."""

    spend: Floats  # (rows, actions)
    most: Fraction

    @staticmethod
    def of(name: str, spend: Floats, most: Fraction) -> SpendCeiling:
        text = f"a spend of at most {float(most):.12g}"
        return SpendCeiling(name, text, *_whole(spend, most), spend=spend, most=most)

    def eased(self) -> Ceiling:
        return self.of(self.name, self.spend, self.most + 1)


@dataclass(frozen=True)
class Plan:
    """An action for each row of a batch, if one was found."""

    status: Status
    method: Method
    picks: Ints | None = None  # (rows,)
    gap: float = 0.0  # how much a better plan could still save

    def answer(self, risks: Floats) -> Answer:
        """The gap is spread evenly over the rows' bounds."""
        rows = len(risks)
        answer = Answer.blank(rows, 1)
        if self.picks is not None:
            totals = risks[np.arange(rows), self.picks]
            answer = Answer.optimal(self.picks[:, None].astype(np.int32), totals, self.method)
            answer.bound -= self.gap / max(rows, 1)
        answer.status[:] = self.status
        return answer


class Batch(NamedTuple):
    """What a limit is put on."""

    actions: Sequence[str]
    rows: int
    inputs: Inputs

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.actions)


CEILINGS: Registry[Callable[[Any, str, Batch], Iterator[Ceiling]]] = Registry("batch limit")


def ceilings_of(spec: Spec, rows: int, inputs: Inputs) -> list[Ceiling]:
    batch, ceilings = Batch(spec.actions, rows, inputs), list[Ceiling]()
    for i, limit in enumerate(spec.batch):
        ceilings += CEILINGS.find(limit.kind)(limit, limit.name or f"batch[{i}]", batch)
    return ceilings


@CEILINGS.register("capacity")
def _capacity(limit: Capacity, name: str, batch: Batch) -> Iterator[Ceiling]:
    action = batch.actions.index(limit.action)
    counted = (np.arange(len(batch.actions)) == action).astype(np.int64)
    share = None if limit.max_share is None else math.floor(exact(limit.max_share) * batch.rows)
    if caps := [cap for cap in (limit.max, share) if cap is not None]:
        text = f"at most {min(caps)} x {limit.action}"
        yield Ceiling(name, text, np.broadcast_to(counted, batch.shape), min(caps), 1, action)
    if limit.min:
        text = f"at least {limit.min} x {limit.action}"
        yield Ceiling(name, text, np.broadcast_to(-counted, batch.shape), -limit.min, -1, action)


@CEILINGS.register("budget")
def _budget(limit: Budget, name: str, batch: Batch) -> Iterator[Ceiling]:
    spend = np.zeros(batch.shape)
    for action, cell in limit.spend.items():
        spend[:, batch.actions.index(action)] = evaluate(cell, batch.inputs)
    yield SpendCeiling.of(name, spend, exact(limit.max))


CEILINGS.require(BATCH_LIMITS.kinds)


def _whole(spend: Floats, most: Fraction) -> tuple[Ints, int, float]:
    """Spends as whole numbers of a decimal unit, so that three times 0.1 fits in 0.3."""
    refunds = -np.minimum(spend, 0).min(1, initial=0).sum()
    spend = np.minimum(spend, 2 * (abs(float(most)) + refunds) or np.inf)  # what can never fit must not set the unit
    if not spend.any():
        return spend.astype(np.int64), -(most < 0), 1.0
    sizes = np.abs(spend)
    power = math.ceil(max(math.log10(sizes.max()) - SPEND_DIGITS, math.log10(sizes.sum()) - 17, -300))
    scaled = spend * 10.0**-power
    weights = np.rint(scaled).astype(np.int64)
    weights[(weights == 0) & (spend > 0)] = 1
    common = int(np.gcd.reduce(weights.ravel())) or 1
    unit = exact(float(f"1e{power}")) * common
    reach = int(np.abs(weights).sum()) // common + 1
    return weights // common, max(-reach, min(reach, math.floor(most / unit))), float(unit)
