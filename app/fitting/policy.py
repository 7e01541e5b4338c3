"""Fitting a policy: a spec's batch limits become prices, from rows that stand for those to come."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.ceilings import Ceiling, Tally
from decispec.solver.batch.groups import Batch
from decispec.solver.batch.limits import Scope, ceilings_in, scopes_of
from decispec.solver.problem import Problem
from decispec.solver.rows import Rows
from decispec.solver.scores.bad_rows import OUT_OF_RANGE
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import Fault, ScoreError, SpecError
from decispec.spec.fingerprint import fingerprint
from decispec.spec.loading.reading import SpecLike, read
from decispec.spec.model import Spec
from decispec.spec.sections.policy import Charge, GroupPrice, Policy
from decispec.verify.reuse import Digest
from decispec.verify.run import sound_spec


@dataclass(frozen=True)
class Fit:
    """A spec with its policy, and what that does on the rows that it was fitted on."""

    spec: Spec
    batch: Batch
    risks: Floats  # (rows, actions), in the order of the batch
    picks: Ints  # (rows,)
    ceilings: Sequence[tuple[Scope, Ceiling]]
    prices: dict[Tally, float]


def without_policy(given: SpecLike) -> Spec:
    """A spec that is ready to be fitted. Its policy may be stale, or its file not there yet."""
    spec, findings = read(given, with_policy=False)
    if spec is None or findings:
        raise SpecError(findings)
    spec = sound_spec(spec)
    if faults := [spec.finding("invalid-spec", "error", fault) for fault in _unpriceable(spec)]:
        raise SpecError(faults)
    return spec


def _unpriceable(spec: Spec) -> list[Fault]:
    if not spec.batch:
        return [
            Fault((), "there is nothing to fit: the spec has no `batch` limits", "its rows are decided alone already")
        ]
    return [
        Fault(
            ("batch", i, "by"),
            f"a policy has a price for each group, so it must know all the values of {name!r}",
            f"list them under `inputs`, as in `{name}: {{values: [...]}}`",
        )
        for i, limit in enumerate(spec.batch)
        for name in limit.compared
        if not spec.text_inputs.get(name)
    ]


def fit_policy(spec: Spec, rows: Rows, control: Control) -> Fit:
    from decispec.solver.batch.pricing import fitted_prices  # scipy and OR-Tools are slow to load

    problem = Problem(spec)
    with rows.placing_errors():
        blocks = problem.head.blocks(rows)
        batch, risks = _batch_of(problem, blocks)
    ceilings = [(scope, ceiling) for scope in scopes_of(batch, on_average=True) for ceiling in ceilings_in(scope)]
    prices = fitted_prices(risks, problem.head.action_loss.ties, [ceiling for _, ceiling in ceilings], control)
    digest = Digest()
    for block in blocks:
        digest.add(block)
    policy = Policy(
        version=1,
        fitted_for=fingerprint(spec),
        rows=len(batch),
        typical_inputs={name: float(np.quantile(own, 0.5, method="lower")) for name, own in blocks.inputs.items()},
        charges=[_charge(spec, i, prices) for i in range(len(spec.batch))],
        digest=digest.stored(),
    )
    priced = spec.replace(policy=policy)
    return Fit(priced, batch, risks, _replayed(priced, blocks, control)[batch.rows], ceilings, prices)


def _batch_of(problem: Problem, blocks: Blocks) -> tuple[Batch, Floats]:
    """Rows that no action is left for use nothing, under any prices."""
    if not (passed := list(problem.head.screen.passed(blocks))):
        raise ScoreError("there are no rows to fit on")
    batch, risks = problem.batch_of(passed, blocks)
    for _, odd, cause in batch.uneven_groups():
        raise ScoreError(cause, int(batch.rows[odd]), OUT_OF_RANGE)
    if not (has_action := np.asarray(np.isfinite(risks).any(1))).any():
        raise ScoreError("no action is left for any of the rows")
    return batch.take(has_action), risks[has_action]


def _charge(spec: Spec, index: int, prices: dict[Tally, float]) -> Charge:
    limit = spec.batch[index]
    listed = {name: values for name in (*limit.per, *limit.compared) if (values := spec.text_inputs.get(name))}
    found = [
        GroupPrice(group=[tally.group[name] for name in listed], price=float(f"{price:.12g}"))
        for tally, price in prices.items()
        if tally.limit == index
    ]
    found.sort(key=lambda each: list(each.group))
    return Charge(name=limit.title(index), use=limit.use, per=list(listed), prices=found)


def _replayed(spec: Spec, blocks: Blocks, control: Control) -> Ints:
    """What is reported of a policy is what the decoder makes of it."""
    picks = np.zeros(blocks.size, np.int32)
    for piece in Problem(spec, "plain").decode(blocks, control, mark=True).ranks[0]:
        picks[piece.rows] = np.where(piece.answer.status == Status.OPTIMAL, piece.answer.picks[:, 0], -1)
    return picks
