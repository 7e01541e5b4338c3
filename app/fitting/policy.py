"""Fitting a policy: a spec's batch limits and rates become prices, from rows that stand for those to come."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from decispec.fitting.limits import Limits, stored
from decispec.solver.answer import Answer, Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.lottery import lottery
from decispec.solver.priced import head_of
from decispec.solver.problem import Problem
from decispec.solver.rates import gauges_of
from decispec.solver.rows import Rows
from decispec.solver.truth import Truth
from decispec.spec.errors import Fault, GuaranteeError, ScoreError, SpecError
from decispec.spec.fingerprint import fingerprint
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike, read
from decispec.spec.model import Spec
from decispec.spec.sections.guarantee import Guarantee
from decispec.spec.sections.policy import Policy, RatePrice
from decispec.verify.reuse import Digest
from decispec.verify.run import sound_spec

if TYPE_CHECKING:  # scipy is slow to load
    from decispec.solver.guarantee.certifying import Certificate
    from decispec.solver.guarantee.family import Family

_MOST_TO_PRICE = 20_000  # rows on which batch limits are priced again and again, beside a guarantee
_WEIGHTED = "a guarantee counts each row once, and these rows have weights; fit it on a plain random sample"


def without_policy(given: SpecLike) -> Spec:
    """A spec that is ready to be fitted. Its policy may be stale, or its file not there yet."""
    spec, findings = read(given, with_policy=False)
    if spec is None or findings:
        raise SpecError(findings)
    spec = sound_spec(one_output(spec, "`fit`"), needs_policy=False)
    if faults := [spec.finding("invalid-spec", "error", fault) for fault in _unpriceable(spec)]:
        raise SpecError(faults)
    return spec


def _unpriceable(spec: Spec) -> list[Fault]:
    if not (spec.batch or spec.guarantee):
        message = "there is nothing to fit: the spec has no `batch` limits and no `guarantee`"
        return [Fault((), message, "its rows are decided alone already")]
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


class Sample:
    """The rows to fit on, screened. They have their truth where a guarantee needs it."""

    def __init__(self, spec: Spec, rows: Rows, control: Control) -> None:
        if spec.guarantee and (spec.table.weight or rows.weights is not None):
            raise GuaranteeError(_WEIGHTED)
        if spec.guarantee and rows.truth is None:
            raise ScoreError("a guarantee is fitted on labelled rows, and these have no truth")
        problem = Problem(spec, "plain" if spec.traits.has_actions else "auto")
        self.spec, self.control, self.head = spec, control, problem.head
        with rows.placing_errors():
            self._all = self.head.blocks(rows)
            self.blocks = list(self.head.screen.passed(self._all))
            if not self._all.size:
                raise ScoreError("there are no rows to fit on")
            self.limits = Limits.of(problem, self.blocks, self._all) if spec.batch else None
            truth = Truth(self.head, rows.truth, self._all.size) if spec.guarantee else None
            self.truths = [truth.picks(block) for block in self.blocks] if truth else []
        self.rows: Ints = np.concatenate([block.rows for block in self.blocks])

    @cached_property
    def digest(self) -> Digest:
        digest = Digest()
        digest.add_all(self.blocks, self.truths)
        return digest

    @cached_property
    def _unpriced(self) -> Policy:
        medians = {name: float(np.quantile(own, 0.5, method="lower")) for name, own in self._all.inputs.items()}
        return Policy(
            version=1,
            fitted_for=fingerprint(self.spec),
            rows=len(self.rows),
            typical_inputs=medians,
            charges=[],
            digest=self.digest.stored(),
        )

    def priced(self, prices: Floats) -> Spec:
        """`prices` has a price and a rebate for each rate, and then a price for each inequality of the limits."""
        titles = self.spec.guarantee.titles if self.spec.guarantee else []
        own, others = np.split(prices, [2 * len(titles)])
        rates = [
            RatePrice(name=title, price=stored(price), rebate=stored(rebate))
            for title, (price, rebate) in zip(titles, np.maximum(own, 0).reshape(-1, 2).tolist(), strict=True)
        ]
        charges = self.limits.charges(others) if self.limits else []
        return self.spec.replace(
            policy=self._unpriced.model_copy(update={"rates": tuple(rates), "charges": tuple(charges)})
        )

    def answers(self, spec: Spec) -> list[Answer]:
        """For each block. What is certified or reported of a policy is what the decoder makes of it."""
        head = head_of(spec)
        return [head.solve(block, Control(jobs=self.control.jobs))[0] for block in self.blocks]

    def counts(self, answers: list[Answer], chosen: Mask) -> Floats:
        """(rates, 2), over the chosen rows: how many count against each rate, and how many are among its rows."""
        gauges = gauges_of(self.head.space)
        counts = np.zeros((len(gauges), 2))
        parts = np.split(chosen, np.cumsum([len(truth) for truth in self.truths]))
        for answer, truth, part in zip(answers, self.truths, parts, strict=False):
            picks = answer.picks if answer.decided.all() else np.where(answer.decided[:, None], answer.picks, -1)
            others = np.flatnonzero(~part)  # are few, and so sooner taken off than left out
            counts += [gauge.total(picks, truth) - gauge.total(picks[others], truth[others]) for gauge in gauges]
        return counts

    def realised(self, answers: list[Answer]) -> float:
        """The mean loss of the rows that got a decision."""
        parts = zip(self.blocks, self.truths, answers, strict=True)
        losses = [self.head.realised(block, truth, answer.picks)[answer.decided] for block, truth, answer in parts]
        return float(np.concatenate(losses).mean())


@dataclass(frozen=True)
class Fit:
    """A spec with its policy, and the rows that it was fitted on."""

    sample: Sample
    prices: Floats
    certificate: Certificate | None = None

    @cached_property
    def spec(self) -> Spec:
        return self.sample.priced(self.prices)

    @cached_property
    def answers(self) -> list[Answer]:
        return self.sample.answers(self.spec)


def fit_policy(spec: Spec, rows: Rows, control: Control) -> Fit:
    sample = Sample(spec, rows, control)
    prices: Floats = np.zeros(0)
    if limits := sample.limits:
        from decispec.solver.batch.pricing import fitted_prices  # scipy and OR-Tools are slow to load

        ceilings = [ceiling for _, ceiling in limits.ceilings]
        prices = fitted_prices(limits.risks, sample.head.action_loss.ties, ceilings, control)
    if not spec.guarantee:
        return Fit(sample, prices)
    certificate = _certified(sample, spec.guarantee)
    return Fit(sample, certificate.prices, certificate)


def _certified(sample: Sample, guarantee: Guarantee) -> Certificate:
    from decispec.solver.guarantee.actions import ActionFamily
    from decispec.solver.guarantee.certifying import Certifier
    from decispec.solver.guarantee.learning import WithLimits, no_limits
    from decispec.solver.guarantee.risks import InTables
    from decispec.solver.guarantee.structures import StructureFamily

    head, blocks, truths, limits = sample.head, sample.blocks, sample.truths, sample.limits
    family: Family
    with_limits: WithLimits = no_limits
    if limits:
        rows = len(sample.rows)
        lines = InTables.of(head, blocks, limits.system.among(np.argsort(sample.rows)[limits.batch.rows], rows))
        to_price = lines.among(np.flatnonzero(lottery("rows to price").random(rows) * rows < _MOST_TO_PRICE))
        with_limits = partial(to_price.with_limits, head.action_loss.ties, sample.control)
        family = ActionFamily.of(head, blocks, truths, lines)
    elif sample.spec.is_single:
        family = ActionFamily.of(head, blocks, truths)
    else:
        family = StructureFamily.of(head, gauges_of(head.space), blocks, truths, sample.control)
    titles = [limit.title(i) for i, limit in enumerate(sample.spec.batch)]
    return Certifier(guarantee, family, titles, with_limits).certify(
        lambda prices, tested: sample.counts(sample.answers(sample.priced(prices)), tested)
    )
