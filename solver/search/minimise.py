"""Minimising an objective over a space: kernels first, then prices on the side constraints, then CP-SAT."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, assert_never

import numpy as np

from decispec.solver.answer import Answer, Control, Method, Status
from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.clock import Clock
from decispec.solver.kernels.records import FOUND, HUGE, IMPOSSIBLE
from decispec.solver.kernels.waiting import loading
from decispec.solver.objectives import BySize, BySpan, Costs, Listed, OverParts
from decispec.solver.outputs import Space
from decispec.solver.scores.belief import log
from decispec.solver.search.by_span import run_span_kernels
from decispec.solver.search.grid import Grid
from decispec.solver.search.pricing import Pricing

if TYPE_CHECKING:  # they are slow to load
    from decispec.solver.search.ceilings import CellCeilings
    from decispec.solver.search.cpsat import RowSolver

# "plain" decides single actions with numpy alone, which spares a check the time to load numba.
Engine = Literal["auto", "cpsat", "plain"]


@dataclass(frozen=True)
class Request:
    """Which rows of an objective to solve. A row may be asked for many times, with different options allowed."""

    rows: Ints
    control: Control
    clock: Clock  # for the rows of the objective
    allowed: Mask | None = None  # (len(rows), slots, options)
    kernels_only: bool = False
    is_first: bool = True  # the kernels run once for a row's best output, however little time it has

    @staticmethod
    def all(count: int, control: Control) -> Request:
        return Request(np.arange(count), control, Clock(count, control.time_limit))

    def is_late(self) -> Mask:
        """Charges the rows for the work since the last look at the clock, and says whose time has run out."""
        return self.clock.charge(self.rows) <= 0

    def take(self, which: Ints) -> Request:
        return replace(self, rows=self.rows[which], allowed=None if self.allowed is None else self.allowed[which])

    def alone(self) -> Request:
        """A request for one row, as it is put to an objective of that row alone. The row's clock runs on."""
        (row,) = self.rows.tolist()
        return replace(self, rows=np.zeros(1, int), clock=self.clock[row : row + 1])

    def admits(self, picks: Ints) -> Mask:
        if self.allowed is None:
            return np.ones(len(picks), bool)
        return np.asarray(np.take_along_axis(self.allowed, picks[..., None], 2).all((1, 2)))


