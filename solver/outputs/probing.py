"""Small rows of probabilities to try a space with, each in the shape of a dense row."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask, Shape


def rounded(p: Floats, digits: int) -> Floats:
    """A distribution in so many decimals that still sums to 1, by largest remainders."""
    scale = 10.0**digits
    units = p * scale
    whole = np.floor(units + 1e-6)
    missing = round(scale - float(whole.sum()))
    whole[np.argsort(whole - units, kind="stable")[:missing]] += 1
    return whole / scale


def sparse_distribution(options: Ints, width: int, rng: np.random.Generator) -> Floats:
    """A distribution on a few options that stand near each other. Rules fail near the corners of the simplex."""
    count = min(len(options), int(rng.integers(2, 7)))
    reach = int(rng.choice([8, 40, len(options)]))
    near = np.roll(options, -rng.integers(len(options)))[:reach]
    shares = rounded(rng.dirichlet(np.full(count, rng.choice([1.0, 20.0]))), 2)
    p = np.zeros(width)
    p[rng.choice(near, count, replace=False)] = shares
    return p


def random_marginals(size: tuple[int, ...], rng: np.random.Generator) -> Floats:
    highest = rng.choice([0.49, 0.7, 0.98])
    density = rng.choice([1, 3 / size[-1]])
    marginals: Floats = np.round(rng.uniform(0.02, highest, size) * (rng.random(size) < density), 2)
    return marginals


class Probing(ABC):
    """Makes up rows for counterexamples, and to warm kernels up."""

    is_worth_enumerating = True  # whether trying every small decision may find one that is infeasible

    @abstractmethod
    def shapes(self, longest: int) -> list[Shape]:
        """Shapes of output, the smallest first."""

    @abstractmethod
    def flat(self, shape: Shape) -> Floats:
        """A row that favours nothing."""

    @abstractmethod
    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        """A random row, in short decimals."""

    def favouring(self, picks: Ints, shape: Shape, threshold: float) -> Floats | None:
        """A row under which each slot, taken alone, picks its part of this decision, if there is such a row."""
        return None

    def possible(self, shape: Shape) -> Mask:
        """(slots, options): the options that scores can favour."""
        return np.ones(shape, bool)


class OneDistribution(Probing):
    """A row is one distribution over the columns. `order` puts columns that are alike next to each other."""

    def __init__(self, shape: Shape, order: Ints) -> None:
        self._shape, self._order = shape, order

    def shapes(self, longest: int) -> list[Shape]:
        return [self._shape]

    def flat(self, shape: Shape) -> Floats:
        return np.full(len(self._order), 1 / len(self._order))

    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        return sparse_distribution(self._order, len(self._order), rng)


class DistributionPerSlot(Probing):
    """A row has a distribution over the options of each slot. `options` gives their number from that of the slots."""

    def __init__(self, options: Callable[[int], int]) -> None:
        self._options = options

    def shapes(self, longest: int) -> list[Shape]:
        return [(slots, self._options(slots)) for slots in range(1, longest + 1)]

    def flat(self, shape: Shape) -> Floats:
        possible = self.possible(shape)
        flat: Floats = possible / possible.sum(1, keepdims=True)
        return flat

    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        return np.array([sparse_distribution(np.flatnonzero(row), shape[1], rng) for row in self.possible(shape)])

    def favouring(self, picks: Ints, shape: Shape, threshold: float) -> Floats:
        chosen = picks[:, None] == np.arange(shape[1])
        others = ~chosen & self.possible(shape)
        runner_up = others & (others.cumsum(1) == 1)
        weights = 0.8 * chosen + 0.2 * runner_up
        favouring: Floats = weights / weights.sum(1, keepdims=True)
        return favouring
