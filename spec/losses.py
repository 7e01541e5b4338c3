"""What each mistake costs. Each kind of loss has its plain definition here."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from decispec.spec.arithmetic import Cell, evaluate
from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import OR_FILE, NonNegative, PerLabel, Vector, entries, for_each, in_order, to_number
from decispec.spec.kinds import Kind, OneOf
from decispec.spec.outputs import Hierarchy, Output
from decispec.spec.outputs.base import Decision
from decispec.spec.outputs.schemes import span_types, spans
from decispec.spec.references import Axis, Faults, grid, idle, one_each

Beta = Annotated[float, Field(ge=1e-6, le=1e6), BeforeValidator(to_number)]
_WIDEST_SPREAD = 1e9  # of the costs of spans, whose probabilities are good to about 1e-15
Cells = list[list[float | str]]


@dataclass(frozen=True)
class Outcome:
    """One decision beside its truth. For a hierarchy the truth is a leaf. `width` is a matching's number of columns."""

    output: Output
    decision: Decision
    truth: Decision
    inputs: Mapping[str, float] = field(default_factory=dict)
    width: int = 0

    @property
    def chosen(self) -> set[Hashable]:
        return self.output.parts(self.decision)

    @property
    def true(self) -> set[Hashable]:
        return self.output.true_parts(self.truth)

    @property
    def hierarchy(self) -> Hierarchy:
        if not isinstance(self.output, Hierarchy):
            raise TypeError(f"this loss needs a hierarchy, not a {self.output.kind}")
        return self.output


class Loss(Kind):
    """A kind of loss."""

    @abstractmethod
    def of(self, outcome: Outcome) -> float:
        """The plain definition."""

    @property
    @abstractmethod
    def is_sum_over_parts(self) -> bool:
        """If not, its expectation depends on how the parts vary together."""

    @property
    def adds_to_other_heads(self) -> bool:
        """Whether, on a structure, it can be minimised in one sum with the losses of other heads."""
        return self.is_sum_over_parts

    def faults(self, output: Output) -> Faults:
        yield from ()

    def cells(self, output: Output) -> Cells:
        """Its table, with a row for each action. Empty if it has none."""
        return []

    def formulas(self) -> Iterator[tuple[KeyPath, str]]:
        """Its arithmetic, with the key path of each piece."""
        yield from ()


class ZeroOne(Loss):
    """1 unless all of the output is right."""

    kind: Literal["zero_one"] = "zero_one"

    @property
    def is_sum_over_parts(self) -> bool:
        return False

    def of(self, outcome: Outcome) -> float:
        return float(outcome.chosen != outcome.true)


class Matrix(Loss):
    """A cost for each action under each true label."""

    kind: Literal["matrix"] = "matrix"
    rows: Literal["actions", "labels"]
    """What the rows of `values` stand for. It is never guessed."""
    values: Annotated[Vector[Vector[Cell]], OR_FILE]

    @property
    def is_sum_over_parts(self) -> bool:
        return True

    def of(self, outcome: Outcome) -> float:
        output = outcome.output
        actions, labels = outcome.decision, outcome.truth
        if output.traits.is_single:
            actions, labels = [actions], [labels]
        cells, total = self.cells(output), 0.0
        for action, label in zip(actions, labels, strict=True):
            cell = cells[output.decidable.index(action)][output.labels.index(label)]
            total += float(evaluate(cell, outcome.inputs))
        return total

    def _axes(self, output: Output) -> tuple[Axis, Axis]:
        """What runs down the table as it is written, and what runs across it."""
        actions, labels = Axis(output.decidable, "action"), Axis(output.labels, "label")
        return (actions, labels) if self.rows == "actions" else (labels, actions)

    def cells(self, output: Output) -> Cells:
        down, across = self._axes(output)
        table = [in_order(row, across.names) for row in in_order(self.values, down.names)]
        return table if self.rows == "actions" else [list(row) for row in zip(*table, strict=True)]

    def formulas(self) -> Iterator[tuple[KeyPath, str]]:
        for down, row in entries(self.values):
            for across, cell in entries(row):
                if type(cell) is str:
                    yield ("loss", "values", down, across), cell

    def faults(self, output: Output) -> Faults:
        if self.kind not in output.traits.losses:
            return
        down, across = self._axes(output)
        faults = list(grid(("loss", "values"), self.values, down, across))
        if faults and not any(grid((), self.values, across, down)):
            yield Fault(
                ("loss", "rows"),
                f"the table has a row for each {across.what}, not for each {down.what}",
                f"write `rows: {across.what}s`",
            )
        else:
            yield from faults


class OrdinalLoss(Loss):
    """The distance between the positions of two ordinal labels, or its square."""

    kind: Literal["absolute", "quadratic"]

    @property
    def is_sum_over_parts(self) -> bool:
        return True

    def _at(self, distance: int) -> float:
        return float(abs(distance) if self.kind == "absolute" else distance**2)

    def of(self, outcome: Outcome) -> float:
        labels = outcome.output.labels
        return self._at(labels.index(outcome.decision) - labels.index(outcome.truth))

    def cells(self, output: Output) -> Cells:
        place = {label: i for i, label in enumerate(output.labels)}
        return [[self._at(place[action] - true) for true in place.values()] for action in output.decidable]


