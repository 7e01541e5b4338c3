"""Capacities, as a min-cost flow from rows through actions to a sink."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.batch.ceilings import CountCeiling
from decispec.solver.batch.plan import Plan
from decispec.solver.batch.turns import Turns
from decispec.solver.objectives import Ties
from decispec.solver.scaling import NEVER, exactly, magnitude, nearest_float, quarter_gaps, scaled

_COST_BITS = 36
_FEWER_BITS = 8  # at each try, while OR-Tools finds the costs too large


class Capacities:
    """A transportation problem. OR-Tools solves it rounded, and cycle cancelling (Klein, 1967) makes that exact.

    Its nodes are the actions with a limit, then one for each row's best among the others, and then the sink.
    """

    def __init__(self, risks: Floats, ceilings: Sequence[CountCeiling], ties: Ties, control: Control) -> None:
        count, self._ties, self._control = len(risks), ties, control
        self._limited = sorted({ceiling.action for ceiling in ceilings})
        self._actions = np.tile(np.array(self._limited, int), (count, 1))  # (rows, nodes)
        if len(free := np.delete(np.arange(risks.shape[1]), self._limited)):
            self._actions = np.column_stack([self._actions, free[ties.winners(risks[:, free])]])
        self.risks = np.take_along_axis(risks, self._actions, 1)
        self.sink = self.risks.shape[1]
        self.least, self.most = np.zeros(self.sink, np.int64), np.full(self.sink, count + 1)
        for ceiling in ceilings:
            node = self._limited.index(ceiling.action)
            if ceiling.sign > 0:
                self.most[node] = min(int(self.most[node]), max(ceiling.count, -1))
            else:
                self.least[node] = max(int(self.least[node]), min(ceiling.count, count + 1))

    def solve(self) -> Plan:
        """The status is unknown if OR-Tools gives no flow, and does not say that there is none."""
        if (self.least > self.most).any() or self.least.sum() > len(self.risks):
            return Plan(Status.INFEASIBLE, Method.MIN_COST_FLOW)
        regrets = self.risks / 2 - self.risks.min(1, keepdims=True) / 2
        status, nodes = self._rounded_optimum(regrets, np.isfinite(regrets))
        if nodes is None:
            return Plan(status, Method.MIN_COST_FLOW)
        with np.errstate(over="ignore"):
            paid = regrets[np.arange(len(nodes)), nodes].sum()
        if 0 < paid < regrets[np.isfinite(regrets)].max():  # masks set the scale, and no better plan takes them
            _, finer = self._rounded_optimum(regrets, regrets <= paid)
            nodes = nodes if finer is None else finer
        return Plan(Status.OPTIMAL, Method.MIN_COST_FLOW, self._settled(nodes))

    def settle(self, picks: Ints) -> Ints:
        """From any plan within the capacities to the best, with ties served in the order of the rows."""
        return self._settled(self._nodes(picks))

    def saving(self, picks: Ints, ceiling: CountCeiling) -> float:
        """What easing one limit by one row would save: the cheapest path that uses the new room."""
        node = self._limited.index(ceiling.action)
        source, target = (self.sink, node) if ceiling.sign > 0 else (node, self.sink)
        starts = np.full(self.sink + 1, NEVER, object)
        starts[source] = 0
        distances, _ = _shortest_paths(self._moves(self._nodes(picks)), starts)
        return nearest_float(max(0, -int(distances[target])))

    def _nodes(self, picks: Ints) -> Ints:
        is_picked = self._actions == picks[:, None]
        nodes: Ints = np.where(is_picked.any(1), is_picked.argmax(1), self.sink - 1)
        return nodes

    def _rounded_optimum(self, regrets: Floats, usable: Mask) -> tuple[Status, Ints | None]:
        contends = self._contenders(np.where(usable, regrets, np.inf))
        status, found = self._flow(regrets[contends], usable[contends])
        if found is None:
            return status, None
        nodes = np.full(len(regrets), self.sink - 1)
        nodes[contends] = found
        return status, nodes

    def _contenders(self, regrets: Floats) -> Mask:
        """The rows that a best plan may need to give a limited action. The others take their best unlimited one.

        If the limited actions have n places in all, each can be filled from the n rows that it costs least extra:
        one of those is always left to swap with any other, and a swap changes no count.
        """
        places = int(self.most[: len(self._limited)].sum())  # more than the rows, where an action has only a `min`
        are_all_limited = self.sink == len(self._limited)
        if are_all_limited or not 0 < places < len(regrets):
            return np.ones(len(regrets), bool)
        contends: Mask = regrets[:, -1] == np.inf  # these have no unlimited action
        others = np.flatnonzero(~contends)
        for node in range(self.sink - 1):
            extra = regrets[others, node] - regrets[others, -1]
            contends[others[np.argpartition(extra, min(places, len(others)) - 1)[:places]]] = True
        return contends

    def _flow(self, regrets: Floats, usable: Mask) -> tuple[Status, Ints | None]:
        """Any flow will do, since what rounding the costs loses is won back afterwards."""
        from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

        count, sink = len(regrets), self.sink
        rows, nodes = np.nonzero(usable)
        costs = regrets[rows, nodes]
        supplies = np.r_[-self.least, self.least.sum() - count, np.ones(count, np.int64)]
        # OR-Tools multiplies the costs by the number of nodes, and its prices add up along a path through the actions.
        room = 60 - len(supplies).bit_length() - sink.bit_length()
        for bits in range(min(_COST_BITS, room), -_FEWER_BITS - 1, -_FEWER_BITS):  # at the last, every cost is 0
            whole = scaled(costs, magnitude(costs.max(keepdims=True)) - bits).whole
            flow = SimpleMinCostFlow()
            arcs = flow.add_arcs_with_capacity_and_unit_cost(rows + sink + 1, nodes, np.ones_like(rows), whole)
            flow.add_arcs_with_capacity_and_unit_cost(
                np.arange(sink), np.full(sink, sink), self.most - self.least, np.zeros(sink, np.int64)
            )
            flow.set_nodes_supplies(np.arange(len(supplies)), supplies)
            status = flow.solve()
            if status == flow.OPTIMAL:
                return Status.FEASIBLE, nodes[flow.flows(arcs) > 0]
            if status == flow.INFEASIBLE:
                return Status.INFEASIBLE, None
            if status != flow.BAD_COST_RANGE:
                break
        return Status.UNKNOWN, None

    def _settled(self, nodes: Ints) -> Ints:
        moves = self._moves(nodes)
        while True:
            self._control.check()
            prices, cycle = _shortest_paths(moves, np.zeros(len(moves), object))
            if not cycle:
                break
            self._improve(nodes, cycle)
            self._update(moves, nodes, cycle[1:])
        self._serve_in_order(nodes, moves, prices)
        return self._actions[np.arange(len(nodes)), nodes]

    def _moves(self, nodes: Ints) -> Array:
        """The exact least cost of moving one row from a node to another. The sink's arcs change a count."""
        moves = np.full((self.sink + 1, self.sink + 1), NEVER, object)
        self._update(moves, nodes, range(self.sink))
        return moves

    def _update(self, moves: Array, nodes: Ints, changed: Iterable[int]) -> None:
        for node in set(changed) - {self.sink}:
            own, moves[node] = self.risks[nodes == node], NEVER
            for target in np.flatnonzero(own.min(0, initial=np.inf) < np.inf):
                if target != node:
                    row = _cheapest(own[:, target], own[:, node])[0]
                    moves[node, target] = exactly(own[row, target]) - exactly(own[row, node])
            moves[node, self.sink] = 0 if len(own) < self.most[node] else NEVER
            moves[self.sink, node] = 0 if len(own) > self.least[node] else NEVER

    def _improve(self, nodes: Ints, cycle: list[int]) -> None:
        """Move as many rows around the cycle as gain by it."""
        counts, room, steps = np.bincount(nodes, minlength=self.sink), len(nodes), []
        for source, target in pairwise(cycle):
            if target == self.sink:
                room = min(room, self.most[source] - counts[source])
            elif source == self.sink:
                room = min(room, counts[target] - self.least[target])
            else:
                rows = np.flatnonzero(nodes == source)
                gaps = quarter_gaps(self.risks[rows, target], self.risks[rows, source])
                steps.append((rows[np.argsort(gaps, kind="stable")], source, target))
                room = min(room, len(rows))

        def change(rank: int) -> int:
            return sum(exactly(self.risks[rows[rank], b]) - exactly(self.risks[rows[rank], a]) for rows, a, b in steps)

        gains = bisect_left(range(room), 0, key=change)
        for rows, _, target in steps:
            nodes[rows[:gains]] = target

    def _serve_in_order(self, nodes: Ints, moves: Array, prices: Array) -> None:
        """The best plans are those that differ from this one by moves that cost nothing at the prices."""
        is_level = moves + prices[:, None] == prices
        options = nodes[:, None] == np.arange(self.sink)
        for node in range(self.sink):
            rows = np.flatnonzero(nodes == node)
            for target in np.flatnonzero(is_level[node, :-1]):
                options[rows[_cheapest(self.risks[rows, target], self.risks[rows, node])], target] = True
        counts, may_vary = np.bincount(nodes, minlength=self.sink), prices[:-1] == prices[-1]
        spare, room = (counts - self.least) * may_vary, (self.most - counts) * may_vary
        rows = np.flatnonzero(options.sum(1) > 1)
        wishes = np.lexsort((self._actions[rows] * (-1 if self._ties.last else 1), self.risks[rows]))
        wanted = [[node for node in own if may[node]] for own, may in zip(wishes.tolist(), options[rows], strict=True)]
        nodes[rows] = Turns(nodes[rows].tolist(), wanted, spare.tolist(), room.tolist()).serve(self._control)


