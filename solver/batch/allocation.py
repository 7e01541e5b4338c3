"""The best plan for a whole batch, which limits bind, and why there may be none."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.flow import Capacities
from decispec.solver.batch.limits import Ceiling, Plan
from decispec.solver.batch.turns import HandOvers
from decispec.solver.objectives import Ties
from decispec.solver.scaling import exactly, nearest_float

BUDGET_SECONDS = 60.0  # where the caller sets no limit
WHAT_IF_SECONDS = 5.0
_RISK_BITS = 52  # of a float


@dataclass(frozen=True)
class LimitUse:
    """`saving` is what one more slot, or one more unit of spend, would save; None if that was not proved."""

    name: str
    limit: str
    used: float
    binds: bool
    saving: float | None


@dataclass(frozen=True)
class Allocation:
    """A batch whose rows share limits. Rows that tie are served in the order in which they stand."""

    risks: Floats  # (rows, actions)
    ties: Ties
    ceilings: Sequence[Ceiling]
    force_cpsat: bool
    time_limit: float | None

    @property
    def _has_budget(self) -> bool:
        return any(ceiling.action is None for ceiling in self.ceilings)

    def _capacities(self, control: Control) -> Capacities:
        return Capacities(self.risks, self.ceilings, self.ties, control)

    def _obeys(self, picks: Ints) -> bool:
        return all(ceiling.used(picks) <= ceiling.bound for ceiling in self.ceilings)

    def solve(self, control: Control) -> Plan:
        unlimited = self.ties.pick(self.risks).picks[:, 0]
        if not len(self.risks):
            return Plan(Status.OPTIMAL if self._obeys(unlimited) else Status.INFEASIBLE, Method.BAYES, unlimited)
        if not self.force_cpsat:
            if self._obeys(unlimited):
                return Plan(Status.OPTIMAL, Method.BAYES, unlimited)
            plan = self._capacities(control).solve()
            if plan.status is Status.INFEASIBLE or (plan.picks is not None and self._obeys(plan.picks)):
                return plan
        return self._by_cpsat(control)

    def _by_cpsat(self, control: Control) -> Plan:
        from decispec.solver.batch.budget import solve_budgets

        seconds = BUDGET_SECONDS if self.time_limit is None else self.time_limit
        plan = solve_budgets(self.risks, self.ceilings, seconds, control)
        if plan.picks is None:
            return plan
        if self._has_budget or plan.status is not Status.OPTIMAL:
            picks = HandOvers(self.risks, self.ceilings, plan.picks).serve(control)
        else:
            picks = self._capacities(control).settle(plan.picks)
        if not (self._obeys(plan.picks) and self._obeys(picks)):
            raise RuntimeError("CP-SAT returned a plan that breaks a limit")
        return replace(plan, picks=picks)

    def _saved(self, picks: Ints, other: Plan) -> float:
        """What the other plan saves, unless that is only the rounding of the risks in which the two differ."""
        if other.picks is None:
            return 0.0
        rows = np.flatnonzero(picks != other.picks)
        times = Counter(self.risks[rows, picks[rows]].tolist())
        times.subtract(self.risks[rows, other.picks[rows]].tolist())
        changes = [exactly(risk) * count for risk, count in times.items()]
        return nearest_float(sum(changes)) if sum(changes) > sum(map(abs, changes)) >> _RISK_BITS else 0.0

    def _with(self, ceilings: Sequence[Ceiling]) -> Plan:
        seconds = min(WHAT_IF_SECONDS, math.inf if self.time_limit is None else self.time_limit)
        return replace(self, ceilings=ceilings, force_cpsat=False, time_limit=seconds).solve(Control())

    def uses(self, plan: Plan) -> list[LimitUse]:
        picks = plan.picks
        if picks is None:
            return []
        uses = []
        for ceiling in self.ceilings:
            others, used = [other for other in self.ceilings if other is not ceiling], ceiling.used(picks)
            saving: float | None
            if plan.method is Method.BAYES:
                binds, saving = False, 0.0
            elif plan.status is Status.OPTIMAL and not self._has_budget:
                twins = any(
                    (o.action, o.unit, o.bound) == (ceiling.action, ceiling.unit, ceiling.bound) for o in others
                )
                is_full = used == ceiling.bound and not twins
                saving = self._capacities(Control()).saving(picks, ceiling) if is_full else 0.0
                binds = saving > 0
            else:
                eased = self._with([*others, ceiling.eased()])
                saved = self._saved(picks, eased)
                binds = saved > 0 or self._saved(picks, self._with(others)) > 0
                saving = saved if Status.OPTIMAL == plan.status == eased.status else None
            uses.append(
                LimitUse(
                    ceiling.name,
                    ceiling.text,
                    abs(used) if ceiling.unit < 0 else used * ceiling.unit,
                    binds,
                    saving,
                )
            )
        return uses

    def why_infeasible(self) -> str:
        kept = list(self.ceilings)
        for ceiling in self.ceilings:
            rest = [other for other in kept if other is not ceiling]
            if self._with(rest).status is Status.INFEASIBLE:
                kept = rest
        limits = " together with ".join(f"{ceiling.text} ({ceiling.name})" for ceiling in kept)
        cause = f"a batch of {len(self.risks)} rows cannot have {limits}"
        if len(kept) == 1 and kept[0].action is None:
            least = np.where(np.isfinite(self.risks), kept[0].weights * kept[0].unit, np.inf).min(1).sum()
            cause += f"; the cheapest plan spends at least {least:.12g}"
        return cause + (", as its scores forbid some actions" if np.isinf(self.risks).any() else "")
