"""Filling in the page. Jinja escapes every name; only the figures, which matplotlib escapes, go in as they are."""

from __future__ import annotations

from collections import Counter
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.evaluation.measuring import BINS, Totals, is_binary
from decispec.spec.errors import missing_extra
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.meaning import meaning

if TYPE_CHECKING:
    from decispec.evaluation.summary import Evaluation

try:
    import jinja2

    from decispec.evaluation.report import figures
except ImportError:
    raise missing_extra("report", "the HTML report") from None

_MOST_NAMES = 16


def _crossings(spec: Spec, counts: Counter[tuple[str, str]]) -> dict[str, Any]:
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


def render(evaluation: Evaluation, spec: Spec, totals: Totals) -> str:
    context, rules, bands = Context(spec), evaluation.rules, evaluation.by_confidence
    program, inputs = context.program, dict(zip(spec.inputs, totals.inputs / totals.rows, strict=True))
    subject = "each part" if spec.form in ("subset", "matching") else "the likeliest option"
    drawn = {}
    with figures.styled():
        drawn["comparison"] = figures.comparison(
            *zip(*((r.name, r.realised, r.realised_interval) for r in rules), strict=True)
        )
        if bands:
            subject = (spec.scores.positive or spec.output.labels[1]) if is_binary(program) else subject
            drawn["reliability"] = figures.reliability(totals.reliability, subject)
            drawn["gains"] = figures.gains(
                [b.low for b in bands], 1 / BINS, [b.gain for b in bands], [b.rows for b in bands]
            )
        if spec.form == "choice" and program.has_loss and len(spec.output.labels) in (2, 3):
            drawn["regions"] = figures.regions(program, {name: np.array([mean]) for name, mean in inputs.items()})
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    return (
        jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        .from_string(template)
        .render(
            name=spec.name or "Decision report",
            evaluation=evaluation,
            figures=drawn,
            crossings=_crossings(spec, totals.crossings),
            inputs=inputs,
            is_single=spec.output.kind in ("choice", "hierarchy"),
            has_limits=bool(spec.batch),
            notes=list(meaning(context)),
        )
    )