def _cheapest(after: Floats, before: Floats) -> Ints:
    """The rows for which a move costs exactly the least."""
    rounded = after / 4 - before / 4
    rows = np.flatnonzero(rounded == rounded.min())
    gaps = quarter_gaps(after[rows], before[rows])
    cheapest: Ints = rows[gaps == gaps.min()]
    return cheapest


def _shortest_paths(moves: Array, starts: Array) -> tuple[Array, list[int]]:
    """Bellman-Ford. Returns the distances, and a negative cycle, if it met one, with its first node repeated."""
    distances, came_from = starts.copy(), np.full(len(moves), -1)
    changed = np.flatnonzero(distances < NEVER)
    while len(changed):
        through = distances[changed, None] + moves[changed]
        nearest = through.argmin(0)
        least = through[nearest, np.arange(len(moves))]
        better = np.flatnonzero((least < distances) & (least < NEVER // 2))
        came_from[better], distances[better], changed = changed[nearest[better]], least[better], better
        if cycle := _cycle(came_from.tolist()):
            return distances, cycle
    return distances, []


def _cycle(came_from: list[int]) -> list[int]:
    seen = {-1}
    for node in range(len(came_from)):
        trail = [node]
        while trail[-1] not in seen:
            seen.add(trail[-1])
            trail.append(came_from[trail[-1]])
        if trail[-1] in trail[:-1]:
            return trail[trail.index(trail[-1]) :][::-1]
    return []
