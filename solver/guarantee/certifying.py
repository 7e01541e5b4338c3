"""From labelled rows to prices that are certified, or to the reason why there are none."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.guarantee.evidence import MOST_ROWS, Standard
from decispec.solver.guarantee.family import Family
from decispec.solver.guarantee.learning import Learner, WithLimits, no_limits
from decispec.solver.guarantee.testing import all_pass, legs_through, ray, tested_in_order
from decispec.solver.lottery import lottery
from decispec.spec.errors import GuaranteeError, listing
from decispec.spec.sections.guarantee import Guarantee

LEARNING_SHARE = 0.3
_ENOUGH_TO_LEARN = 4000  # rows among the rarest rate's


class Certificate(NamedTuple):
    """The prices, the rows that tested them, and what they count on those: (rates, 2)."""

    prices: Floats
    tested: Mask
    counts: Floats


@dataclass(frozen=True)
class Certifier:
    """`limits` names any batch limits, and `with_limits` fits their prices again."""

    guarantee: Guarantee
    family: Family
    limits: Sequence[str] = ()
    with_limits: WithLimits = no_limits

    @property
    def _standards(self) -> list[Standard]:
        confidence = self.guarantee.confidence
        return [Standard(gauge.rate.allowance, confidence, gauge.is_whole) for gauge in self.family.gauges]

    @property
    def _is_order_known(self) -> bool:
        rates = self.guarantee.rates
        return len(rates) == 1 and not rates[0].among.action and not self.limits

    def certify(self, replay: Callable[[Floats, Mask], Floats]) -> Certificate:
        """`replay` counts what the decoder itself makes of some prices on some rows. Only that is ever certified."""
        family, standards = self.family, self._standards
        tested, legs = np.ones(len(family), bool), ray(family)
        if not self._is_order_known:
            tested = lottery("rows to test").random(len(family)) >= self._learning_share
            legs = legs_through(Learner(family.take(~tested), standards, self.with_limits).path())
            family = family.take(tested)
        safest, passed = tested_in_order(family, standards, legs)
        for prices in passed:
            if all_pass(standards, (safest := replay(prices, tested))[..., None])[0]:
                return Certificate(prices, tested, safest)
        raise self._refusal(safest)

    @cached_property
    def _learning_share(self) -> float:
        """Of many rows, few are enough to learn on. How many is told from the scores, since the truth must not be."""
        return min(LEARNING_SHARE, _ENOUGH_TO_LEARN / max(self.family.fewest_expected(), 1))

    def _refusal(self, counts: Floats) -> GuaranteeError:
        """`counts` are those of the safest rule."""
        rates, standards = self.guarantee.rates, self._standards
        for i, most in enumerate(self.family.may_count().sum(1).tolist()):
            if most < standards[i].rows_needed():
                return self._too_few(i, most, 0.0, is_a_most=bool(rates[i].among.action))
        shares = [against / among if among else math.inf for against, among in counts.tolist()]
        failed = [i for i, standard in enumerate(standards) if not standard.passes(*counts[i, :, None])[0]]
        for i in failed:
            if standards[i].rows_needed(min(shares[i], 1)) == MOST_ROWS:
                return self._not_met(i, shares[i])
        i = failed[0]
        return self._too_few(i, round(counts[i, 1] / self._tested_share), shares[i])

    def _not_met(self, i: int, share: float) -> GuaranteeError:
        """`share` counts against the i-th rate under the safest rule, and is infinite if the rate has no rows."""
        titles, rate = self.guarantee.titles, self.guarantee.rates[i]
        value = share if rate.min is None else 1 - share
        gives = f"gives {value:.4g}" if math.isfinite(share) else "has no row among those that it is about"
        found = f"the safest rule that was found {gives}, where {titles[i]!r} needs {rate.limit}"
        if others := [*titles[:i], *titles[i + 1 :], *self.limits]:
            message = f"{titles[i]!r} could not be met together with {listing(others)}: {found}"
            return GuaranteeError(f"{message}. Ease one. More rows may also find a safer rule.")
        why = "Ease it, or look for forbidden actions, limits on the output, and scores that are sure and wrong."
        why += " More rows may find a safer rule." * (not self._is_order_known)
        return GuaranteeError(f"{titles[i]!r} could not be met: {found}. {why}")

    @property
    def _tested_share(self) -> float:
        return 1.0 if self._is_order_known else 1 - self._learning_share

    def _too_few(self, i: int, found: int, share: float, is_a_most: bool = False) -> GuaranteeError:
        """`is_a_most` says that the decisions pick the rate's rows from among those that were found."""
        to_test = self._standards[i].rows_needed(share)
        needed = max(math.ceil(to_test / self._tested_share), found + 1)
        title, limit = self.guarantee.titles[i], self.guarantee.rates[i].limit
        has = f"at most {found:,}" if is_a_most else f"{found:,}"
        takes = f"over {needed:,}" if to_test == MOST_ROWS else f"{needed:,}"
        why = f"since even the safest rule fails on {share:.2%} of them" if share else "even with no failure among them"
        split = (
            "" if self._is_order_known else f" That allows for the {1 - self._tested_share:.0%} that order the tests."
        )
        message = f"too few rows to certify that {title!r} is {limit}: {has} count for it, and it takes {takes}"
        return GuaranteeError(f"{message}, {why}.{split} Label more rows, or ease the rate or the confidence.", needed)
