"""A chain CRF: its potentials as costs, its normaliser and its marginals."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from decispec.solver.arrays import Array, Floats, Mask
from decispec.solver.constraints.limits import AllowedSteps
from decispec.solver.kernels.records import HUGE, Posterior, Roles
from decispec.solver.objectives import Costs, Origin, Terms
from decispec.solver.scaling import NEVER, all_exactly
from decispec.solver.scores.wide_chain import WideChain
from decispec.spec.fields import in_order
from decispec.spec.model import Spec

LONG = 4096  # positions; so few such rows fit in a block that they gain nothing from going side by side
_ORDINARY = 100  # a cost for each position, which a long sequence may add up to a huge one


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

    @staticmethod
    def independent(labels: int) -> Chain:
        return Chain(np.zeros((labels, labels)), np.zeros(labels), np.zeros(labels))

    @property
    def favours_nothing(self) -> bool:
        """Whether the positions are independent."""
        return all(costs.min() == costs.max() for costs in (self.pairs, self.start, self.end))

    @cached_property
    def _levelled(self) -> Chain:
        """The same distribution with no huge gain, so that only a sequence which takes a huge cost loses digits."""
        return Chain(_levelled(self.pairs), _levelled(self.start), _levelled(self.end))

    def surprisals(self, emissions: Floats) -> Costs:
        """-log P(sequence)."""

        @cache
        def terms(row: int) -> Terms:
            return Terms(self._layers(emissions[row]), self.pairs, self._wide(emissions[row]).log_normaliser())

        table = self._table(emissions)
        origin = Origin(terms, np.arange(len(table)))
        return Costs(table, self._log_normaliser(table), self._levelled.pairs, origin=origin)

    def marginals(self, emissions: Floats) -> Floats:
        from decispec.solver.kernels.forward import marginals

        result, log_normalisers = marginals(self._table(emissions), self._levelled.pairs)
        for row in np.flatnonzero(log_normalisers < -max(HUGE, _ORDINARY * emissions.shape[1])):
            result[row] = self._wide(emissions[row]).marginals()
        return result

    def posterior(self, emissions: Floats, steps: AllowedSteps, roles: Roles) -> Posterior:
        """Given that only these steps are taken.

        If no such sequence has any probability, those with the fewest impossible parts share it.
        """
        from decispec.solver.kernels.forward import backward_logs
        from decispec.solver.kernels.tag_spans import fill_posterior, scaled_posterior

        masks = steps.follow, steps.start, steps.end
        given = Chain(*(np.where(may, costs, np.inf) for may, costs in zip(masks, self._parts, strict=True)))
        table, pairs = given._table(emissions), given._levelled.pairs
        posterior, is_unsafe = scaled_posterior(table, pairs, roles)
        for row in np.flatnonzero(is_unsafe).tolist():
            onward, log_normaliser = backward_logs(table[row], pairs)
            if log_normaliser > -max(HUGE, _ORDINARY * emissions.shape[1]):
                first, later = onward[0], onward[1:, None] - pairs
            else:
                first, later = self._wide_within(emissions[row], steps).steps()
            fill_posterior(_softmax(first), _softmax(later), roles, posterior, row)
        return posterior

    @property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        return self.pairs, self.start, self.end

    def _wide_within(self, emissions: Floats, steps: AllowedSteps) -> WideChain:
        """A step that is not allowed costs more than any number of impossible parts."""

        def barred(may: Mask) -> Array:
            return np.asarray((~may).astype(object) * (NEVER << 64))

        table = all_exactly(self._layers(emissions)).sum(0)
        table[0] += barred(steps.start)
        table[-1] += barred(steps.end)
        return WideChain(table, all_exactly(self.pairs) + barred(steps.follow))

    def _table(self, emissions: Floats) -> Floats:
        """Each position's costs, counted from its best emission so that a common offset loses no digits."""
        from decispec.solver.kernels.forward import fill_emission_costs

        table = np.empty(emissions.shape)
        fill_emission_costs(np.ascontiguousarray(emissions), self._levelled.start, self._levelled.end, table)
        return table

    def _log_normaliser(self, table: Floats) -> Floats:
        from decispec.solver.kernels import forward, long_chain

        pairs = self._levelled.pairs
        result: Floats = (long_chain if table.shape[1] > LONG else forward).scaled_log_normalisers(table, pairs)
        if (unsafe := np.isnan(result)).any():
            result[unsafe] = forward.log_normalisers(table[unsafe], pairs)
        return result

    def _layers(self, emissions: Floats) -> Floats:
        """(3, positions, labels): one row's costs to emit, to start and to end."""
        layers = np.zeros((3, *emissions.shape))
        layers[0], layers[1, 0], layers[2, -1] = -emissions, self.start, self.end
        return layers

    def _wide(self, emissions: Floats) -> WideChain:
        return WideChain(all_exactly(self._layers(emissions)).sum(0), all_exactly(self.pairs))

    def is_void(self, emissions: Floats) -> Mask:
        """Rows in which every sequence is impossible."""
        if all(np.isfinite(costs).all() for costs in (self.pairs, self.start, self.end)):
            return np.zeros(len(emissions), bool)
        possible = emissions > -np.inf
        sample = possible[:1] if possible.all() else possible
        void = self._log_normaliser(self._table(np.where(sample, 0.0, -np.inf))) == -np.inf
        return np.broadcast_to(void, len(emissions))


def _softmax(logs: Floats) -> Floats:
    """Over the last axis. It is 0 where all are impossible."""
    top = logs.max(-1, keepdims=True)
    weights = np.exp(logs - np.where(top > -np.inf, top, 0))
    return np.ascontiguousarray(weights / np.maximum(weights.sum(-1, keepdims=True), 1))


def _levelled(costs: Floats) -> Floats:
    least = float(costs.min())
    return costs - least if _ORDINARY < abs(least) < np.inf else costs
