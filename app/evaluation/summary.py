"""An evaluation's figures, as tables, text and plain data."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any, NamedTuple, Self

from decispec.evaluation.figures import Band, Comparison, LimitUse, Promise
from decispec.evaluation.metrics import SCORES
from decispec.evaluation.verdict import Verdict
from decispec.evaluation.wording import aligned as aligned
from decispec.evaluation.wording import amount, estimate, share
from decispec.solver.scores.inputs import as_text
from decispec.spec.errors import Finding

_MOST_LINES = 40  # of actions or of limits; the plain data has them all


class Section(NamedTuple):
    """One table, whose first row is its header."""

    key: str
    title: str
    rows: list[list[str]]


@dataclass(frozen=True)
class Summary:
    """`rules[0]` is what the others are paired against: the optimal decoder, or the first model."""

    rows: int
    skipped: int  # rows with no feasible output, which count only in the declared rates
    measure: str
    rules: list[Comparison]
    by_confidence: list[Band]
    unlabelled: int  # rows with no truth, which are left out too
    timed_out: int  # and rows for which no output was found in time
    unproved: int  # of `rows`, those whose output was not proved optimal in time
    effective_rows: float | None  # under weights: how many rows of equal weight would tell as much
    rates: list[Promise]
    limits: list[LimitUse]
    warnings: list[Finding]
    slices: Mapping[Hashable, Self] = field(repr=False)
    heads: Mapping[str, Self] = field(repr=False)  # each one's own losses, without its weight, and its metrics
    _by: str = field(repr=False, compare=False)
    _verdict: Verdict = field(repr=False, compare=False)

    def __getitem__(self, name: str) -> Comparison:
        return {rule.name: rule for rule in self.rules}[name]

    @property
    def verdict(self) -> str:
        return self._verdict.text

    @property
    def failures(self) -> list[str]:
        """Empty, unless the deployed rule is clearly better or a declared rate is clearly missed."""
        return self._verdict.failures

    @property
    def heading(self) -> str:
        """What the means are of, and which rows they leave out."""
        parts = [f"Mean {self.measure} over {self.rows:,} row{'s' * (self.rows != 1)}"]
        if self.effective_rows is not None:
            parts = [f"Weighted m{parts[0][1:]}, worth {self.effective_rows:,.0f} of equal weight"]
        for count, words in (
            (self.unproved, "of them were not proved optimal in time"),
            (self.unlabelled, "more have no truth"),
            (self.skipped, "more have no feasible output"),
            (self.timed_out, "more got no output in time"),
        ):
            parts += [f"{count:,} {words}"] * bool(count)
        return "; ".join(parts)

    def table(self) -> list[list[str]]:
        """The comparison as text, with a header."""
        subject = "model" if self._verdict.are_models else "rule"
        return [[subject, "realised", "95% interval", "expected", "excess", "95% interval", "infeasible"]] + [
            [
                rule.name,
                *_realised(rule),
                "" if rule.expected is None else f"{rule.expected:.4f}",
                *(_excess(rule) if i else ("", "")),
                share(rule.infeasible),
            ]
            for i, rule in enumerate(self.rules)
        ]

    @property
    def _featured(self) -> list[Comparison]:
        """The rules whose operating figures are shown: every model, or those that the verdict speaks of."""
        rules = self.rules if self._verdict.are_models else [self.rules[0], *self._verdict.rivals]
        return [rule for rule in rules if rule.metrics]

    def sections(self) -> Iterator[Section]:
        """The tables that follow the comparison."""
        sections = (self._rate_section(), self._metric_section(), self._type_section(), self._limit_section())
        every = (*sections, *self._head_sections(), self._slice_section())
        return (section for section in every if len(section.rows) > 1)

    def _head_sections(self) -> Iterator[Section]:
        rows = [[name, *(f"{rule.realised:.4f}" for rule in own.rules)] for name, own in self.heads.items()]
        header = ["head", *(rule.name for rule in self.rules)]
        yield Section("heads", "Each head's realised loss, without its weight", [header, *rows])
        for name, own in self.heads.items():
            for key, title, table in (own._metric_section(), own._type_section()):
                yield Section(f"heads.{name}.{key}", f"{name}: {title[0].lower()}{title[1:]}", table)

    def _estimates(self, name: str) -> list[str]:
        return [estimate(rule.metrics[name], rule.metric_intervals[name]) for rule in self._featured]

    def _rate_section(self) -> Section:
        ours = self.rules[0]
        rows = [[rate.name, rate.text, _standing(rate, ours), *self._estimates(rate.name)] for rate in self.rates]
        header = ["rate", "limit", f"for {ours.name}", *(rule.name for rule in self._featured)]
        title = "Declared rates, with 95% intervals" + "; rows with no feasible output count too" * bool(self.skipped)
        return Section("rates", title, [header, *rows])

    def _metric_section(self) -> Section:
        ours = self.rules[0]
        names = list(ours.metrics)[len(self.rates) :]
        kept = set(sorted(names, key=lambda name: -ours.metrics[name])[:_MOST_LINES])
        title, subject = ("Pooled over the rows", "figure") if ours.type_metrics else ("Shares of the rows", "action")
        title += ", with 95% intervals" + f"; the commonest of {len(names):,} actions" * (len(kept) < len(names))
        rows = [[name, *self._estimates(name)] for name in names if name in kept]
        return Section("metrics", title, [[subject, *(rule.name for rule in self._featured)], *rows])

    def _type_section(self) -> Section:
        ours = self.rules[0]
        rows = [
            [kind, *(estimate(values[name], ours.type_intervals[kind][name]) for name in SCORES)]
            for kind, values in ours.type_metrics.items()
            if ours.type_intervals[kind]["f1"] != (0, 1)
        ]
        return Section("types", f"Each type that occurs, for {ours.name}", [["type", *SCORES], *rows])

    def _limit_section(self) -> Section:
        uses = sorted(self.limits, key=lambda use: not use.is_broken) if self.limits[_MOST_LINES:] else self.limits
        rows = [["limit", "rule", "allowed", "used", "holds", "groups", "lowest to highest", "beyond it"]]
        for use in uses[:_MOST_LINES]:
            is_within = use.used >= use.limit if use.is_a_least else use.used <= use.limit
            holds = (
                "no"
                if use.is_broken
                else "yes"
                if not use.groups_beyond
                else "on average"
                if is_within
                else "up to chance"
            )
            spread = [f"{use.groups:,} by {', '.join(use.per)}", f"{amount(use.lowest)} to {amount(use.highest)}"]
            spread.append(f"{use.groups_beyond:,} ({use.groups_beyond / use.groups:.0%})")
            allowed = f"at {'least' if use.is_a_least else 'most'} {amount(use.limit)}"
            rows.append([use.name, use.rule, allowed, amount(use.used), holds, *(spread if use.per else [""] * 3)])
        is_grouped = any(use.per for use in uses)
        title = "Batch limits on these rows" + ", as means over their groups" * is_grouped
        title += f"; {_MOST_LINES} of {len(uses):,}" * (len(uses) > _MOST_LINES)
        return Section("limits", title, rows if is_grouped else [row[:-3] for row in rows])

    def _slice_section(self) -> Section:
        ours, theirs = self.rules[0].name, self._verdict.rivals[0].name
        names = [rate.name for rate in self.rates] + ["f1"] * bool(self.rules[0].type_metrics and not self.rates)
        rows = [[self._by, "rows", ours, "95% interval", theirs, "excess", "95% interval", *names]]
        for value, own in self.slices.items():
            rates = [estimate(own[ours].metrics[name], own[ours].metric_intervals[name]) for name in names]
            losses = [*_realised(own[ours]), f"{own[theirs].realised:.4f}", *_excess(own[theirs])]
            rows.append([slice_name(value), f"{own.rows:,}", *losses, *rates])
        return Section("slices", "Slices", rows)

    def to_dict(self) -> dict[str, Any]:
        rules = [asdict(rule) for rule in self.rules]
        for rule in rules:
            rule["metrics"] = {name: None if math.isnan(value) else value for name, value in rule["metrics"].items()}
        return {
            "verdict": self.verdict,
            "failures": self.failures,
            "warnings": [{"code": finding.code, "message": finding.message} for finding in self.warnings],
            "rows": self.rows,
            "effective_rows": self.effective_rows,
            "skipped": self.skipped,
            "unlabelled": self.unlabelled,
            "timed_out": self.timed_out,
            "unproved": self.unproved,
            "measure": self.measure,
            "rules": rules,
            "rates": [asdict(rate) for rate in self.rates],
            "limits": [asdict(use) for use in self.limits],
            "by_confidence": [asdict(band) for band in self.by_confidence],
            "slices": {as_text(value): own.to_dict() for value, own in self.slices.items()},
            **({"heads": {name: own.to_dict() for name, own in self.heads.items()}} if self.heads else {}),
        }

    def __str__(self) -> str:
        lines = [self.verdict, "", self.heading, *aligned(self.table())]
        for section in self.sections():
            lines += ["", section.title, *aligned(section.rows)]
        if self.by_confidence:
            bands = [[f"{b.low:.1f} to {b.high:.1f}", f"{b.rows:,}", f"{b.gain:+.4f}"] for b in self.by_confidence]
            lines += ["", *aligned([["confidence", "rows", f"gain on {self.rules[1].name}"], *bands])]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        page = f"<p><strong>{escape(self.verdict)}</strong></p>"
        for _, title, table in (Section("", self.heading, self.table()), *self.sections()):
            rows = ("".join(f"<{'td' if i else 'th'}>{escape(cell)}" for cell in row) for i, row in enumerate(table))
            page += f"<p>{escape(title)}</p><table>{''.join(f'<tr>{row}' for row in rows)}</table>"
        return page


def slice_name(value: Hashable) -> str:
    return as_text(value) or "(missing)"


def _realised(rule: Comparison) -> list[str]:
    return [f"{rule.realised:.4f}", "{:.4f} to {:.4f}".format(*rule.realised_interval)]


def _excess(rule: Comparison) -> list[str]:
    return [f"{rule.excess:+.4f}", "{:+.4f} to {:+.4f}".format(*rule.excess_interval)]


def _standing(rate: Promise, rule: Comparison) -> str:
    if rate.is_clearly_missed_by(rule):
        return "clearly missed"
    if all(rate.is_met_within(end, end) for end in rule.metric_intervals[rate.name]):
        return "clearly met"
    if math.isnan(rule.metrics[rate.name]):
        return "not known"
    return "met, not clearly" if rate.is_met_by(rule) else "missed, not clearly"
