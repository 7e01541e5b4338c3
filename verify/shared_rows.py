"""The inputs that two specs both accept, and where the two forbid or price actions differently."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from math import isfinite

import numpy as np

from decispec.solver.arrays import Mask
from decispec.solver.outputs.base import UndecidedError
from decispec.spec.arithmetic import with_params
from decispec.spec.conditions import Among
from decispec.spec.model import Spec
from decispec.spec.sections.inputs import Input
from decispec.spec.sections.policy import Charge
from decispec.verify import budgets
from decispec.verify.ranges import tried_inputs
from decispec.verify.situations import RowInputs, Situations, forbidden

_SEARCHED_SETTINGS = 32


def _shared_input(old: Input | None, new: Input | None) -> Input | None:
    """None if the two have no value in common."""
    if old is None or new is None:
        return old or new
    if old.is_text != new.is_text:
        return None
    if old.values and new.values:
        values = [value for value in old.values if value in new.values]
        return Input(values=values) if values else None
    if old.is_text:
        return old if old.values else new
    least, most = max(old.ends[0], new.ends[0]), min(old.ends[1], new.ends[1])
    shared = Input(min=least if isfinite(least) else None, max=most if isfinite(most) else None)
    return shared if least <= most else None


def _charges(spec: Spec) -> list[Charge]:
    """Apart from their names, and with the params' values in them."""
    return [
        charge.model_copy(update={"name": "", "use": {a: with_params(x, spec.params) for a, x in charge.use.items()}})
        for charge in (spec.policy.charges if spec.policy else ())
    ]


def _rates(spec: Spec) -> list[object]:
    """What each price of a guarantee is on, and its size."""
    if not (spec.guarantee and spec.policy):
        return []
    pairs = zip(spec.guarantee.rates, spec.policy.rates, strict=True)
    return [(rate.of, rate.among, rate.min is None, each.price, each.rebate) for rate, each in pairs]


class SharedRows:
    """`apart` names the inputs for which there is no value that both accept."""

    def __init__(self, old: Spec, new: Spec) -> None:
        self._old, self._new = old, new
        olds, news = old.declared_inputs, new.declared_inputs
        shared = {name: _shared_input(olds.get(name), news.get(name)) for name in olds | news}
        self.apart = [name for name, each in shared.items() if each is None]
        self._inputs = {name: each for name, each in shared.items() if each is not None}
        self.ranges = {name: each for name, each in self._inputs.items() if not each.is_text}
        self.are_costs_all = not any(spec.bans or spec.policy for spec in (old, new))  # that decides a row

    @cached_property
    def _situations(self) -> Situations:
        priced = dict.fromkeys(name for spec in (self._old, self._new) for each in _charges(spec) for name in each.per)
        groups = [Among(name, (value,)) for name in priced for value in self._inputs[name].values or ()]
        bans = [ban.condition for ban in (*self._old.bans, *self._new.bans)]
        return Situations(self._inputs, [*bans, *groups[:_SEARCHED_SETTINGS]])

    def _forbid_differently(self, holds: Mask) -> Mask:
        old, new = self._old, self._new
        if old.actions != new.actions:
            return np.ones(len(holds), bool)
        olds, news, _ = np.split(holds, np.cumsum([len(old.bans), len(new.bans)]), axis=1)
        actions = len(old.actions)
        return np.asarray((forbidden(old.bans, olds, actions) != forbidden(new.bans, news, actions)).any(1))

    @cached_property
    def settings(self) -> list[RowInputs]:
        """Inputs for each way in which actions are forbidden or priced, first those in which the two differ."""
        if self.are_costs_all:
            return [next(self._situations.examples())[1]]
        examples = sorted(self._situations.examples(), key=lambda each: not self._forbid_differently(each[0][None])[0])
        return [inputs for _, inputs in examples[:_SEARCHED_SETTINGS]]

    def to_search(self) -> Iterator[RowInputs]:
        if not self.are_costs_all:
            yield from self.settings
        for numbers in islice(tried_inputs(self.ranges), budgets.SEARCHED_INPUTS):
            yield from (setting | numbers for setting in self.settings)

    def do_regions_tell_all(self) -> bool:
        """Equal regions say nothing of the second best action, nor of the units that prices are in."""
        if self.are_costs_all:
            return True
        old, new = (
            (spec.cells, spec.actions, spec.output.labels, spec.ties, spec.scores, _charges(spec), _rates(spec))
            for spec in (self._old, self._new)
        )
        with suppress(UndecidedError):
            return old == new and self._situations.find(self._forbid_differently) is None
        return False
