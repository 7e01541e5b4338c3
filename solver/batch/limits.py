"""From each kind of batch limit to its ceilings."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.ceilings import Ceiling, CountCeiling, ShareDifference, ShareRatio, SpendCeiling, Tally
from decispec.solver.batch.groups import Batch, Group, split_by
from decispec.spec.constraints import exact
from decispec.spec.errors import ScoreError
from decispec.spec.kinds import Registry
from decispec.spec.sections.batch import BATCH_LIMITS, Budget, Capacity, Parity

MOST_COMPARED = 100  # groups under one parity: each pair of them is an inequality


@dataclass(frozen=True)
class Scope:
    """What one limit is put on: one of its groups or, where it need hold only on average, several as one."""

    limit: int  # its place under `batch`
    name: str
    group: Group
    places: Ints  # in the whole batch
    batch: Batch  # of these rows alone
    parts: Sequence[Ints]  # the limit's own groups, as places among these rows

    def sizes(self, cell: float | str) -> list[Fraction]:
        """In each part. Arithmetic keeps 15 digits, so that 0.1 * 30 is 3."""
        if not isinstance(cell, str):
            return [exact(cell)] * len(self.parts)
        values = self.batch.values(cell)
        return [Fraction(f"{values[part[0]]:.15g}" if len(part) else 0) for part in self.parts]

    def shares(self, share: float) -> list[Fraction]:
        written = exact(share)
        return [written * len(part) for part in self.parts]

    def count_of(self, action: str, places: Ints, group: Group) -> Tally:
        actions = self.batch.spec.actions
        counted = (np.arange(len(actions)) == actions.index(action)).astype(np.int64)
        return Tally(self.limit, group, places, np.broadcast_to(counted, (len(places), len(actions))))


CEILINGS: Registry[Callable[[Any, Scope], Iterator[Ceiling]]] = Registry("batch limit")


def scopes_of(batch: Batch, on_average: bool = False) -> Iterator[Scope]:
    """`on_average` tells groups apart only by inputs with `values`, which are all that a policy can price."""
    for i, limit in enumerate(batch.spec.batch):
        kept = [name for name in limit.per if not on_average or batch.spec.text_inputs.get(name)]
        for places in batch.groups(kept) if len(batch) or not limit.per else ():
            own = batch if len(places) == len(batch) else batch.take(places)
            parts = [np.arange(len(own))] if len(kept) == len(limit.per) else own.groups(limit.per)
            yield Scope(i, limit.title(i), own.group_at(0, kept), places, own, parts)


def ceilings_in(scope: Scope) -> Iterator[Ceiling]:
    limit = scope.batch.spec.batch[scope.limit]
    return CEILINGS.find(limit.kind)(limit, scope)


def ceilings_of(batch: Batch) -> list[Ceiling]:
    return [ceiling for scope in scopes_of(batch) for ceiling in ceilings_in(scope)]


def counts_in_parts(limit: Capacity, scope: Scope) -> Iterator[tuple[int, list[int]]]:
    """(sign, counts) for each side that is declared. The sign is 1 for greatest counts, and -1 for least ones."""
    sides: list[tuple[int, float | str | None, float | None, Callable[[tuple[Fraction, ...]], int]]] = [
        (1, limit.max, limit.max_share, lambda sizes: math.floor(min(sizes))),
        (-1, limit.min, limit.min_share, lambda sizes: math.ceil(max(sizes))),
    ]
    for sign, size, share, strictest in sides:
        given = ([] if size is None else [scope.sizes(size)]) + ([] if share is None else [scope.shares(share)])
        if given:
            yield sign, list(map(strictest, zip(*given, strict=True)))


@CEILINGS.register("capacity")
def _capacity(limit: Capacity, scope: Scope) -> Iterator[Ceiling]:
    tally = scope.count_of(limit.action, scope.places, scope.group)
    for sign, counts in counts_in_parts(limit, scope):
        count = sum(counts)
        if sign > 0 or count > 0:
            yield CountCeiling(
                name=scope.name,
                group=scope.group,
                tally=tally,
                action=scope.batch.spec.actions.index(limit.action),
                action_name=limit.action,
                sign=sign,
                count=count,
            )


@CEILINGS.register("budget")
def _budget(limit: Budget, scope: Scope) -> Iterator[Ceiling]:
    actions = scope.batch.spec.actions
    spend: Floats = np.zeros((len(scope.batch), len(actions)))
    for action, cell in limit.spend.items():
        spend[:, actions.index(action)] = scope.batch.values(cell)
    most = sum(scope.sizes(limit.max), Fraction())
    yield SpendCeiling(name=scope.name, group=scope.group, limit=scope.limit, rows=scope.places, spend=spend, most=most)


@CEILINGS.register("parity")
def _parity(limit: Parity, scope: Scope) -> Iterator[Ceiling]:
    tallies = [
        scope.count_of(limit.action, scope.places[own], {**scope.group, **scope.batch.group_at(own[0], [limit.by])})
        for own in split_by(scope.batch.codes([limit.by]))
        if len(own)
    ]
    if len(tallies) > MOST_COMPARED:
        cause = f"{scope.name!r} compares at most {MOST_COMPARED} groups, and {limit.by!r} has {len(tallies):,} values"
        raise ScoreError(cause)
    subject = f"shares of {limit.action} by {limit.by}"
    for kind, size in ((ShareDifference, limit.max_difference), (ShareRatio, limit.min_ratio)):
        if size is not None:
            yield kind(name=scope.name, group=scope.group, counts=tallies, subject=subject, limit=exact(size))


CEILINGS.require(BATCH_LIMITS.kinds)
