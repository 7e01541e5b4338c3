"""A chain CRF: its potentials as costs, its normaliser and its marginals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.spec.fields import in_order
from decispec.spec.model import Spec

LONG = 4096  # positions; so few such rows fit in a block that they gain nothing from going side by side


@dataclass(frozen=True)
class Chain:
    """A linear-chain CRF (Lafferty, McCallum and Pereira, 2001). Costs are its potentials negated."""

    pairs: Floats  # (labels, labels): `pairs[a, b]` is paid when b follows a
    start: Floats  # (labels,)
    end: Floats  # (labels,)

    @staticmethod
    def of(spec: Spec) -> Chain:
        scores, labels = spec.scores, spec.output.labels
        assert scores.transitions is not None
        pairs = [in_order(row, labels) for row in in_order(scores.transitions, labels)]
        start, end = (in_order(ends, labels) if ends else [0.0] * len(labels) for ends in (scores.start, scores.end))
        return Chain(-np.array(pairs), -np.array(start), -np.array(end))

    @property
    def favours_nothing(self) -> bool:
        """Whether the positions are independent."""
        return all(costs.min() == costs.max() for costs in (self.pairs, self.start, self.end))

    def costs(self, emissions: Floats) -> Floats:
        """Each position's costs, counted from its best emission so that a common offset loses no digits."""
        from decispec.solver.kernels.forward import emission_costs

        return emission_costs(emissions, self.start, self.end)

    def log_normaliser(self, costs: Floats) -> Floats:
        from decispec.solver.kernels.forward import log_normalisers, scaled_log_normalisers

        if costs.shape[1] > LONG:
            return log_normalisers(costs, self.pairs)
        result: Floats = scaled_log_normalisers(costs, self.pairs)
        if (unsafe := np.isnan(result)).any():
            result[unsafe] = log_normalisers(costs[unsafe], self.pairs)
        return result

    def marginals(self, emissions: Floats) -> Floats:
        from decispec.solver.kernels.forward import marginals

        return marginals(self.costs(emissions), self.pairs)

    def is_void(self, emissions: Floats) -> Mask:
        """Rows in which every sequence is impossible."""
        if all(np.isfinite(costs).all() for costs in (self.pairs, self.start, self.end)):
            return np.zeros(len(emissions), bool)
        possible = emissions > -np.inf
        sample = possible[:1] if possible.all() else possible
        void = self.log_normaliser(self.costs(np.where(sample, 0.0, -np.inf))) == -np.inf
        return np.broadcast_to(void, len(emissions))
