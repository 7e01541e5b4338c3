"""From labelled rows to prices that are certified, or to the reason why there are none."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.guarantee.evidence import MOST_ROWS, Standard
from decispec.solver.guarantee.family import Family
from decispec.solver.guarantee.learning import Learner, WithLimits, no_limits
from decispec.solver.guarantee.testing import all_pass, legs_through, ray, tested_in_order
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
            tested = np.random.default_rng(0).random(len(family)) >= self._learning_share()
            legs = legs_through(Learner(family.take(~tested), standards, self.with_limits).path())
            family = family.take(tested)
        safest, passed = tested_in_order(family, standards, legs)
        for prices in passed:
            if all_pass(standards, (safest := replay(prices, tested))[..., None])[0]:
                return Certificate(prices, tested, safest)
        raise self._refusal(safest)

    def _learning_share(self) -> float:
        """Of many rows, few are enough to learn on. How many is told from the scores, since the truth must not be."""
        return min(LEARNING_SHARE, _ENOUGH_TO_LEARN / max(self.family.fewest_expected(), 1))

    def _refusal(self, counts: Floats) -> GuaranteeError:
        titles, rates, standards = self.guarantee.titles, self.guarantee.rates, self._standards
        rows = self.family.may_count().sum(1).tolist()
        for i, standard in enumerate(standards):
            if rows[i] < standard.rows_needed():
                return self._too_few(i, rows[i], 0.0)
        shares = [against / among if among else math.inf for against, among in counts.tolist()]
        failed = [i for i, standard in enumerate(standards) if not standard.passes(*counts[i, :, None])[0]]
        if not (missed := [i for i in failed if standards[i].rows_needed(min(shares[i], 1)) == MOST_ROWS]):
            return self._too_few(failed[0], round(counts[failed[0], 1] / self._tested_share), shares[failed[0]])
        i = missed[0]
        value = shares[i] if rates[i].min is None else 1 - shares[i]
        gives = f"gives {value:.4g}" if counts[i, 1] else "has no row among those that it is about"
        found = f"the safest rule that was found {gives}, where {titles[i]!r} needs {rates[i].limit}"
        if others := [*titles[:i], *titles[i + 1 :], *self.limits]:
            message = f"{titles[i]!r} could not be met together with {listing(others)}: {found}"
            return GuaranteeError(f"{message}. Ease one. More rows may also find a safer rule.")
        why = "Ease it, or look for forbidden actions, limits on the output, and scores that are sure and wrong."
        why += " More rows may find a safer rule." * (not self._is_order_known)
        return GuaranteeError(f"{titles[i]!r} could not be met: {found}. {why}")

    @property
    def _tested_share(self) -> float:
        return 1.0 if self._is_order_known else 1 - self._learning_share()

    def _too_few(self, rate: int, found: int, share: float) -> GuaranteeError:
        needed = max(math.ceil(self._standards[rate].rows_needed(share) / self._tested_share), found + 1)
        title, limit = self.guarantee.titles[rate], self.guarantee.rates[rate].limit
        why = f"since even the safest rule fails on {share:.2%} of them" if share else "even with no failure among them"
        split = (
            "" if self._is_order_known else f" That allows for the {1 - self._tested_share:.0%} that order the tests."
        )
        message = f"too few rows to certify that {title!r} is {limit}: {found:,} count for it, and it takes {needed:,}"
        return GuaranteeError(f"{message}, {why}.{split} Label more rows, or ease the rate or the confidence.", needed)
