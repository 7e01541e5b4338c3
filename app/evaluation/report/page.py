"""Filling in the page. Jinja escapes every name; only the figures, which matplotlib escapes, go in as they are."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib import resources
from typing import Any

import numpy as np

from decispec.evaluation.figures import Interval, Promise
from decispec.evaluation.lineup import TUNED
from decispec.evaluation.measuring import BINS
from decispec.evaluation.summary import Summary, slice_name
from decispec.evaluation.totals import Totals
from decispec.evaluation.verdict import Verdict
from decispec.evaluation.wording import amount
from decispec.spec.errors import missing_extra
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec
from decispec.spec.sections.inputs import Input
from decispec.spec.supply import Supply
from decispec.verify.context import Context
from decispec.verify.joint.meaning import by_head, joint_meaning
from decispec.verify.meaning import meaning
from decispec.verify.ranges import read_by

try:
    import jinja2

    from decispec.evaluation.report import canvas, figures, regions
    from decispec.evaluation.report.figures import Estimate
except ImportError:
    raise missing_extra("report", "the HTML report") from None

_Drawn = dict[str, str | list[str]]
_MOST_NAMES = 16
_MOST_SLICES_DRAWN = 40
_MEANS_IN_VIEW = 4


def _confusion(spec: Spec, counts: Counter[tuple[str, str]]) -> dict[str, Any]:
    """The commonest names on each side, in their declared order."""
    sides, is_cut = [], False
    for side, declared in enumerate((spec.actions, spec.output.labels)):
        totals: Counter[str] = Counter()
        for pair, count in sorted(counts.items()):
            totals[pair[side]] += count
        order = {name: i for i, name in enumerate(declared)}
        names = [name for name, _ in totals.most_common(_MOST_NAMES)]
        sides.append(sorted(names, key=lambda name: (order.get(name, 0), len(name), name)))
        is_cut = is_cut or len(totals) > _MOST_NAMES
    rows = [(name, [counts[name, other] for other in sides[1]]) for name in sides[0]]
    return {"columns": sides[1], "rows": rows, "is_cut": is_cut}


def _at_both_widths(draw: Callable[[float], str]) -> list[str]:
    """Text in a figure shrinks with it, so a narrow window gets a figure of its own."""
    return [draw(canvas.WIDE), draw(canvas.NARROW)]


def _rates(evaluation: Summary) -> list[str]:
    def of(promise: Promise) -> list[Estimate]:
        rules = [rule for rule in evaluation.rules if not math.isnan(rule.metrics.get(promise.name, math.nan))]
        return [Estimate(rule.name, rule.metrics[promise.name], rule.metric_intervals[promise.name]) for rule in rules]

    return [figures.rate(promise, estimates) for promise in evaluation.rates if (estimates := of(promise))]


def _slices(evaluation: Summary, rival: str) -> list[str]:
    savings = [
        Estimate(slice_name(value), own[rival].excess, own[rival].excess_interval)
        for value, own in evaluation.slices.items()
    ]
    return _at_both_widths(partial(figures.savings, savings, rival)) if 0 < len(savings) <= _MOST_SLICES_DRAWN else []


def _ends(declared: Input, mean: float) -> Interval:
    """Of an input's axis: its range, as far as that is near enough to the mean to leave it in view."""
    reach = _MEANS_IN_VIEW * (abs(mean) or 1)
    low = 0 if declared.min is None and mean > 0 else declared.nearest(mean - reach)
    high = declared.nearest(mean + reach)
    return (low, high) if low < high else (mean - 1, mean + 1)


def _of_one_output(evaluation: Summary, verdict: Verdict, spec: Spec, totals: Totals, drawn: _Drawn) -> dict[str, Any]:
    """Adds its figures to those that are drawn, and returns what the page says of them."""
    context, bands = Context(spec), evaluation.by_confidence
    costs = regions.DrawnCosts(spec)
    inputs = dict(zip(spec.input_ranges, totals.tables.inputs / totals.weights.sum(), strict=True))
    at_means = {name: np.array([mean]) for name, mean in inputs.items()}
    subject = "each part" if spec.traits.supplies[0] is Supply.MARGINALS else "the likeliest option"
    if bands:
        subject = spec.output.labels[spec.positive_side] if spec.is_binary else subject
        drawn["reliability"] = figures.reliability(totals.reliability, subject)
        drawn["gains"] = figures.gains(
            [b.low for b in bands], 1 / BINS, [b.gain for b in bands], [b.rows for b in bands]
        )
    if bands and spec.is_binary:
        names = [rule.name for rule in evaluation.rules] if verdict.are_models else ["by the scores"]
        cutoffs = regions.cutoffs(costs, at_means)
        drawn["curve"] = figures.decision_curve(totals.tables.curves, names, subject, cutoffs)
    if context.has_cost_table and len(spec.output.labels) in (2, 3):
        drawn["regions"] = regions.by_probability(costs, at_means)
    if context.has_cost_table and spec.is_binary and len(read := read_by(spec.input_ranges, spec.cells)) == 1:
        ((name, declared),) = read.items()
        drawn["cutoffs"] = regions.cutoffs_by_input(costs, name, _ends(declared, inputs[name]), inputs[name])
    return {
        "confusion": _confusion(spec, totals.confusion),
        "inputs": inputs,
        "subject": subject,
        "is_single": spec.traits.has_one_true_label,
        "costs": costs,
        "notes": list(meaning(context)),
    }


def _of_heads(spec: JointSpec) -> dict[str, Any]:
    own = by_head({name: list(meaning(Context(alone))) for name, alone in spec.alone.items()})
    return {"confusion": None, "notes": [*joint_meaning(spec), *own]}


def render(evaluation: Summary, verdict: Verdict, spec: Spec, totals: Totals) -> str:
    rules, drawn = evaluation.rules, _Drawn()
    with canvas.styled():
        losses = [Estimate(rule.name, rule.realised, rule.realised_interval) for rule in rules]
        drawn["comparison"] = _at_both_widths(partial(figures.comparison, losses))
        drawn["rates"], drawn["slices"] = _rates(evaluation), _slices(evaluation, verdict.rivals[0].name)
        said = (
            _of_heads(spec) if isinstance(spec, JointSpec) else _of_one_output(evaluation, verdict, spec, totals, drawn)
        )
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    return (
        jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        .from_string(template)
        .render(
            name=spec.name or "Decision report",
            evaluation=evaluation,
            ours=f"the model '{rules[0].name}'" if verdict.are_models else "the optimal decoder",
            sections={section.key: section for section in evaluation.sections()},
            figures=drawn,
            amount=amount,
            has_limits=bool(spec.batch),
            is_priced=spec.policy is not None,
            is_tuned=TUNED in [rule.name for rule in rules] and not verdict.are_models,
            **said,
        )
    )
