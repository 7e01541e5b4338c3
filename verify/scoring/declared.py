"""The `scoring` section of a spec."""

from __future__ import annotations

from collections.abc import Iterator

from decispec.spec.errors import Fault
from decispec.spec.model import Spec
from decispec.spec.sections import Scoring
from decispec.verify.scoring.penalised import Metric
from decispec.verify.symbolic.catalogue import Definition, RuleError, define


def definition_of(scoring: Scoring) -> Definition:
    return define(scoring.rule, scoring.entropy, scoring.alpha)


def metric_of(scoring: Scoring) -> Metric:
    return Metric(definition_of(scoring), scoring.penalty, scoring.scale, scoring.ties)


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


def two_class_costs(spec: Spec) -> tuple[float, float] | None:
    """What a false positive and a false negative cost beyond the right action. The second label is the positive."""
    cells = spec.cells
    if not spec.is_binary or len(cells) != 2 or any(isinstance(cell, str) for row in cells for cell in row):
        return None
    first, second = (float(cells[1][y]) - float(cells[0][y]) for y in (0, 1))
    return (float(f"{abs(first):.15g}"), float(f"{abs(second):.15g}")) if first * second < 0 else None
