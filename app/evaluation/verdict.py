"""What the figures of an evaluation come to, in a few sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

from decispec.evaluation.figures import Comparison, LimitUse, Promise
from decispec.evaluation.intervals import TAIL
from decispec.evaluation.lineup import DEPLOYED
from decispec.evaluation.wording import amount, percent, share

FEWEST_ROWS = 6  # fewer could all favour one of two equal rules by chance, more often than TAIL


@dataclass(frozen=True)
class Verdict:
    """On the first rule, against the others."""

    rules: Sequence[Comparison]
    promises: Sequence[Promise]
    limits: Sequence[LimitUse]
    effective_rows: float
    tried: int  # how many rules the strongest is the best of
    are_models: bool

    @cached_property
    def rivals(self) -> list[Comparison]:
        """Those that it speaks of: the deployed rule, the strongest of those that are fit to run, and the usual one."""
        usual = self.rules[1]
        strongest = min(filter(self._is_fit, self.rules[1:]), key=lambda rule: rule.realised, default=usual)
        if strongest is usual or not self._are_enough:
            return [usual]
        return [usual, strongest] if self._is_deployed(usual) else [strongest, usual]

    @property
    def text(self) -> str:
        first, *others = self.rivals
        sentences = [self._against(first)]
        if flaws := self._flaws(first):
            sentences.append(f"That {'model' if self.are_models else 'rule'} {flaws}.")
        return " ".join([*sentences, *map(self._beside, others), *self._missed_rates(), *self._broken_limits()])

    @property
    def failures(self) -> list[str]:
        """Why `--strict` fails."""
        deployed = self.rules[1]
        is_better = self._is_deployed(deployed) and self._is_fit(deployed) and self._is_clearly_cheaper(deployed)
        costs = f"{amount(deployed.realised)} a row against {amount(self.rules[0].realised)}"
        return [f"The deployed rule is clearly better: it costs {costs}."] * is_better + [*self._missed_rates()]

    def _is_deployed(self, rule: Comparison) -> bool:
        return rule.name == DEPLOYED and not self.are_models

    def _is_fit(self, rule: Comparison) -> bool:
        return not rule.infeasible and all(promise.is_met_by(rule) for promise in self.promises)

    @property
    def _are_enough(self) -> bool:
        return round(self.effective_rows, 6) >= FEWEST_ROWS

    def _is_clearly_cheaper(self, rule: Comparison) -> bool:
        """The best of many rules looks better than it is, so its margin is stretched (Bonferroni)."""
        tried = 1 if rule is self.rules[1] and not self.are_models else self.tried
        stretch = NormalDist().inv_cdf(TAIL / tried) / NormalDist().inv_cdf(TAIL)
        return self._are_enough and rule.excess + stretch * (rule.excess_interval[1] - rule.excess) < 0

    def _is_clearly_dearer(self, rule: Comparison) -> bool:
        return self._are_enough and rule.excess_interval[0] > 0

    def _title(self, rule: Comparison) -> str:
        if self.are_models:
            return f"the model '{rule.name}'"
        if rule is self.rules[0]:
            return "the optimal decoder"
        return f"the {rule.name} rule" if rule is self.rules[1] else f"the strongest baseline ({rule.name})"

    def _saving(self, rule: Comparison) -> str:
        relative = f" ({rule.excess / rule.realised:.1%})" if self.rules[0].realised >= 0 and rule.realised > 0 else ""
        return f"a saving of {amount(rule.excess, 3)}{relative}"

    def _against(self, rule: Comparison) -> str:
        ours, theirs = self._title(self.rules[0]), self._title(rule)
        costs = f"{amount(self.rules[0].realised)} a row against {amount(rule.realised)}"
        if self._is_clearly_dearer(rule):
            return f"{_opening(ours)} beats {theirs}: it costs {costs}, {self._saving(rule)}."
        if not self._is_clearly_cheaper(rule):
            few = f" There are too few for a verdict, which takes at least {FEWEST_ROWS}." * (not self._are_enough)
            return f"These rows do not tell {ours} from {theirs}: it costs {costs}.{few}"
        if not self._is_fit(rule) and not self.rules[0].infeasible:
            return f"{_opening(ours)} keeps to what is allowed, and costs more than {theirs}: {costs}."
        return f"{_opening(ours)} does worse than {theirs} on these rows: it costs {costs}.{self._why_worse}"

    @property
    def _why_worse(self) -> str:
        if self.are_models:
            return ""
        if self.promises:
            return " Certifying the rates has a cost, and the scores may be miscalibrated."
        return " The scores may be miscalibrated."

    def _beside(self, rule: Comparison) -> str:
        said = f"{_opening(self._title(rule))} costs {amount(rule.realised)}"
        if flaws := self._flaws(rule):
            return f"{said}, and {flaws}."
        if self._is_clearly_cheaper(rule):
            return f"{said}, and does better than {self._title(self.rules[0])}."
        if rule is self.rules[1]:
            return f"{said}."
        if self._is_clearly_dearer(rule):
            return f"{said}, against which there is {self._saving(rule)}."
        return f"{said}, and these rows do not tell {self._title(self.rules[0])} from it."

    def _flaws(self, rule: Comparison) -> str:
        flaws = [
            f"misses '{each.name}'" for each in self.promises if each.name in rule.metrics and not each.is_met_by(rule)
        ]
        if rule.infeasible:
            flaws.insert(0, f"gives an output that is not allowed in {share(rule.infeasible)} of the rows")
        return ", and ".join(flaws)

    def _missed_rates(self) -> Iterator[str]:
        ours = self.rules[0]
        for each in self.promises:
            if each.is_clearly_missed_by(ours):
                found = f"it is {percent(ours.metrics[each.name])}, and must be {each.text}"
                yield f"{_opening(self._title(ours))} clearly misses '{each.name}': {found}."

    def _broken_limits(self) -> Iterator[str]:
        ours = self.rules[0]
        if broken := [f"'{use.name}'" for use in self.limits if use.is_broken and use.rule == ours.name]:
            named = broken[0] + (f" and {len(broken) - 1} more" if broken[1:] else "")
            yield f"On these rows {self._title(ours)} breaks {named} by more than chance; fit the policy again."


def _opening(words: str) -> str:
    return words[0].upper() + words[1:]
