"""The optimal decoder beside the deployed rule and the usual shortcuts, on labelled scores."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from decispec.decoder import Decoder
from decispec.evaluation.measuring import BINS, Meter, Totals
from decispec.io.frames import as_data
from decispec.solver.answer import Control, cores
from decispec.solver.arrays import Floats
from decispec.spec.errors import ScoreError
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec

RESAMPLES = 2000
Interval = tuple[float, float]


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
class Evaluation:
    """`rules[0]` is the optimal decoder, and `rules[1]` the baseline: the deployed rule, if the spec has one."""

    rows: int
    skipped: int  # rows with no feasible output, which are left out for every rule
    measure: str
    rules: list[Comparison]
    by_confidence: list[Band]
    _spec: Spec = field(repr=False, compare=False)
    _totals: Totals = field(repr=False, compare=False)

    def __getitem__(self, name: str) -> Comparison:
        return {rule.name: rule for rule in self.rules}[name]

    @property
    def verdict(self) -> str:
        ours, theirs = self.rules[:2]
        name = "the deployed rule" if theirs.name == "deployed" else f"the {theirs.name} rule"
        low, high = theirs.excess_interval
        costs = f"{_amount(ours.realised)} a row against {_amount(theirs.realised)}"
        if low > 0:
            share = f" ({theirs.excess / theirs.realised:.1%})" if ours.realised >= 0 else ""
            saving = _amount(theirs.excess, 3)
            text = f"The optimal decoder beats {name}: it costs {costs}, a saving of {saving}{share}."
        elif high < 0 and theirs.infeasible:
            text = f"The optimal decoder keeps to what is allowed, and costs more than {name}: {costs}."
        elif high < 0:
            text = f"The optimal decoder does worse than {name} on these rows: it costs {costs}."
            text += " The scores may be miscalibrated."
        else:
            text = f"These rows do not tell the optimal decoder from {name}: it costs {costs}."
        if theirs.infeasible:
            text += f" That rule gives an output that is not allowed in {_share(theirs.infeasible)} of the rows."
        better = [rule for rule in self.rules[2:] if rule.excess_interval[1] < 0 and not rule.infeasible]
        if better:
            best = min(better, key=lambda rule: rule.realised)
            text += f" The rule '{best.name}' does better than the optimal decoder, at {_amount(best.realised)}."
        return text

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

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One self-contained HTML page. Needs the extra `report`."""
        from decispec.evaluation.report.page import render
        from decispec.io.files.atomic import whole_file

        page = render(self, self._spec, self._totals)
        with whole_file(Path(path)) as file:
            file.write(page.encode())

    def __str__(self) -> str:
        skipped = f"; {self.skipped:,} more have no feasible output" if self.skipped else ""
        lines = [
            self.verdict,
            "",
            f"Mean {self.measure} over {self.rows:,} rows{skipped}",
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


def evaluate(
    spec: SpecLike | Decoder, scores: Any, truth: Any = None, *, lengths: Any = None, inputs: Any = None
) -> Evaluation:
    """Compare on labelled scores. `truth` is given by name; a frame may hold it in the column that `table` names."""
    meter = Meter(spec if isinstance(spec, Decoder) else Decoder(spec))
    totals = Totals(meter)
    totals.add(
        meter.measure(as_data(meter.spec, scores, lengths, inputs, truth, with_truth=True), Control(jobs=cores()))
    )
    return summarise(meter, totals)


def summarise(meter: Meter, totals: Totals) -> Evaluation:
    counts = totals.buckets[:, 0]
    if not counts.any():
        raise ScoreError("there are no rows with a feasible output to evaluate")
    names = list(meter.names)
    sums = totals.buckets[counts > 0, 1:].reshape(-1, len(names) + meter.constants, 3)  # bucket, rule, measure
    counts, chosen = counts[counts > 0], list(range(len(names)))
    if meter.constants:
        losses, _, breaches = sums[:, len(names) :].sum(0).T
        best = int(np.lexsort((losses, breaches > 0))[0])  # one within the batch limits, if there is any
        chosen, names = [*chosen, len(names) + best], [*names, f"always {meter.spec.actions[best]}"]
    sums = sums[:, chosen]
    rows = int(counts.sum())
    realised, expected, infeasible = sums.sum(0).T / rows

    # Every rule sees the same resamples, so that differences are paired.
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(len(counts), size=len(counts)), minlength=len(counts)) for _ in range(RESAMPLES))
    means = np.array([(weights[:, None] * sums[..., 0]).sum(0) / (weights * counts).sum() for weights in draws])

    def interval(values: Floats) -> Interval:
        low, high = np.quantile(values, [0.025, 0.975]).tolist()
        return low, high

    rules = [
        Comparison(
            name,
            float(realised[i]),
            interval(means[:, i]),
            float(expected[i]) if meter.program.has_loss else None,
            float(realised[i] - realised[0]),
            interval(means[:, i] - means[:, 0]),
            float(infeasible[i]),
        )
        for i, name in enumerate(names)
    ]
    bands = [Band(i / BINS, (i + 1) / BINS, int(n), float(gain / n)) for i, (n, gain) in enumerate(totals.bands.T) if n]
    measure = f"{meter.spec.loss.kind} loss" if meter.spec.loss else "share of wrong outputs"
    return Evaluation(rows, totals.rows - rows, measure, rules, bands, meter.spec, totals)
