"""A set of labels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar, Literal

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.fields import Labels
from decispec.spec.outputs.base import Output, Traits
from decispec.spec.supply import Supply


class LabelSet(Output):
    """An output whose decisions are any sets of its labels."""

    @property
    def rate_kinds(self) -> Sequence[str]:
        return ("covered",)

    @property
    def costed_labels(self) -> Sequence[str]:
        return self.labels

    def malformations(self, decision: Sequence[str], width: int) -> list[str]:
        return []

    def occurrences(self, decision: Sequence[str]) -> Occurrences:
        return Occurrences(self.labels, decision)

    def parts(self, decision: Sequence[str]) -> set[Hashable]:
        return set(decision)


class Subset(LabelSet):
    """A set of labels."""

    kind: Literal["subset"] = "subset"
    labels: Labels
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.MARGINALS, Supply.DRAWS),
        losses=("zero_one", "hamming", "f_beta"),
        deployable=("componentwise", "threshold"),
        has_classes=True,
    )

    @property
    def noun(self) -> str:
        return "label set"
