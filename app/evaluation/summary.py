"""The figures of an evaluation, and the words for them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from html import escape
from statistics import NormalDist
from typing import Any

from decispec.evaluation.intervals import TAIL

Interval = tuple[float, float]

FEWEST_ROWS = 6  # fewer could all favour one of two equal rules by chance, more often than TAIL


@dataclass(frozen=True)
class Comparison:
    """Means for one rule. `excess` is its realised loss less the optimal decoder's; intervals are at 95%."""

    name: str
    realised: float
    realised_interval: Interval
    expected: float | None
    excess: float
    excess_interval: Interval
    infeasible: float


@dataclass(frozen=True)
class Band:
    """The rows whose confidence is in a range, and what the decoder saves on each against the baseline."""

    low: float
    high: float
    rows: int
    gain: float


@dataclass(frozen=True)
class Summary:
    """`rules[0]` is the optimal decoder, and `rules[1]` the baseline: the deployed rule, if the spec has one."""

    rows: int
    skipped: int  # rows with no feasible output, which are left out for every rule
    measure: str
    rules: list[Comparison]
    by_confidence: list[Band]
    _rivals: int = field(repr=False, compare=False)  # how many shortcuts and constant actions were tried

    def __getitem__(self, name: str) -> Comparison:
        return {rule.name: rule for rule in self.rules}[name]

    @property
    def verdict(self) -> str:
        ours, theirs = self.rules[:2]
        name = "the deployed rule" if theirs.name == "deployed" else f"the {theirs.name} rule"
        low, high = theirs.excess_interval
        costs = f"{_amount(ours.realised)} a row against {_amount(theirs.realised)}"
        undecided = f"These rows do not tell the optimal decoder from {name}: it costs {costs}."
        if self.rows < FEWEST_ROWS:
            text = f"{undecided} There are too few for a verdict, which takes at least {FEWEST_ROWS}."
        elif low > 0:
            share = f" ({theirs.excess / theirs.realised:.1%})" if ours.realised >= 0 else ""
            saving = _amount(theirs.excess, 3)
            text = f"The optimal decoder beats {name}: it costs {costs}, a saving of {saving}{share}."
        elif high < 0 and theirs.infeasible:
            text = f"The optimal decoder keeps to what is allowed, and costs more than {name}: {costs}."
        elif high < 0:
            text = f"The optimal decoder does worse than {name} on these rows: it costs {costs}."
            text += " The scores may be miscalibrated."
        else:
            text = undecided
        if theirs.infeasible:
            text += f" That rule gives an output that is not allowed in {_share(theirs.infeasible)} of the rows."
        better = [rule for rule in self.rules[2:] if self._is_clearly_better(rule)]
        if better:
            best = min(better, key=lambda rule: rule.realised)
            text += f" The rule '{best.name}' does better than the optimal decoder, at {_amount(best.realised)}."
        return text

    def _is_clearly_better(self, rule: Comparison) -> bool:
        """The best of many rules looks better than it is, so its margin is stretched (Bonferroni)."""
        stretch = NormalDist().inv_cdf(TAIL / self._rivals) / NormalDist().inv_cdf(TAIL)
        high = rule.excess + stretch * (rule.excess_interval[1] - rule.excess)
        return high < 0 and not rule.infeasible and self.rows >= FEWEST_ROWS

    def table(self) -> list[list[str]]:
        """The comparison as text, with a header."""
        header = ["rule", "realised", "95% interval", "expected", "excess", "95% interval", "infeasible"]
        return [header] + [
            [
                rule.name,
                f"{rule.realised:.4f}",
                "{:.4f} to {:.4f}".format(*rule.realised_interval),
                "" if rule.expected is None else f"{rule.expected:.4f}",
                f"{rule.excess:+.4f}" if i else "",
                "{:+.4f} to {:+.4f}".format(*rule.excess_interval) if i else "",
                _share(rule.infeasible),
            ]
            for i, rule in enumerate(self.rules)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "rows": self.rows,
            "skipped": self.skipped,
            "measure": self.measure,
            "rules": [asdict(rule) for rule in self.rules],
            "by_confidence": [asdict(band) for band in self.by_confidence],
        }

    def __str__(self) -> str:
        skipped = f"; {self.skipped:,} more have no feasible output" if self.skipped else ""
        lines = [
            self.verdict,
            "",
            f"Mean {self.measure} over {self.rows:,} row{'s' * (self.rows != 1)}{skipped}",
            *aligned(self.table()),
        ]
        if self.by_confidence:
            bands = [[f"{b.low:.1f} to {b.high:.1f}", f"{b.rows:,}", f"{b.gain:+.4f}"] for b in self.by_confidence]
            lines += ["", *aligned([["confidence", "rows", f"gain on {self.rules[1].name}"], *bands])]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{'td' if i else 'th'}>{escape(cell)}" for cell in row)
            for i, row in enumerate(self.table())
        )
        return f"<p><strong>{escape(self.verdict)}</strong></p><table>{rows}</table>"


def _amount(value: float, digits: int = 4) -> str:
    """Costs in money are often large, and read badly with an exponent."""
    return f"{value:,.0f}" if 999 < abs(value) < 1e15 else f"{value:.{digits}g}"


def _share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def aligned(rows: list[list[str]]) -> list[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(w) if i else cell.ljust(w) for i, (cell, w) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
