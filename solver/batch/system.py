"""Ceilings as one linear system: rows add to sums, and inequalities hold between the sums."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.batch.ceilings import Ceiling, Tally

if TYPE_CHECKING:  # it is slow to load
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class System:
    """`matrix @ sums <= bounds`. For each limit, a row adds its action's weight to one sum."""

    tallies: Sequence[Tally]  # one for each sum but the last, which takes the rows that a limit leaves out
    targets: Ints  # (limits, rows)
    weights: Ints  # (limits, rows, actions)
    matrix: csr_array  # (inequalities, sums), whole numbers
    bounds: Array  # (inequalities,)

    @staticmethod
    def of(ceilings: Sequence[Ceiling], rows: int, actions: int) -> System:
        from scipy.sparse import csr_array

        inequalities = [each for ceiling in ceilings for each in ceiling.inequalities()]
        tallies = list(dict.fromkeys(tally for each in inequalities for tally in each.factors))
        limits = sorted({tally.limit for tally in tallies})
        targets = np.full((len(limits), rows), len(tallies))
        weights = np.zeros((len(limits), rows, actions), np.int64)
        for i, tally in enumerate(tallies):
            targets[limits.index(tally.limit), tally.rows] = i
            weights[limits.index(tally.limit), tally.rows] = tally.weights
        place = {tally: i for i, tally in enumerate(tallies)}
        cells = [(i, place[tally], by) for i, each in enumerate(inequalities) for tally, by in each.factors.items()]
        down, across, factors = np.array([cell for cell in cells if cell[2]], np.int64).reshape(-1, 3).T
        matrix = csr_array((factors, (down, across)), shape=(len(inequalities), len(tallies) + 1))
        return System(tallies, targets, weights, matrix, np.array([each.bound for each in inequalities], np.int64))

    def sums(self, picks: Ints, rows: Ints | None = None) -> Ints:
        """Over all the rows, or over these."""
        rows = np.arange(len(picks)) if rows is None else rows
        sums = np.zeros(self.matrix.shape[1], np.int64)
        np.add.at(sums, self.targets[:, rows].ravel(), self.weights[:, rows, picks[rows]].ravel())
        return sums

    def room(self, sums: Ints) -> Array:
        """(inequalities,): negative where one is broken."""
        room: Array = self.bounds - self.matrix @ sums
        return room

    def charges(self, prices: Floats) -> Floats:
        """(rows, actions): what each action pays, at a price for each inequality."""
        charges: Floats = np.einsum("lr,lra->ra", (prices @ self.matrix)[self.targets], self.weights)
        return charges

    def gross_charges(self, prices: Floats) -> Floats:
        """The same with nothing cancelling, which is what its rounding is a share of."""
        return replace(self, matrix=abs(self.matrix), weights=np.abs(self.weights)).charges(prices)

    def row_effects(self) -> Floats:
        """(inequalities,): about what one row can do to each."""
        sums, targets = self.matrix.shape[1], self.targets.ravel()
        fullest = np.bincount(targets, np.abs(self.weights).max(2).ravel(), sums)  # if every row added its most
        effects = abs(self.matrix) @ (fullest / np.maximum(np.bincount(targets, minlength=sums), 1))
        return np.where(effects > 0, effects, 1.0)

    @property
    def compares(self) -> Mask:
        """(inequalities,): which hold one sum against another."""
        return np.asarray(np.diff(self.matrix.indptr) > 1)

    def comparisons(self, tally: Tally) -> Iterator[tuple[Tally, int, int, int]]:
        """Each `factor * tally + others_factor * other <= bound` that holds it down, with the other first."""
        place = self.tallies.index(tally)
        for i in np.flatnonzero(self.compares & (self.matrix[:, [place]].toarray()[:, 0] > 0)):
            cells = slice(self.matrix.indptr[i], self.matrix.indptr[i + 1])
            factors = dict(zip(self.matrix.indices[cells].tolist(), self.matrix.data[cells].tolist(), strict=True))
            factor = factors.pop(place)
            ((other, others_factor),) = factors.items()
            yield self.tallies[other], factor, others_factor, int(self.bounds[i])

    def within(self, tallies: Sequence[Tally], lowest: Sequence[int], highest: Sequence[int]) -> System:
        """With these sums also held to a range each."""
        from scipy.sparse import eye_array, vstack

        own = eye_array(self.matrix.shape[1], dtype=np.int64, format="csr")[list(map(self.tallies.index, tallies))]
        bounds = np.concatenate([self.bounds, highest, np.negative(lowest)])
        return replace(self, matrix=vstack([self.matrix, own, -own], format="csr"), bounds=bounds)

    def among(self, places: Ints, rows: int) -> System:
        """With its rows at these places among so many, and the others using nothing."""
        targets = np.full((len(self.targets), rows), len(self.tallies))
        weights = np.zeros((len(self.weights), rows, self.weights.shape[2]), np.int64)
        targets[:, places], weights[:, places] = self.targets, self.weights
        return replace(self, targets=targets, weights=weights)

    def sampled(self, rows: Ints) -> System:
        """A likeness of it on some of the rows."""
        bounds = self.bounds * (len(rows) / self.targets.shape[1])
        return replace(self, targets=self.targets[:, rows], weights=self.weights[:, rows], bounds=bounds)
