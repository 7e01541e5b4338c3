"""Filling in the page. Jinja escapes every name; only the figures, which matplotlib escapes, go in as they are."""

from __future__ import annotations

from collections import Counter
from importlib import resources
from typing import Any

import numpy as np

from decispec.evaluation.measuring import BINS
from decispec.evaluation.summary import Summary
from decispec.evaluation.totals import Totals
from decispec.spec.errors import missing_extra
from decispec.spec.model import Spec
from decispec.spec.supply import Supply
from decispec.verify.context import Context
from decispec.verify.meaning import meaning

try:
    import jinja2

    from decispec.evaluation.report import figures
except ImportError:
    raise missing_extra("report", "the HTML report") from None

_MOST_NAMES = 16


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


def render(evaluation: Summary, spec: Spec, totals: Totals) -> str:
    context, rules, bands = Context(spec), evaluation.rules, evaluation.by_confidence
    head, inputs = context.head, dict(zip(spec.input_ranges, totals.inputs / totals.rows, strict=True))
    subject = "each part" if spec.traits.supplies[0] is Supply.MARGINALS else "the likeliest option"
    drawn = {}
    with figures.styled():
        drawn["comparison"] = figures.comparison(
            *zip(*((r.name, r.realised, r.realised_interval) for r in rules), strict=True)
        )
        if bands:
            subject = spec.output.labels[spec.positive_side] if spec.is_binary else subject
            drawn["reliability"] = figures.reliability(totals.reliability, subject)
            drawn["gains"] = figures.gains(
                [b.low for b in bands], 1 / BINS, [b.gain for b in bands], [b.rows for b in bands]
            )
        if context.has_cost_table and len(spec.output.labels) in (2, 3):
            drawn["regions"] = figures.regions(head, {name: np.array([mean]) for name, mean in inputs.items()})
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    return (
        jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        .from_string(template)
        .render(
            name=spec.name or "Decision report",
            evaluation=evaluation,
            figures=drawn,
            confusion=_confusion(spec, totals.confusion),
            inputs=inputs,
            is_single=spec.traits.has_one_true_label,
            has_limits=bool(spec.batch),
            notes=list(meaning(context)),
        )
    )
