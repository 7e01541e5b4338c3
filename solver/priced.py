"""Deciding under a policy: each row alone, with prices added to its risks."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, reduce

import numpy as np

from decispec.solver.answer import Answer, Control, Method
from decispec.solver.arrays import Floats, at_picks
from decispec.solver.charged import charged
from decispec.solver.head import Head
from decispec.solver.losses.base import FastPath
from decispec.solver.losses.small import ArraysAsTheyCome, Surcharges
from decispec.solver.objectives import Risks
from decispec.solver.rates import CellGauge, Gauge, gauges_of
from decispec.solver.rows import Block, Inputs
from decispec.solver.scores.belief import Belief
from decispec.solver.search.minimise import Engine
from decispec.solver.search.ranking import best_k
from decispec.spec.arithmetic import evaluate, with_params
from decispec.spec.model import Spec
from decispec.spec.sections.policy import Charge, RatePrice
from decispec.spec.texts import Texts


class _Tariff:
    """One charge, with its prices in a table that has an axis for each input under `per`."""

    def __init__(self, charge: Charge, spec: Spec) -> None:
        self._axes = {name: spec.text_inputs[name] or () for name in charge.per}
        self._prices = np.zeros([len(values) for values in self._axes.values()])
        for each in charge.prices:
            at = tuple(values.index(value) for values, value in zip(self._axes.values(), each.group, strict=True))
            self._prices[at] = each.price
        self.use = {spec.actions.index(action): with_params(cell, spec.params) for action, cell in charge.use.items()}
        self.is_flat = not charge.per and not any(isinstance(cell, str) for cell in self.use.values())

    def price(self, texts: Mapping[str, Texts]) -> Floats:
        """One number, or one for each row."""
        price: Floats = self._prices[tuple(texts[name].places_in(values) for name, values in self._axes.items())]
        return price


class Priced(Head):
    """The prices steer the decision. What is reported as its expected loss leaves them out."""

    @cached_property
    def rates(self) -> list[tuple[Gauge, RatePrice]]:
        """Those that have a price."""
        prices = self.spec.policy.rates if self.spec.policy else ()
        return [(gauge, each) for gauge, each in zip(gauges_of(self.space), prices, strict=True) if each.price]

    def rate_charges(self, belief: Belief) -> Floats:
        """(rows, slots, options), where some rate has a price."""
        return reduce(np.add, (gauge.charges(belief, each.price, each.rebate) for gauge, each in self.rates))


class PricedStructure(Priced):
    """Each part that is left out pays for the chance that it is true."""

    def solve(self, block: Block, control: Control, k: int = 1) -> list[Answer]:
        objective = self.objective(block)
        shape = len(block.rows), *self.shape(block)
        charges = self.rate_charges(self.belief(block)) if self.rates else np.zeros(shape)
        priced = charged(objective, np.arange(len(block.rows)), charges)
        answers = best_k(self.search, priced, control, k, self.allowed(block))
        for answer in answers:
            answer.total[:] = np.where(answer.decided, objective.total(answer.picks), np.inf)
            answer.method[:] = Method.PRICED
        return answers


class PricedHead(Priced):
    """A single action, under prices for batch limits and for rates."""

    def __init__(self, spec: Spec, engine: Engine = "auto") -> None:
        super().__init__(spec, engine)
        self._tariffs = [_Tariff(charge, spec) for charge in spec.policy.charges] if spec.policy else []

    @cached_property
    def _is_flat(self) -> bool:
        return all(tariff.is_flat for tariff in self._tariffs)

    def charges(self, block: Block) -> Floats:
        """(rows, actions), or one row for all: what the prices add to each risk."""
        charges = self._limit_charges(block)
        return charges + self.rate_charges(self.belief(block))[:, 0] if self.rates else charges

    def _limit_charges(self, block: Block) -> Floats:
        formulas = [cell for tariff in self._tariffs for cell in tariff.use.values()]
        return self.charges_at(len(block.rows), self.variables(block, formulas), block.texts)

    def _surcharges(self, for_limits: Floats) -> Surcharges:
        by_action = np.ascontiguousarray(for_limits.T)
        return Surcharges(by_action, self.rate_cells) if self.rates else Surcharges(by_action)

    @cached_property
    def rate_cells(self) -> Floats:
        """(actions, labels): what the rates add to the costs. Only those of a choice are on cells."""
        cells = [gauge.cells(each.price, each.rebate) for gauge, each in self.rates if isinstance(gauge, CellGauge)]
        return sum(cells, np.zeros((len(self.spec.actions), len(self.spec.output.labels))))

    @property
    def flat_cells(self) -> Floats | None:
        """(actions, labels): what all the prices add to the costs. None where no one table says that for every row."""
        if not (self._is_flat and all(isinstance(gauge, CellGauge) for gauge, _ in self.rates)):
            return None
        return np.asarray(self.rate_cells + self.charges_at(1, {}, {}).T)

    def charges_at(self, rows: int, variables: Inputs, texts: Mapping[str, Texts]) -> Floats:
        """For the batch limits alone."""
        charges = np.zeros((len(self.spec.actions), 1 if self._is_flat else rows))
        for tariff in self._tariffs:
            price = tariff.price(texts)
            for action, cell in tariff.use.items():
                charges[action] += price * evaluate(cell, variables)
        return charges.T

    def criteria(self, block: Block) -> Floats:
        return self.risks(block) + self.charges(block)

    def fast_path(self) -> FastPath | None:
        if not (self._is_flat and (table := self.action_loss.table_for_prices)):
            return None
        return ArraysAsTheyCome(self.spec, table, self._surcharges(self.charges_at(1, {}, {})))

    def solve(self, block: Block, control: Control, k: int = 1) -> list[Answer]:
        is_plain = k == 1 and self.search.engine == "auto" and not self.spec.bans and block.allowed is None
        if is_plain and (table := self.action_loss.table_for_prices):
            picks, totals = table.decide(self.belief(block), block.inputs, self._surcharges(self._limit_charges(block)))
            return [Answer.optimal(picks[:, None], totals, Method.PRICED)]
        risks = self.risks(block)
        priced = Risks(lambda: risks + self.charges(block), lambda: None, self.action_loss.ties)
        answers = best_k(self.search, priced, control, k)
        for answer in answers:
            answer.total[:] = np.where(answer.decided, at_picks(risks, answer.picks[:, 0]), np.inf)
            answer.method[:] = Method.PRICED
        return answers


def head_of(spec: Spec, engine: Engine = "auto") -> Head:
    if spec.policy is None:
        return Head(spec, engine)
    return (PricedHead if spec.is_single else PricedStructure)(spec, engine)