class Hamming(Loss):
    """The count of wrong labels, positions, heads, pairs or nodes."""

    kind: Literal["hamming"] = "hamming"
    false_positive: PerLabel[NonNegative] = 1.0
    false_negative: PerLabel[NonNegative] = 1.0

    @property
    def is_sum_over_parts(self) -> bool:
        return True

    @property
    def is_weighted(self) -> bool:
        return self.false_positive != 1 or self.false_negative != 1

    def of(self, outcome: Outcome) -> float:
        if not self.is_weighted:
            return float(outcome.output.distance(outcome.decision, outcome.truth, outcome.width))
        labels, label_of = outcome.output.costed_labels, outcome.output.label_of
        added = Counter(map(label_of, outcome.chosen - outcome.true))
        missed = Counter(map(label_of, outcome.true - outcome.chosen))
        costs = zip(labels, for_each(self.false_positive, labels), for_each(self.false_negative, labels), strict=True)
        return sum(fp * added[label] + fn * missed[label] for label, fp, fn in costs)

    def faults(self, output: Output) -> Faults:
        for key, cost in (("false_positive", self.false_positive), ("false_negative", self.false_negative)):
            if output.costed_labels:
                yield from one_each(("loss", key), cost, output.costed_labels)
            elif cost != 1:
                yield idle(
                    ("loss", key),
                    "is for subsets, shortlists, `spans` outputs and sigmoids on nodes; tags have the `spans` loss",
                )


class SpanErrors(Loss):
    """The count of wrong and of missed entities in tags. One is right if its type, start and end all are."""

    kind: Literal["spans"] = "spans"
    false_positive: PerLabel[NonNegative] = 1.0
    """A number, or one for each type of entity."""
    false_negative: PerLabel[NonNegative] = 1.0

    @property
    def is_sum_over_parts(self) -> bool:
        return False

    @property
    def adds_to_other_heads(self) -> bool:
        """It is a sum over spans."""
        return True

    def of(self, outcome: Outcome) -> float:
        chosen, true = set(spans(outcome.decision)), set(spans(outcome.truth))
        wrong = for_each(self.false_positive, [span.type for span in sorted(chosen - true)])
        return sum(wrong) + sum(for_each(self.false_negative, [span.type for span in sorted(true - chosen)]), 0.0)

    def faults(self, output: Output) -> Faults:
        if self.kind in output.traits.losses and not any(output.loss_faults(self.kind)):
            for key in ("false_positive", "false_negative"):
                yield from one_each(("loss", key), getattr(self, key), span_types(output.labels), "type")
        given = (self.false_positive, self.false_negative)
        costs = [cost for each in given for cost in (each.values() if isinstance(each, Mapping) else [each]) if cost]
        if costs and max(costs) > _WIDEST_SPREAD * min(costs):
            message = f"the costs {min(costs):g} and {max(costs):g} are too far apart for a span's rounded probability"
            yield Fault(("loss",), message, f"keep them within {_WIDEST_SPREAD:g} times one another, or at 0")


def _f_measure(chosen: set[Hashable], true: set[Hashable], beta: float) -> float:
    return (1 + beta**2) * len(chosen & true) / (len(chosen) + beta**2 * len(true))


class FBeta(Loss):
    """1 - F on a label set."""

    kind: Literal["f_beta"] = "f_beta"
    beta: Beta = 1.0
    empty: Annotated[Literal[0, 1], BeforeValidator(to_number)]
    """F when the decision and the truth are both empty."""

    @property
    def is_sum_over_parts(self) -> bool:
        return False

    def of(self, outcome: Outcome) -> float:
        chosen, true = outcome.chosen, outcome.true
        return 1 - (_f_measure(chosen, true, self.beta) if chosen or true else self.empty)


class NodeLoss(Loss):
    """A distance between a node and the true leaf."""

    kind: Literal["tree_distance", "lca_height", "wu_palmer", "zhao"]

    @property
    def is_sum_over_parts(self) -> bool:
        return False

    def of(self, outcome: Outcome) -> float:
        tree = outcome.hierarchy.taxonomy
        node, leaf = tree.index[outcome.decision], tree.index[outcome.truth]
        common = next(above for above in tree.lineage(node) if above in tree.lineage(leaf))

        def dissimilarity(of_node: float, of_leaf: float, of_common: float) -> float:
            return 1 - 2 * of_common / (of_node + of_leaf) if of_node + of_leaf else 0.0

        match self.kind:
            case "tree_distance":
                return float(tree.depth[node] + tree.depth[leaf] - 2 * tree.depth[common])
            case "lca_height":
                return float(tree.height[common])
            case "wu_palmer":
                return dissimilarity(*(tree.depth[each] for each in (node, leaf, common)))
            case "zhao":
                information = (math.log(tree.leaves / tree.leaves_under[each]) for each in (node, leaf, common))
                return dissimilarity(*information)


class HFBeta(Loss):
    """1 - F between the decision and the true leaf, each with its ancestors."""

    kind: Literal["hf_beta"] = "hf_beta"
    beta: Beta = 1.0
    root: Literal["counted", "ignored"] = "counted"

    @property
    def is_sum_over_parts(self) -> bool:
        return False

    def of(self, outcome: Outcome) -> float:
        tree = outcome.hierarchy.taxonomy
        ignored = {tree.names[tree.root]} if self.root == "ignored" else set()
        return 1 - _f_measure(outcome.chosen - ignored, outcome.true - ignored, self.beta)


LOSSES = OneOf(ZeroOne, Matrix, OrdinalLoss, Hamming, SpanErrors, FBeta, NodeLoss, HFBeta)
