"""Settling a row whose side constraints bind, with a kernel that does not hold them all (Held and Karp, 1971).

Each ceiling gets a price, which the cells in it pay. At any prices the kernel's optimum, less what the ceilings
allow, is a bound. Subgradient steps raise it, and where a gap stays the options of one slot are split in two. Floats
only steer: costs and prices are whole numbers, so that every bound is exact.
"""

from __future__ import annotations

import heapq
import itertools
import math
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.kernels.records import DECLINED, IMPOSSIBLE
from decispec.solver.kernels.waiting import now
from decispec.solver.objectives import Costs
from decispec.solver.outputs import Space
from decispec.solver.search.grid import Grid

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.search.ceilings import CellCeilings

_FIRST_STEPS, _STEPS = 100, 15  # on the prices of the first node, and of each later one
_MOMENTUM = 0.5  # the share of a step's direction that the next one keeps
_LONGER, _SHORTER = 1.3, 0.8  # a step, after one that raised the bound and after one that did not
_SHORTEST = 0.1  # of a node's first step
_DIVES = 32  # one node in so many starts a dive
_PATIENCE = 5000  # calls in which to find a first output


def calls_for(space: Space, cells: int) -> int:
    """How often a row may call its kernel: for about as long as CP-SAT would take, and at most some seconds."""
    calls = cells // 4 if space.has_tight_encoding else cells**2 // 100
    return min(50 + calls, 100_000, 10**9 // cells + 1)


class _DeclinedError(Exception):
    """The kernel gave neither an output nor a proof that there is none."""


@dataclass(order=True)
class _Node:
    """The outputs within a mask."""

    bound: float  # a whole number, or infinite
    order: int
    allowed: Mask = field(compare=False)
    prices: Floats = field(compare=False)


class Pricing:
    """One row's search. Its work is counted, so that only the deadline can change its answer."""

    def __init__(
        self, space: Space, ceilings: CellCeilings, row: Costs, grid: Grid, control: Control, deadline: float
    ) -> None:
        self._space, self._ceilings, self._row, self._grid = space, ceilings, row, grid
        self._control, self._deadline = control, deadline
        self._kernel = space.kernel_for_pricing(row)
        self._highest, self._grain = ceilings.highest_prices(grid.reach), grid.grain
        self._calls, self._most_calls = 0, calls_for(space, row.table.size)
        self._order = itertools.count()
        self._root = _Node(-math.inf, next(self._order), row.table[0] < np.inf, np.zeros(len(ceilings)))
        self._least = math.inf  # the least total of an output that was seen to obey the ceilings
        self._best: Ints = np.zeros(0, np.int32)  # of those that are feasible and not cut
        self._best_total = math.inf

    def solve(self) -> Answer:
        """The lowest bound first. It dives for an output until it has one, and now and then for a better one."""
        waiting: list[_Node] = []
        node: _Node | None = self._root
        starts = 0
        with suppress(_DeclinedError):
            while node and self._may_go_on():
                children = self._explored(node)
                is_diving = self._least == math.inf or starts % _DIVES == 0
                node = children.pop(0) if children and is_diving else None
                for child in children:
                    heapq.heappush(waiting, child)
                if not node and waiting and self._is_hopeful(waiting[0].bound):
                    node, starts = heapq.heappop(waiting), starts + 1
        bounds = [each.bound for each in (node, *waiting) if each and self._is_hopeful(each.bound)]
        return self._answer(min([self._least, *bounds]))

    def needed(self) -> Mask:
        """After `solve`: the cells, but for the dearest of each slot where they cannot beat the best output."""
        allowed = self._root.allowed.copy()
        if self._best_total == math.inf:
            return allowed
        priced = self._grid.whole.table[0] + self._ceilings.charges(self._root.prices)
        for slot, picked in enumerate(self._best.tolist()):
            others = [option for option in np.argsort(priced[slot], kind="stable").tolist() if option != picked]
            others = [option for option in others if allowed[slot, option]]
            first = bisect_left(range(len(others)), True, key=partial(self._are_needless, allowed, slot, others))
            allowed[slot, others[first:]] = False
        return allowed

    def _are_needless(self, allowed: Mask, slot: int, options: list[int], first: int) -> bool:
        if self._is_late():
            return False
        forced = allowed.copy()
        forced[slot] = False
        forced[slot, options[first:]] = True
        try:
            found = self._relaxed(np.where(forced, self._grid.whole.table[0], np.inf), self._root.prices)
        except _DeclinedError:
            return False
        return found is None or found[2] > self._best_total - self._grain

    def _answer(self, bound: float) -> Answer:
        answer = Answer.blank(1, self._row.shape[0], Status.INFEASIBLE if bound == math.inf else Status.UNKNOWN)
        answer.method[:], answer.bound[:] = Method.PRICED_BRANCHING, self._grid.floor(bound)
        if self._best_total < math.inf:
            answer.picks[0] = self._best
            answer.total = self._row.total(answer.picks)
            answer.status[:] = Status.OPTIMAL if bound >= self._best_total else Status.FEASIBLE
        return answer.with_tight_bounds()

    def _is_hopeful(self, bound: float) -> bool:
        return bound < math.inf and bound <= self._least - self._grain

    def _is_late(self) -> bool:
        self._control.check()
        return now() >= self._deadline

    def _may_go_on(self) -> bool:
        most = self._most_calls if self._least < math.inf else min(self._most_calls, _PATIENCE)
        return self._calls < most and not self._is_late()

    # Bounding.

    def _relaxed(self, table: Floats, prices: Floats) -> tuple[Ints, Ints, int] | None:
        """The kernel's output at these prices, its excess over the ceilings, and the bound. None if there is none."""
        self._calls += 1
        (picks,), (verdict,) = self._kernel(self._grid.for_kernel(table + self._ceilings.charges(prices)))
        if verdict == DECLINED:
            raise _DeclinedError
        if verdict == IMPOSSIBLE:
            return None
        excess = self._ceilings.excess(picks)
        return picks, excess, int(self._grid.taken(picks).sum()) + int(prices.astype(np.int64) @ excess)

    def _note(self, picks: Ints) -> None:
        """An output that obeys the ceilings. It may still break a constraint that has no price."""
        taken = self._grid.taken(picks)
        total = int(taken.sum())
        self._least = min(self._least, total)
        is_better = total < self._best_total and taken.max() < self._grid.reach
        if is_better and self._space.feasible(picks[None], self._row.shape)[0]:
            self._best, self._best_total = picks, total

    def _explored(self, node: _Node) -> list[_Node]:
        """Its children, the more promising first."""
        if (allowed := self._ceilings.narrowed(node.allowed)) is None:
            return []
        node.allowed = allowed
        seen = self._raise_bound(node)
        return self._split(node, np.array(seen[len(seen) // 3 :])) if self._is_hopeful(node.bound) else []

    def _raise_bound(self, node: _Node) -> list[Ints]:
        """Leaves the node with its best prices, and returns the outputs that the kernel gave on the way."""
        table, heaviest = np.where(node.allowed, self._grid.whole.table[0], np.inf), self._ceilings.heaviest
        prices, direction, seen = node.prices, np.zeros(len(heaviest)), list[Ints]()
        highest, gain, least_gain = -math.inf, 0.0, 0.0  # `gain` is what a step aims to add to the bound
        for _ in range(_FIRST_STEPS if node is self._root else _STEPS):
            if (found := self._relaxed(table, prices)) is None:
                node.bound = math.inf
                break
            picks, excess, bound = found
            seen.append(picks)
            if excess.max() <= 0:
                self._note(picks)
            if highest == -math.inf:
                gain = min(self._grid.step, self._least - bound)
                least_gain = gain * _SHORTEST
            else:
                gain = min(gain * (_LONGER if bound > highest else _SHORTER), 2 * (self._least - bound))
            if bound > highest:
                highest, node.prices, node.bound = bound, prices, max(node.bound, bound)
            if not self._is_hopeful(node.bound) or gain < least_gain or self._is_late():
                break
            direction = excess / heaviest + _MOMENTUM * direction
            direction[(prices == 0) & (direction < 0)] = 0
            change = gain / max(float(np.square(direction).sum()), 1e-2) * direction / heaviest
            prices = np.minimum(np.maximum(np.rint(prices + change), 0), self._highest)
        return seen

    # Branching.

    def _split(self, node: _Node, seen: Ints) -> list[_Node]:
        """By whether one slot takes one kind of option: a dear one, on which the outputs that were seen differ."""
        kinds, slots = self._ceilings.kinds, np.arange(seen.shape[1])
        taken = kinds[slots, seen]
        is_free = (node.allowed & (kinds != taken[0, :, None])).any(1)
        if not is_free.any():  # the ceilings are settled, so that prices can only hide the optimum
            return [replace(node, prices=np.zeros_like(node.prices))]
        share = (taken[:, None] == taken).mean(1)
        charged = np.abs(self._ceilings.charges(node.prices)[slots, seen])
        merit = (share * (1 - share) + 1e-3) * (charged + 0.1 * self._grid.step * (taken != 0))
        which, slot = np.unravel_index(np.where(is_free, merit, -1).argmax(), merit.shape)
        is_same = kinds[slot] == taken[which, slot]
        children = []
        for side in (is_same, ~is_same) if share[which, slot] >= 0.5 else (~is_same, is_same):
            allowed = node.allowed.copy()
            allowed[slot] &= side
            children.append(_Node(node.bound, next(self._order), allowed, node.prices))
        return children
