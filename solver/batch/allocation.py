"""The best plan for a whole batch, which limits bind, and why there may be none."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.answer import Control, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.flow import Capacities
from decispec.solver.batch.limits import Ceiling, Plan

BUDGET_SECONDS = 60.0  # where the caller sets no limit
WHAT_IF_SECONDS = 5.0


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
    """A batch whose rows share limits."""

    risks: Floats  # (rows, actions)
    unlimited: Ints  # (rows,): each row's own best action
    ceilings: Sequence[Ceiling]
    force_cpsat: bool
    time_limit: float | None

    def solve(self, control: Control) -> Plan:
        def obeys(picks: Ints) -> bool:
            return all(ceiling.used(picks) <= ceiling.bound for ceiling in self.ceilings)

        if not len(self.risks):
            return Plan(Status.OPTIMAL if obeys(self.unlimited) else Status.INFEASIBLE, Method.BAYES, self.unlimited)
        if not self.force_cpsat:
            if obeys(self.unlimited):
                return Plan(Status.OPTIMAL, Method.BAYES, self.unlimited)
            plan = Capacities(self.risks, [c for c in self.ceilings if c.action is not None]).solve()
            if plan.picks is None or obeys(plan.picks):
                return plan
        from decispec.solver.batch.budget import solve_budgets

        seconds = BUDGET_SECONDS if self.time_limit is None else self.time_limit
        plan = solve_budgets(self.risks, self.ceilings, seconds, control)
        if plan.picks is not None and not obeys(plan.picks):
            raise RuntimeError("CP-SAT returned a plan that breaks a limit")
        return plan

    def _with(self, ceilings: Sequence[Ceiling]) -> Plan:
        seconds = min(WHAT_IF_SECONDS, math.inf if self.time_limit is None else self.time_limit)
        return replace(self, ceilings=ceilings, force_cpsat=False, time_limit=seconds).solve(Control())

    def uses(self, plan: Plan) -> list[LimitUse]:
        picks = plan.picks
        if picks is None:
            return []
        rows, uses = np.arange(len(picks)), []

        def saved(other: Plan) -> float:
            if other.picks is None:
                return 0.0
            ours, theirs = self.risks[rows, picks], self.risks[rows, other.picks]
            saving = math.fsum(ours - theirs)
            return saving if saving > 1e-12 * np.abs(ours[ours != theirs]).sum() else 0.0

        for ceiling in self.ceilings:
            others, used = [other for other in self.ceilings if other is not ceiling], ceiling.used(picks)
            saving: float | None
            if plan.method is Method.BAYES:
                binds, saving = False, 0.0
            elif all(other.action is not None for other in self.ceilings):
                twins = any(
                    (o.action, o.unit, o.bound) == (ceiling.action, ceiling.unit, ceiling.bound) for o in others
                )
                is_full = used == ceiling.bound and not twins
                saving = Capacities(self.risks, self.ceilings).saving(picks, ceiling) if is_full else 0.0
                binds = saving > 0
            else:
                binds = saved(self._with(others)) > 0
                step = max(math.floor(1 / abs(ceiling.unit) + 1e-9), 0)
                eased = self._with([*others, replace(ceiling, bound=ceiling.bound + min(step, 1 << 60))])
                saving = saved(eased) if Status.OPTIMAL == plan.status == eased.status else None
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
