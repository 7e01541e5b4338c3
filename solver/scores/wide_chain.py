"""Forward-backward for a chain whose every sequence takes a huge cost, which would drown the others in float64."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Array, Floats
from decispec.solver.scaling import ONE, exactly

_FAR = 10_000 * ONE  # a cost this far above the least has no weight


class WideChain:
    """A message is the exact cost of the cheapest way, and the log weight of all ways relative to that one."""

    def __init__(self, table: Array, pairs: Array) -> None:
        """Exact costs: (positions, labels), and (labels, labels)."""
        self._table, self._pairs = table, pairs

    def log_normaliser(self) -> int:
        least, logs = _messages(self._table, self._pairs)
        ends = least[-1] + self._table[-1]
        return int(exactly(float(np.logaddexp.reduce(logs[-1] - _above_least(ends)))) - ends.min())

    def marginals(self) -> Floats:
        """(positions, labels)"""
        before, logs_before = _messages(self._table, self._pairs)
        after, logs_after = _messages(self._table[::-1], self._pairs.T)
        logs = logs_before + logs_after[::-1] - _above_least((before + self._table + after[::-1]).T).T
        marginals: Floats = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        return marginals

    def steps(self) -> tuple[Floats, Floats]:
        """Log weights: of the first label, (labels,), and of each later one given the one before it."""
        least, logs = (each[::-1] for each in _messages(self._table[::-1], self._pairs.T))
        onward = least + self._table
        later = onward[1:, None] + self._pairs  # (positions - 1, labels before, labels)
        return logs[0] - _above_least(onward[0]), logs[1:, None] - _above_least(later.T).T


def _messages(table: Array, pairs: Array) -> tuple[Array, Floats]:
    """Of the ways to reach each label at each position, before its own cost."""
    least, logs = np.zeros(table.shape, object), np.zeros(table.shape)
    for t in range(1, len(table)):
        ways = (least[t - 1] + table[t - 1])[:, None] + pairs
        least[t], logs[t] = ways.min(0), np.logaddexp.reduce(logs[t - 1][:, None] - _above_least(ways))
    return least, logs


def _above_least(costs: Array) -> Floats:
    """Along the first axis."""
    excess = costs - costs.min(0, keepdims=True)
    is_near = excess < _FAR
    above = np.full(costs.shape, np.inf)
    above[is_near] = excess[is_near] / ONE
    return above
