"""Deciding each head alone: the proof that the heads then always agree, or scores on which they do not.

Where they agree, each has its least loss, and so has their sum. So that rule is optimal if it is always feasible.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.constraints.limits import Limit
from decispec.solver.joint.feasibility import Found, JointProver
from decispec.solver.joint.member import Member
from decispec.solver.joint.problem import JointProblem
from decispec.solver.joint.product import Product
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.work import Work
from decispec.spec.errors import Fault, listing
from decispec.spec.heads import JointSpec
from decispec.spec.outputs.base import Decision
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.probes import probes_of
from decispec.verify.registry import Outcomes, Undecided
from decispec.verify.witnesses import Scores, Witness, shown, shown_scores

_AT = ("deployed", "kind")
_LARGEST_COUNT = 100_000  # that a proof for outputs of any size allows for


class _Tried(NamedTuple):
    """One row of scores, and what the head makes of it alone."""

    scores: Scores
    decision: Decision
    counts: Ints  # (labels,)


class _Pool:
    """Rows for one head. The heads' scores are free of each other, so any of its rows goes with any of another's."""

    def __init__(self, member: Member, context: Context) -> None:
        self._member, self._context = member, context
        self.tried: list[_Tried] = []
        probing, rng = member.space.probing, np.random.default_rng(0)
        for shape in probing.shapes(3):
            rows = max(1, min(budgets.POOL_ROWS, budgets.ROUND_NUMBERS // (shape[0] * shape[1])))
            self.add([*(probing.draw(shape, rng) for _ in range(rows)), probing.flat(shape)])

    def add(self, rows: Iterable[Floats]) -> None:
        for scores, block in probes_of(self._context, rows):
            answer, shape = self._context.solve(block), self._member.head.shape(block)
            kept = np.flatnonzero(answer.status == Status.OPTIMAL)
            picks = answer.picks[kept]
            found = zip(kept, self._member.space.outputs(picks, shape), self._member.counts(picks, shape), strict=True)
            self.tried += [_Tried(scores[row], decision, counts) for row, decision, counts in found]

    def aim_at(self, picks: Ints, shape: tuple[int, int]) -> None:
        """Add rows that are likely to get this decision."""
        probing, spec = self._member.space.probing, self._member.spec
        if (row := probing.favouring(picks, shape, 0.5)) is not None:
            self.add([row])
        elif spec.traits.has_one_true_label:
            decision = self._member.space.outputs(picks[None], shape)[0]
            is_held = np.isin(spec.columns, decision)
            if is_held.any() and is_held.shape == probing.flat(shape).shape:
                self.add([is_held / is_held.sum()])

    def highest(self, weights: Floats, presence: bool) -> _Tried:
        counts = np.array([each.counts for each in self.tried])
        return self.tried[int(((counts > 0 if presence else counts) @ weights).argmax())]


def _violations(product: Product) -> Iterator[Limit]:
    """Each way to break a constraint."""
    for limit in product.limits:
        yield from (Limit(terms, bound + 1, None, limit.presence) for terms, bound in limit.ceilings())


def _witness(spec: JointSpec, pools: Mapping[str, _Pool], product: Product, aim: Limit) -> Witness | None:
    """Each head takes the row that does most to break the constraint."""
    if not all(pool.tried for pool in pools.values()):
        return None
    weights, largest = np.zeros(len(product.names)), max([1, *map(abs, aim.terms.values())])
    weights[list(aim.terms)] = [weight / largest for weight in aim.terms.values()]
    chosen = {name: pool.tried[0] for name, pool in pools.items()}
    for member, own in zip(product.members, product.labels_of, strict=True):
        chosen[member.name] = pools[member.name].highest(weights[own], aim.presence)
    decisions = {name: each.decision for name, each in chosen.items()}
    if not (broken := spec.violations(decisions)):
        return None
    witness = {"scores": {name: each.scores for name, each in chosen.items()}, "deployed": decisions, "broken": broken}
    inputs = {name: alone.usual_inputs() for name, alone in spec.alone.items() if alone.inputs}
    return witness | ({"inputs": inputs} if inputs else {})


def _example(product: Product, aim: Limit, work: Work) -> Found | None:
    """Feasible outputs that break the constraint together. Raises UndecidedError."""
    found = JointProver(product, [aim]).find(work)
    is_large = not aim.presence and max(map(abs, [aim.low or 0, *aim.terms.values()])) > _LARGEST_COUNT
    if found is None and is_large and not all(member.space.fixed_shape for member in product.members):
        raise UndecidedError
    return found


def _search(problem: JointProblem, contexts: Mapping[str, Context]) -> Witness | bool:
    """A witness, or else whether it is proved that there is none."""
    spec, work, is_proved = problem.spec, Work(budgets.FEASIBILITY_WORK), True
    pools: dict[str, _Pool] = {}
    for product in problem.search.products:
        for aim in _violations(product):
            try:
                if (found := _example(product, aim, work)) is None:
                    continue
            except UndecidedError:
                found = Found(set())
            is_proved = False
            pools = pools or {member.name: _Pool(member, contexts[member.name]) for member in problem.members}
            for member, picks, shape in zip(product.members, found.picks, found.shapes, strict=False):
                pools[member.name].aim_at(picks, shape)
            if witness := _witness(spec, pools, product, aim):
                return witness
    return is_proved


def judge(problem: JointProblem, contexts: Mapping[str, Context]) -> Outcomes:
    spec, found = problem.spec, _search(problem, contexts)
    if isinstance(found, dict):
        scores = ", ".join(f"{name}: {shown_scores(spec.alone[name], own)}" for name, own in found["scores"].items())
        inputs = f" with {shown(found['inputs'])}" if "inputs" in found else ""
        yield Fault(
            _AT,
            f"deciding each head alone gives {shown(found['deployed'])}, which breaks {listing(found['broken'])}, "
            f"on the scores {{{scores}}}{inputs}",
            "decide with decispec's decoder, which returns only outputs that agree",
            found,
        )
    elif found:
        may_be_empty = any(spec.alone[name].traits.has_lengths for name in spec.linked_heads)
        where = " on rows that are not empty" * may_be_empty
        yield f"Proved: deciding each head alone obeys every constraint{where}, and so is optimal."
    else:
        yield Undecided(
            _AT,
            "a search found no scores on which the heads clash when decided alone, and no proof that none exist",
            "compare on real scores with `decispec evaluate`, or add `ignore: [not-proved]`",
        )
