"""The `scoring` section of a spec."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decispec.spec.errors import Fault
from decispec.spec.model import Spec
from decispec.spec.sections import Scoring
from decispec.verify.rationals import meant
from decispec.verify.scoring.costs import Costs, costs_of
from decispec.verify.scoring.penalised import Metric
from decispec.verify.symbolic.catalogue import Definition, RuleError, define

UNFIT_COSTS = "a penalty on the loss needs a table of costs that reads no input, and one right action for each label"


def definition_of(scoring: Scoring) -> Definition:
    return define(scoring.rule, scoring.entropy, scoring.alpha)


def metric_of(spec: Spec, scoring: Scoring) -> Metric:
    costs = costs_in(spec) if scoring.penalise == "loss" else None
    return Metric(definition_of(scoring), scoring.penalty, scoring.scale, scoring.ties, costs=costs)


def scoring_faults(spec: Spec) -> Iterator[Fault]:
    scoring = spec.scoring
    if scoring is None:
        return
    try:
        if definition_of(scoring).is_open:
            yield Fault(("scoring", "rule"), f"{scoring.rule} needs its parameter", "add `alpha`, above 1")
    except RuleError as error:
        yield Fault(("scoring", "entropy" if scoring.entropy else "rule"), str(error), "see `decispec bounds --help`")
    if scoring.ties == "split" and "superior" in scoring.require:
        yield Fault(
            ("scoring", "ties"),
            "under `split` a tied forecast is neither correct nor incorrect, so `superior` has no meaning",
            "use `ties: first` or `last`",
        )
    if not spec.traits.has_one_true_label or len(spec.output.labels) < 2:
        yield Fault(("scoring",), "a scoring rule judges a distribution over two or more labels", "remove `scoring`")
    elif not spec.supply.has_probabilities:
        yield Fault(
            ("scoring",),
            f"a scoring rule judges probabilities, not {spec.scores.kind}",
            "calibrate the scores",
        )
    if scoring.penalise == "loss":
        yield from _cost_faults(spec, scoring)


def _cost_faults(spec: Spec, scoring: Scoring) -> Iterator[Fault]:
    if scoring.ties in ("correct", "incorrect"):
        message = f"`penalise: loss` charges for one action, and `ties: {scoring.ties}` picks it by the truth"
        yield Fault(("scoring", "ties"), message, "use `ties: first`, `last` or `split`")
    if not any(spec.faults()) and costs_in(spec) is None:
        yield Fault(("scoring", "penalise"), UNFIT_COSTS, "use `penalise: argmax`")


def costs_in(spec: Spec) -> Costs | None:
    """What each error costs beyond the right action, where each action is the right one for one label."""
    cells, classes = spec.cells, len(spec.output.labels)
    if not spec.traits.has_actions or not 2 <= len(cells) == classes:
        return None
    if any(isinstance(cell, str) for row in cells for cell in row):
        return None
    # In floats, 0.7 + 0.1 is not 0.8, and 1000.3 - 1000.1 is not 0.2.
    table = np.array([[meant(float(cell), digits=15) for cell in row] for row in cells])
    right_actions, excess = table.argmin(0), table - table.min(0)
    if len(set(right_actions)) < classes or np.count_nonzero(excess == 0) > classes:
        return None
    return costs_of(excess[right_actions].astype(float))
