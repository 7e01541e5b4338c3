"""Capacities, as a min-cost flow from rows through actions to a sink."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from decispec.solver.answer import Method, Status
from decispec.solver.arrays import Array, Floats, Ints
from decispec.solver.batch.limits import Ceiling, Plan


class Capacities:
    """A transportation problem. OR-Tools solves it rounded, and cycle cancelling (Klein, 1967) makes that exact."""

    def __init__(self, risks: Floats, ceilings: Sequence[Ceiling]) -> None:
        self.risks = risks
        rows, self.sink = risks.shape  # the actions are the nodes before the sink
        self.least, self.most = np.zeros(self.sink, np.int64), np.full(self.sink, rows + 1)
        for ceiling in ceilings:
            if ceiling.unit > 0:
                self.most[ceiling.action] = np.minimum(self.most[ceiling.action], ceiling.bound)
            else:
                self.least[ceiling.action] = np.maximum(self.least[ceiling.action], -ceiling.bound)

    def solve(self) -> Plan:
        picks = self._rounded_optimum()
        if picks is None:
            return Plan(Status.INFEASIBLE, Method.MIN_COST_FLOW)
        while (cycle := _negative_cycle(self._moves(picks))) and self._improve(picks, cycle):
            pass
        return Plan(Status.OPTIMAL, Method.MIN_COST_FLOW, picks)

    def _rounded_optimum(self) -> Ints | None:
        """OR-Tools needs whole costs. What rounding them loses is won back afterwards, in floats."""
        from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

        count, sink = len(self.risks), self.sink
        if (self.least > self.most).any() or self.least.sum() > count:
            return None
        regrets = self.risks / 2 - self.risks.min(1, keepdims=True) / 2
        # Among the actions with no limit, only a row's best can matter.
        free = np.flatnonzero((self.least == 0) & (self.most >= count))
        usable = np.isfinite(regrets)
        if len(free):
            usable[:, free] &= np.arange(len(free)) == regrets[:, free].argmin(1)[:, None]
        rows, actions = np.nonzero(usable)
        costs = regrets[rows, actions]
        scale = min(2.0**58 / (count + sink + 2), 2.0**36)
        costs = np.rint(costs / (costs.max() or 1) * scale).astype(np.int64)

        flow = SimpleMinCostFlow()
        arcs = flow.add_arcs_with_capacity_and_unit_cost(rows + sink + 1, actions, np.ones_like(rows), costs)
        flow.add_arcs_with_capacity_and_unit_cost(
            np.arange(sink), np.full(sink, sink), self.most - self.least, np.zeros(sink, np.int64)
        )
        supplies = np.r_[-self.least, self.least.sum() - count, np.ones(count, np.int64)]
        flow.set_nodes_supplies(np.arange(len(supplies)), supplies)
        status = flow.solve()
        if status == flow.INFEASIBLE:
            return None
        if status != flow.OPTIMAL:
            raise RuntimeError(f"the min-cost flow ended with {status}")
        picks: Ints = actions[flow.flows(arcs) > 0]
        return picks

    def _moves(self, picks: Ints) -> Floats:
        """The least cost of moving one row from an action to another. The sink's arcs change a count."""
        moves = np.full((self.sink + 1, self.sink + 1), np.inf)
        for action in np.unique(picks):
            own = self.risks[picks == action]
            moves[action, :-1] = (own - own[:, [action]]).min(0)
        counts = np.bincount(picks, minlength=self.sink)
        moves[:-1, -1][counts < self.most] = 0
        moves[-1, :-1][counts > self.least] = 0
        np.fill_diagonal(moves, np.inf)
        return moves

    def _improve(self, picks: Ints, cycle: list[int]) -> bool:
        """Move as many rows around the cycle as gain by it."""
        counts, room, steps = np.bincount(picks, minlength=self.sink), len(picks), []
        for source, target in pairwise(cycle):
            if target == self.sink:
                room = min(room, self.most[source] - counts[source])
            elif source == self.sink:
                room = min(room, counts[target] - self.least[target])
            else:
                rows = np.flatnonzero(picks == source)
                changes = self.risks[rows, target] - self.risks[rows, source]
                order = np.argsort(changes, kind="stable")
                steps.append((rows[order], changes[order], target))
                room = min(room, len(rows))
        changes = np.array([change[:room] for _, change, _ in steps])
        gains = int((changes.sum(0) < -1e-15 * np.abs(changes).sum(0)).cumprod().sum())
        for rows, _, target in steps:
            picks[rows[:gains]] = target
        return gains > 0

    def saving(self, picks: Ints, ceiling: Ceiling) -> float:
        """What easing one limit by one row would save: the cheapest path that uses the new room."""
        assert ceiling.action is not None
        source, target = (self.sink, ceiling.action) if ceiling.unit > 0 else (ceiling.action, self.sink)
        moves = self._moves(picks)
        distances = np.where(np.arange(len(moves)) == source, 0.0, np.inf)
        for _ in moves:
            before, distances = distances, np.minimum(distances, (distances[:, None] + moves).min(0))
            if (before == distances).all():
                break
        return max(0.0, -float(distances[target]))


def _whole(value: float) -> int:
    """Every float is a whole number of units of 2^-1074. Infinity is dearer than any path of them."""
    return int(Fraction(value) * 2**1074) if value < math.inf else 2**2200


def _negative_cycle(costs: Floats) -> list[int]:
    """Bellman-Ford. The cycle's first node is repeated at its end; no cycle is an empty list."""
    costs = costs + 1e-14 * np.abs(costs)  # a gain that is only rounding is none
    moves: Array = costs
    sizes = np.abs(costs[np.isfinite(costs) & (costs != 0)])
    if len(sizes) and -costs.min() > 1e3 * np.quantile(sizes, 0.01, method="lower"):
        moves = np.vectorize(_whole, [object])(costs)  # a distance this far below 0 would drown the small moves
    distances, came_from = np.zeros(len(moves), moves.dtype), np.zeros(len(moves), int)
    for _ in range(len(moves) + 1):
        through = distances[:, None] + moves
        if not (better := through.min(0) < distances).any():
            return []
        came_from[better], distances[better] = through.argmin(0)[better], through.min(0)[better]
    trail = [int(better.argmax())]
    while trail.count(trail[-1]) == 1:
        trail.append(int(came_from[trail[-1]]))
    cycle = trail[trail.index(trail[-1]) :][::-1]
    return cycle if math.fsum(costs[a, b] for a, b in pairwise(cycle)) < 0 else []
