"""Parity among several groups, by cases: which group has the least share, and how many of its rows get the action.

CP-SAT alone is slow to prove such a plan, since what is lost by rounding each group's count to a whole number goes up
and down with the least share. In one case every count has whole bounds, and the relaxation is tight.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.batch import doubtful
from decispec.solver.batch.ceilings import Ceiling, ShareCeiling, Tally
from decispec.solver.batch.encoding import extra_cost
from decispec.solver.batch.plan import Plan
from decispec.solver.batch.relaxation import prices_of, regrets_of
from decispec.solver.batch.system import System

_MOST_SEARCHES = 12  # the last takes all the cases that are still open
_ROUNDING = 1e-9  # of a running sum over a million rows


def compared_counts(ceilings: Sequence[Ceiling]) -> Sequence[Tally]:
    """The groups' counts, if the batch has one parity and that is among more than two."""
    parities = {tuple(each.counts) for each in ceilings if isinstance(each, ShareCeiling)}
    return counts if len(parities) == 1 and len(counts := parities.pop()) > 2 else ()


@dataclass(frozen=True)
class Cases:
    """In case i, group `least[i]` has the least share, with a count of `count[i]`."""

    system: System
    tallies: Sequence[Tally]
    least: Ints
    count: Ints

    @staticmethod
    def of(system: System, tallies: Sequence[Tally]) -> Cases:
        counts = [np.arange(len(tally.rows) + 1) for tally in tallies]
        least = np.repeat(np.arange(len(tallies)), [len(each) for each in counts])
        return Cases(system, tallies, least, np.concatenate(counts))

    def take(self, chosen: Mask) -> Cases:
        return replace(self, least=self.least[chosen], count=self.count[chosen])

    def range_of(self, group: int) -> tuple[Ints, Ints]:
        """The lowest and the highest count of this group in each case."""
        sizes = np.array([len(tally.rows) for tally in self.tallies])
        lowest = -(-self.count * sizes[group] // sizes[self.least])
        highest = np.where(self.least == group, self.count, sizes[group])
        starts = np.searchsorted(self.least, np.arange(len(sizes) + 1))
        for other, factor, others_factor, bound in self.system.comparisons(self.tallies[group]):
            place = self.tallies.index(other)
            cases = slice(starts[place], starts[place + 1])
            highest[cases] = np.minimum(highest[cases], (bound - others_factor * self.count[cases]) // factor)
        return lowest, highest

    def narrowed(self) -> System:
        """The system, with each count held to what these cases allow."""
        ranges = [self.range_of(group) for group in range(len(self.tallies))]
        return self.system.within(self.tallies, [low.min() for low, _ in ranges], [high.max() for _, high in ranges])

    def floors(self, regrets: Floats, prices: Floats) -> Floats:
        """For each case, a regret that no plan in it is under. With the other limits priced, the groups are apart."""
        priced, floor = doubtful.priced_regrets(regrets, self.system, np.where(self.system.compares, 0.0, prices))
        added = np.zeros(len(self.count))
        for group, tally in enumerate(self.tallies):
            costs = _cost_of_each_count(priced[tally.rows], tally.weights > 0)
            lowest, highest = self.range_of(group)
            nearest = np.maximum(np.minimum(costs.argmin(), highest), lowest)
            added += np.where(lowest <= highest, costs[nearest], np.inf)
        return floor + added * (1 - _ROUNDING) - abs(floor) * _ROUNDING

    def run_around(self, case: int, is_open: Mask) -> Mask:
        """The open cases of the same least group that this one reaches without crossing a closed one."""
        runs = np.cumsum(~is_open)
        run: Mask = is_open & (runs == runs[case]) & (self.least == self.least[case])
        return run


def _cost_of_each_count(priced: Floats, is_counted: Mask) -> Floats:
    """(rows + 1,): what it adds, at least, to give the action to exactly so many rows."""
    changes = np.sort(np.where(is_counted, priced, np.inf).min(1) - np.where(is_counted, np.inf, priced).min(1))
    gains, losses = -changes[changes < 0], changes[changes >= 0]
    return np.concatenate([np.cumsum(gains[::-1])[::-1], [0.0], np.cumsum(losses)])


def solve_by_cases(risks: Floats, system: System, tallies: Sequence[Tally], seconds: float, control: Control) -> Plan:
    """The most promising case is solved first. Its plan then closes nearly all the others."""
    deadline, regrets = time.monotonic() + seconds, regrets_of(risks)
    prices = prices_of(regrets, system, control, deadline)
    if doubtful.are_out_of_reach(regrets, system, prices):
        return Plan(Status.INFEASIBLE, Method.CPSAT)
    cases = Cases.of(system, tallies)
    floors = cases.floors(regrets, prices)
    is_open = floors < np.inf
    best: Ints | None = None
    best_regret, searches = np.inf, 0
    while is_open.any():
        searches += 1
        case = int(np.where(is_open, floors, np.inf).argmin())
        chosen = np.arange(len(floors)) == case if searches == 1 else cases.run_around(case, is_open)
        chosen = is_open if searches == _MOST_SEARCHES else chosen
        plan = doubtful.solve_by_prices(risks, cases.take(chosen).narrowed(), deadline - time.monotonic(), control)
        if plan.picks is not None:
            regret = doubtful.regret_of(risks, regrets, plan.picks)
            floors[chosen] = np.maximum(floors[chosen], (regret - plan.gap) - regret * _ROUNDING)
            if best is None or extra_cost(risks, plan.picks, best) < 0:
                best, best_regret = plan.picks, regret
        if not plan.is_settled:
            gap = max(best_regret - max(float(floors[is_open].min()), 0.0), 0.0)
            return Plan(Status.UNKNOWN if best is None else Status.FEASIBLE, Method.CPSAT, best, gap)
        is_open = is_open & ~chosen & (floors <= best_regret * (1 + _ROUNDING))
    return Plan(Status.INFEASIBLE if best is None else Status.OPTIMAL, Method.CPSAT, best)
