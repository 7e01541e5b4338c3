"""A set of labels, of which one is true."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, Literal

from decispec.spec.constraints import Constraints
from decispec.spec.fields import Labels
from decispec.spec.outputs.base import Traits
from decispec.spec.outputs.subset import LabelSet
from decispec.spec.supply import Supply


class Shortlist(LabelSet):
    """The labels that are still worth considering. One label is true."""

    kind: Literal["shortlist"] = "shortlist"
    labels: Labels
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.DISTRIBUTION,),
        losses=("hamming",),
        deployable=("argmax", "threshold"),
        has_one_true_label=True,
        has_classes=True,
    )

    def true_parts(self, truth: str) -> set[Hashable]:
        return {truth}
