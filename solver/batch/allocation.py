"""The best plan for rows that limits link together, which limits bind, and why there may be none."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.ceilings import Ceiling, CountCeiling
from decispec.solver.batch.flow import Capacities
from decispec.solver.batch.plan import LimitUse, Plan
from decispec.solver.batch.system import System
from decispec.solver.batch.turns import HandOvers
from decispec.solver.deletion import minimal_conflict
from decispec.solver.objectives import Ties
from decispec.solver.scaling import exactly, nearest_float

WHAT_IF_SECONDS = 5.0  # for one plan under other limits
_RISK_BITS = 52  # of a float
_MOST_NAMED = 6  # limits, in a message
_MOST_TRIED_BY_FLOW = 10_000  # rows
_MOST_WITHOUT_COSTS = 2_000  # rows


@dataclass(frozen=True)
class Allocation:
    """Rows that tie are served in the order in which they stand."""

    risks: Floats  # (rows, actions)
    ties: Ties
    ceilings: Sequence[Ceiling]

    @cached_property
    def _counts(self) -> list[CountCeiling]:
        """The capacities on all the rows, which are what a flow can hold."""
        rows = len(self.risks)
        return [each for each in self.ceilings if isinstance(each, CountCeiling) and len(each.tally.rows) == rows]

    @property
    def _is_flow(self) -> bool:
        return len(self._counts) == len(self.ceilings)

    @cached_property
    def _unlimited(self) -> Ints:
        return self.ties.winners(self.risks)

    def _capacities(self, control: Control) -> Capacities:
        return Capacities(self.risks, self._counts, self.ties, control)

    def _obeys(self, picks: Ints) -> bool:
        return all(ceiling.holds(picks) for ceiling in self.ceilings)

    def without_search(self, control: Control) -> Plan | None:
        """The plan, if no limit is in the way or a flow finds it."""
        if self._obeys(self._unlimited):
            return Plan(Status.OPTIMAL, Method.BAYES, self._unlimited)
        if not len(self.risks):
            return Plan(Status.INFEASIBLE, Method.BAYES)
        # On many rows, a flow that leaves some limits out is slower than the search that it might spare.
        if not self._is_flow and (not self._counts or len(self.risks) > _MOST_TRIED_BY_FLOW):
            return None
        plan = self._capacities(control).solve()
        is_found = plan.status is Status.INFEASIBLE or (plan.picks is not None and self._obeys(plan.picks))
        return plan if is_found else None

    def by_search(self, seconds: float, control: Control) -> Plan:
        from decispec.solver.batch import bands, doubtful  # OR-Tools and scipy are slow to load

        system = System.of(self.ceilings, *self.risks.shape)
        if len(self.risks) > doubtful.FIRST_CORE and (counts := bands.compared_counts(self.ceilings)):
            plan = bands.solve_by_cases(self.risks, system, counts, seconds, control)
        else:
            plan = doubtful.solve_by_prices(self.risks, system, seconds, control)
        if plan.picks is None:
            return plan
        if self._is_flow and plan.status is Status.OPTIMAL:
            picks = self._capacities(control).settle(plan.picks)
        else:
            picks = HandOvers(self.risks, system, plan.picks).serve(control)
        if not (self._obeys(plan.picks) and self._obeys(picks)):
            raise RuntimeError("CP-SAT returned a plan that breaks a limit")
        return replace(plan, picks=picks)

    def _with(self, ceilings: Sequence[Ceiling], deadline: float) -> Plan:
        other, seconds = replace(self, ceilings=ceilings), min(WHAT_IF_SECONDS, deadline - time.monotonic())
        if seconds <= 0 and not other._is_flow:
            return Plan(Status.UNKNOWN, Method.NONE)
        return other.without_search(Control()) or other.by_search(seconds, Control())

    def _saved(self, picks: Ints, other: Plan) -> float:
        """What the other plan saves, unless that is only the rounding of the risks in which the two differ."""
        if other.picks is None:
            return 0.0
        rows = np.flatnonzero(picks != other.picks)
        times = Counter(self.risks[rows, picks[rows]].tolist())
        times.subtract(self.risks[rows, other.picks[rows]].tolist())
        changes = [exactly(risk) * count for risk, count in times.items()]
        return nearest_float(sum(changes)) if sum(changes) > sum(map(abs, changes)) >> _RISK_BITS else 0.0

    def uses(self, plan: Plan, deadline: float) -> list[LimitUse]:
        """Searches for what a limit costs end at the deadline."""
        if (picks := plan.picks) is None:
            return []
        worths: Sequence[tuple[bool, float | None]]
        if plan.method is Method.BAYES:
            worths = [(False, 0.0)] * len(self.ceilings)
        elif plan.status is Status.OPTIMAL and self._is_flow:
            worths = [self._worth_in_flow(picks, ceiling) for ceiling in self._counts]
        else:
            worths = [self._worth(plan, picks, ceiling, deadline) for ceiling in self.ceilings]
        return [
            LimitUse(ceiling.name, ceiling.text, ceiling.used(picks), binds, saving, ceiling.group)
            for ceiling, (binds, saving) in zip(self.ceilings, worths, strict=True)
        ]

    def _worth_in_flow(self, picks: Ints, ceiling: CountCeiling) -> tuple[bool, float]:
        """Whether the limit binds, and what easing it by one would save."""
        alike = [each for each in self._counts if (each.action, each.sign) == (ceiling.action, ceiling.sign)]
        is_sole = sum(each.count == ceiling.count for each in alike) == 1
        is_full = is_sole and ceiling.used(picks) == ceiling.count
        saving = self._capacities(Control()).saving(picks, ceiling) if is_full else 0.0
        return saving > 0, saving

    def _worth(self, plan: Plan, picks: Ints, ceiling: Ceiling, deadline: float) -> tuple[bool, float | None]:
        others = [other for other in self.ceilings if other is not ceiling]
        eased = self._with([*others, ceiling.eased()], deadline)
        saved = self._saved(picks, eased)
        saving = saved if Status.OPTIMAL == plan.status == eased.status else None
        if saved > 0:
            return True, saving
        without = self._with(others, deadline)
        if without.picks is None:  # there was no time to tell
            return not ceiling.holds(self._unlimited), saving
        return self._saved(picks, without) > 0, saving

    def why_infeasible(self, deadline: float) -> str:
        # With nothing to minimise, any plan ends the search. But on many rows, prices are slow to find among ties.
        is_small = len(self.risks) <= _MOST_WITHOUT_COSTS
        bare = replace(self, risks=np.where(self.risks < np.inf, 0.0, np.inf)) if is_small else self

        def clash(kept: Sequence[int]) -> bool:
            return bare._with([self.ceilings[i] for i in kept], deadline).status is Status.INFEASIBLE

        kept = [self.ceilings[i] for i in minimal_conflict(len(self.ceilings), clash)]
        named = [f"{ceiling.text} ({ceiling.title})" for ceiling in kept[:_MOST_NAMED]]
        named += [f"{len(kept) - _MOST_NAMED:,} more"] * (len(kept) > _MOST_NAMED)
        whole = "group" if all(ceiling.group for ceiling in self.ceilings) else "batch"
        cause = f"a {whole} of {len(self.risks)} rows cannot have {' together with '.join(named)}"
        if len(kept) == 1:
            cause += kept[0].why_out_of_reach(self.risks)
        if (is_forbidden := np.isinf(self.risks)).any():
            all_allowed = replace(bare, risks=np.where(is_forbidden, 0.0, bare.risks))
            if all_allowed._with(kept, deadline).status is not Status.INFEASIBLE:
                cause += ", as some actions are forbidden"
        return cause
