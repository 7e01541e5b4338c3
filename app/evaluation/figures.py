"""The figures of an evaluation, as plain records. Intervals are at 95%."""

from __future__ import annotations

from dataclasses import dataclass, field

Interval = tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    """Means for one rule. `excess` is its realised loss less the first rule's.

    `metrics` has each declared rate, each action's share, and precision, recall and F1, where the output has them.
    `type_metrics` has those three for each label of a set, or each type of span.
    """

    name: str
    realised: float
    realised_interval: Interval
    expected: float | None
    excess: float
    excess_interval: Interval
    infeasible: float
    metrics: dict[str, float] = field(default_factory=dict, hash=False)
    metric_intervals: dict[str, Interval] = field(default_factory=dict, hash=False, repr=False)
    type_metrics: dict[str, dict[str, float]] = field(default_factory=dict, hash=False, repr=False)
    type_intervals: dict[str, dict[str, Interval]] = field(default_factory=dict, hash=False, repr=False)


@dataclass(frozen=True)
class Band:
    """The rows whose confidence is in a range, and what the first rule saves on each against the second."""

    low: float
    high: float
    rows: int
    gain: float


@dataclass(frozen=True)
class Promise:
    """A declared rate's limits."""

    name: str
    min: float | None
    max: float | None

    def is_met_within(self, low: float, high: float) -> bool:
        """Whether some value in this range meets it. With no rows among them, nothing is missed."""
        return not (self.min is not None and high < self.min) and not (self.max is not None and low > self.max)

    def is_met_by(self, rule: Comparison) -> bool:
        return self.name in rule.metrics and self.is_met_within(rule.metrics[self.name], rule.metrics[self.name])

    def is_clearly_missed_by(self, rule: Comparison) -> bool:
        return not self.is_met_within(*rule.metric_intervals.get(self.name, (0, 1)))

    @property
    def text(self) -> str:
        sides = (("at least", self.min), ("at most", self.max))
        return " and ".join(f"{words} {100 * share:.6g}%" for words, share in sides if share is not None)


@dataclass(frozen=True)
class LimitUse:
    """One rule's use of one batch limit. `limit` and `used` are means over the groups of `per`, such as days."""

    name: str
    rule: str
    is_a_least: bool
    limit: float
    used: float
    per: list[str]
    groups: int
    lowest: float  # of any group
    highest: float
    groups_beyond: int  # in which the limit does not hold
    is_broken: bool  # in some group or, under a policy, on average and by more than chance