class Search:
    """It holds nothing that a call changes, so threads may share it."""

    def __init__(self, space: Space, engine: Engine = "auto") -> None:
        self.space, self.engine = space, engine
        self.use_kernels = engine != "cpsat"
        self._ceilings = lru_cache(maxsize=16)(self._ceilings_of)

    def _ceilings_of(self, shape: Shape) -> CellCeilings | None:
        if not (ceilings := list(self.space.ceilings(shape))):
            return None
        with loading():
            from decispec.solver.search.ceilings import CellCeilings

        return CellCeilings(ceilings, shape)

    @cached_property
    def _cpsat(self) -> RowSolver:
        with loading():
            from decispec.solver.search.cpsat import RowSolver

        return RowSolver(self.space)

    def minimise(self, objective: OverParts, request: Request) -> Answer:
        request.control.check()
        if not request.is_first and request.is_late().all():
            return Answer.blank(len(request.rows), objective.shape[0])
        match objective:
            case Costs():
                return self._summed(objective.take(request.rows), request)
            case BySize():
                return self._by_size(objective, request)
            case Listed():
                return self._listed(objective, request)
            case BySpan():
                return self._by_span(objective.take(request.rows).within(request.allowed), request)
        assert_never(objective)

    def _summed(self, costs: Costs, request: Request) -> Answer:
        answer = self._linear(costs, request)
        if costs.is_surprisal and len(stuck := np.flatnonzero(answer.status == Status.INFEASIBLE)):
            # Every feasible output has probability 0. Take the one with the fewest impossible parts.
            pairs = None if costs.pairs is None else np.isinf(costs.pairs) * 1.0
            counting = Costs(np.isinf(costs.table[stuck]) * 1.0, np.zeros(len(stuck)), pairs)
            answer.put(stuck, self._improbable(counting, request.take(stuck)))
        return answer

    def _improbable(self, costs: Costs, request: Request) -> Answer:
        answer = self._linear(costs, request)
        answer.total[:] = answer.bound[:] = np.inf
        answer.status[answer.decided] = Status.OPTIMAL
        return answer

    def _linear(self, costs: Costs, request: Request) -> Answer:
        costs = costs.within(request.allowed)
        slots = costs.shape[0]
        answer = Answer.blank(len(costs), slots)
        if not slots:
            answer = Answer.optimal(answer.picks, costs.offset.copy(), Method.PART_BY_PART)
            answer.status[~self.space.feasible(answer.picks, costs.shape)] = Status.INFEASIBLE
            return answer
        if self.use_kernels:
            self._run_kernels(costs, answer)
        is_late = request.is_late()
        if not len(rows := np.flatnonzero(answer.status == Status.UNKNOWN)):
            return answer
        costs, request, left = self.space.narrowed(costs.take(rows)), request.take(rows), answer.take(rows)
        is_relaxed = np.isfinite(left.bound) & ~is_late[rows]
        left.bound = np.fmax(left.bound, costs.floor())
        # Work that is budgeted is CP-SAT's alone.
        if is_relaxed.any() and not request.kernels_only and request.control.work is None:
            costs = self._price(costs, request, left, np.flatnonzero(is_relaxed))
        answer.put(rows, self._finished(costs, request, left))
        return answer

    def _price(self, costs: Costs, request: Request, answer: Answer, rows: Ints) -> Costs:
        """For rows whose picks are a kernel's optimum. Returns the costs without the parts that proved needless."""
        if (ceilings := self._ceilings(costs.shape)) is None:
            return costs
        request.clock.charge(request.rows[rows])
        allowed = np.ones(costs.table.shape, bool)
        for at in rows[:, None]:
            with request.clock.alone(request.rows[at[0]]) as deadline:
                row = costs.take(at)
                if grid := Grid.around(answer.picks[at], row):
                    pricing = Pricing(self.space, ceilings, row, grid, request.control, deadline)
                    answer.put(at, answer.take(at).improved_by(pricing.solve()))
                    if answer.status[at[0]] == Status.FEASIBLE:
                        allowed[at] = pricing.needed()
        return costs.within(allowed)

    def _finished(self, objective: Costs | BySpan, request: Request, answer: Answer) -> Answer:
        """CP-SAT takes the rows that are still open and have time."""
        is_open = np.isin(answer.status, (Status.FEASIBLE, Status.UNKNOWN))
        if not request.kernels_only and len(rows := np.flatnonzero(is_open & ~request.is_late())):
            found = self._cpsat.solve(objective.take(rows), request.control, request.clock, request.rows[rows])
            answer.put(rows, answer.take(rows).improved_by(found))
        return answer

    def _run_kernels(self, costs: Costs, answer: Answer) -> None:
        """If the optimum of a relaxation obeys what was left out, it is optimal. If not, it is a bound."""
        with loading():
            from decispec.solver.kernels.precision import drowns_small_costs

        rows = np.arange(len(costs))
        for method, kernel in self.space.kernels(costs):
            part = costs.take(rows)
            picks, verdicts = kernel(part)
            total = part.total(picks)
            found, impossible = verdicts == FOUND, verdicts == IMPOSSIBLE
            trusted = ~drowns_small_costs(part.table, picks, found)
            if part.origin is not None and (np.abs(total) + np.abs(part.offset) >= HUGE / 2).any():
                trusted &= ~(found & part.takes_huge(picks))  # the small costs may be lost from the table already
            optimal = found & trusted & self.space.feasible(picks, part.shape)
            if part.sizes is not None:
                optimal &= picks.sum(1) == part.sizes
            answer.picks[rows], answer.method[rows] = picks, method
            answer.settle(rows, total, bounded=found & trusted, optimal=optimal, impossible=impossible & trusted)
            rows = rows[trusted & ~optimal & ~impossible]
            if not len(rows):
                break

    def _by_size(self, objective: BySize, request: Request) -> Answer:
        is_plain = self.use_kernels and request.allowed is None and objective.least <= objective.most
        relaxed = objective.relaxed() if is_plain else None
        if relaxed is None:
            return self._size_by_size(objective, request)
        answer = Answer.optimal(*relaxed, Method.HIERARCHY)
        if len(rows := np.flatnonzero(~self.space.feasible(answer.picks, objective.shape))):
            answer.put(rows, self._size_by_size(objective, request.take(rows)))
        return answer

    def _size_by_size(self, objective: BySize, request: Request) -> Answer:
        """Try the sizes in the order of their bounds, until none is left that could beat the best so far."""
        count = len(request.rows)
        distinct, copies = np.unique(request.rows, return_inverse=True)
        bounds = objective.bounds(distinct)[copies]  # (rows, sizes)
        sizes = np.arange(objective.shape[0] + 1)
        bounds[:, (sizes < objective.least) | (sizes > objective.most)] = np.inf
        if request.allowed is not None:
            forced, open_ = (~request.allowed[..., 0]).sum(1), request.allowed[..., 1].sum(1)
            bounds[(sizes < forced[:, None]) | (sizes > open_[:, None])] = np.inf
        best = Answer.blank(count, objective.shape[0], Status.INFEASIBLE)
        unsettled = np.full(count, np.inf)  # the least bound among sizes that were left unfinished
        request.clock.charge(request.rows)
        is_late = np.zeros(count, bool)  # every row tries one size
        for size in np.argsort(bounds, axis=1, kind="stable").T:
            request.control.check()
            bound = bounds[np.arange(count), size]
            is_hopeful = bound - 1e-13 < best.total
            unsettled = np.where(is_hopeful & is_late, np.minimum(unsettled, bound), unsettled)
            if not len(rows := np.flatnonzero(is_hopeful & ~is_late)):
                break
            found = self._linear(objective.at(request.rows[rows], size[rows]), request.take(rows))
            stopped = np.isin(found.status, (Status.FEASIBLE, Status.UNKNOWN))
            floor = np.where(stopped, np.maximum(found.bound, bound[rows]), np.inf)
            unsettled[rows] = np.minimum(unsettled[rows], floor)
            better = found.decided & (found.total < best.total[rows])
            best.put(rows[better], found.take(better))
            is_late[rows] = request.take(rows).is_late()
        decided, doubtful = best.decided, unsettled < best.total
        best.status[decided] = Status.OPTIMAL
        best.status[doubtful] = np.where(decided[doubtful], Status.FEASIBLE, Status.UNKNOWN)
        best.bound = np.minimum(unsettled, best.total)
        return best

    def _by_span(self, objective: BySpan, request: Request) -> Answer:
        if not objective.shape[0]:
            return self._linear(objective.tags, request)
        answer = Answer.blank(len(objective), objective.shape[0])
        if self.use_kernels:
            run_span_kernels(self.space, objective, answer)
        request.clock.charge(request.rows)
        if len(rows := np.flatnonzero(answer.status == Status.UNKNOWN)):
            objective, left = objective.take(rows), answer.take(rows)
            left.bound = np.fmax(left.bound, objective.tags.floor())
            answer.put(rows, self._finished(objective, request.take(rows), left))
        return answer

    def _listed(self, objective: Listed, request: Request) -> Answer:
        """Try the outputs that have any probability, likeliest first."""
        answer = Answer.blank(len(request.rows), objective.shape[0])
        chances = objective.chances[request.rows]
        for entries in np.argsort(-chances, axis=1, kind="stable").T:
            chance = chances[np.arange(len(chances)), entries]
            if not len(rows := np.flatnonzero((answer.status == Status.UNKNOWN) & (chance > 0))):
                break
            picks = objective.at(request.rows[rows], entries[rows])
            fine = self.space.feasible(picks, objective.shape) & request.take(rows).admits(picks)
            answer.put(rows[fine], Answer.optimal(picks[fine], -log(chance[rows[fine]]), Method.MODE))
        if len(rows := np.flatnonzero(answer.status == Status.UNKNOWN)):
            answer.put(rows, self._improbable(objective.fallback().take(request.rows[rows]), request.take(rows)))
        return answer
