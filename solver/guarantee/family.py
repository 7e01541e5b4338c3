"""The priced rules, on some labelled rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.guarantee.curves import Switches
from decispec.solver.rates import Gauge


class Family(ABC):
    """One rule for each vector of prices: a price and a rebate for each rate, then any prices of batch limits."""

    gauges: Sequence[Gauge]

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def price_count(self) -> int:
        return 2 * len(self.gauges)

    @abstractmethod
    def take(self, rows: Mask) -> Family: ...

    @abstractmethod
    def may_count(self) -> Mask:
        """(rates, rows): whether some decision puts the row among the rate's."""

    @abstractmethod
    def switches(self, origin: Floats, direction: Floats, end: float) -> Switches:
        """Under the prices `origin + t * direction`, as t goes from 0 to `end`."""

    def fewest_expected(self) -> float:
        """About how many rows the rarest rate has, by the scores alone. 0 where that is not known."""
        return 0.0

    @cached_property
    def telling_price(self) -> float:
        """One that is sure to part decisions that tie under no price."""
        return 1.0

    def counts(self, prices: Floats) -> Floats:
        """(rates, 2)"""
        return self.switches(prices, np.zeros(len(prices)), 0.0).first

    def counted(self, picks: Ints, truth: Ints) -> Floats:
        """(rates, 2, rows)"""
        return np.array([gauge.against(picks, truth) for gauge in self.gauges])


def charges_of(tables: Sequence[Floats | None], prices: Floats) -> Floats:
    """`tables` has what each rate's price and rebate are on. A rebate is taken off."""
    assert tables[0] is not None
    charges: Floats = prices[0] * tables[0]
    for place, table in enumerate(tables[1:], 1):
        if table is not None and prices[place]:
            is_rebate = place % 2 == 1
            charges += (-prices[place] if is_rebate else prices[place]) * table
    return charges
