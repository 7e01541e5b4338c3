"""Expected F on label sets."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.objectives import BySize, Costs, binary
from decispec.solver.scores.belief import Draws
from decispec.spec.losses import FBeta

if TYPE_CHECKING:  # numba is slow to load
    from decispec.solver.kernels.wide_f_measure import Rates

WIDE_VARIANCE = 32  # of the number of true labels. Only rows of more than 128 labels can exceed it


class ExpectedF(BySize):
    """In a set of size k, label i is worth E[(1 + b^2) y_i / (k + b^2 |Y|)] (Dembczynski et al., 2011)."""

    def __init__(self, loss: FBeta, marginals: Floats, none_is_true: Floats, sizes: tuple[int, int]) -> None:
        self.least, self.most = sizes
        self.shape = marginals.shape[1], 2
        self._marginals, self._weight = marginals, loss.beta**2
        self._empty = loss.empty * none_is_true  # what the empty set is worth

    @abstractmethod
    def _best(self, rows: Ints) -> Floats:
        """(rows, labels + 1): the greatest expected F at each size but 0."""

    @abstractmethod
    def _worth(self, rows: Ints, sizes: Ints) -> Floats:
        """(rows, labels)"""

    def __len__(self) -> int:
        return len(self._marginals)

    def bounds(self, rows: Ints) -> Floats:
        best = self._best(rows)
        best[:, 0] = self._empty[rows]
        return 1 - best

    def at(self, rows: Ints, sizes: Ints) -> Costs:
        sizes = sizes.astype(np.int64)
        worth = self._worth(rows, sizes)
        return Costs(binary(0, -worth), np.where(sizes == 0, 1 - self._empty[rows], 1.0), sizes=sizes)


class SampledF(ExpectedF):
    """Over joint samples."""

    def __init__(self, loss: FBeta, belief: Draws, sizes: tuple[int, int]) -> None:
        self._draws = belief.values
        super().__init__(loss, belief.probabilities(), (self._draws.sum(2) == 0).mean(1), sizes)

    def _best(self, rows: Ints) -> Floats:
        from decispec.solver.kernels import f_measure

        return f_measure.best_sampled(self._draws[rows], self._weight)

    def _worth(self, rows: Ints, sizes: Ints) -> Floats:
        from decispec.solver.kernels import f_measure

        return f_measure.worth_sampled(self._draws[rows], self._weight, sizes)


class IndependentF(ExpectedF):
    """A sum over the sizes that the truth may have or, in a row where those are many, an integral."""

    def __init__(self, loss: FBeta, marginals: Floats, sizes: tuple[int, int]) -> None:
        misses = 1 - marginals
        super().__init__(loss, marginals, misses.prod(1), sizes)
        self._is_wide = (marginals * misses).sum(1) > WIDE_VARIANCE

    def _best(self, rows: Ints) -> Floats:
        from decispec.solver.kernels import f_measure, wide_f_measure

        return _by_width(
            self._is_wide[rows],
            lambda p: f_measure.best_independent(p, np.sort(p), self._weight),
            lambda p: wide_f_measure.best_independent(p, np.sort(p), self._rates),
            self._marginals[rows],
        )

    def _worth(self, rows: Ints, sizes: Ints) -> Floats:
        from decispec.solver.kernels import f_measure, wide_f_measure

        return _by_width(
            self._is_wide[rows],
            lambda p, own: f_measure.worth_independent(p, self._weight, own),
            lambda p, own: wide_f_measure.worth_independent(p, self._rates, own),
            self._marginals[rows],
            sizes,
        )

    @cached_property
    def _rates(self) -> Rates:
        from decispec.solver.kernels.wide_f_measure import rates_for

        return rates_for(self.shape[0], self._weight)

    def warm_up(self) -> None:
        """Any loss compiles the same kernels, but the rows choose among them."""
        narrowest_and_widest = np.outer([0, 0.5], np.ones(self.shape[0]))
        extremes = IndependentF(FBeta(empty=0), narrowest_and_widest, (self.least, self.most))
        extremes.bounds(np.arange(2))
        extremes.at(np.arange(2), np.ones(2, int))


def _by_width(is_wide: Mask, narrow: Callable[..., Floats], wide: Callable[..., Floats], *arrays: Array) -> Floats:
    """Gives each function its own rows of the arrays, and calls none that has no rows."""
    if not is_wide.any():
        return narrow(*arrays)
    if is_wide.all():
        return wide(*arrays)
    found = wide(*(each[is_wide] for each in arrays))
    merged = np.empty((len(is_wide), found.shape[1]))
    merged[is_wide], merged[~is_wide] = found, narrow(*(each[~is_wide] for each in arrays))
    return merged
