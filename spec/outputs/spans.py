"""Labelled stretches of a text, from a model that scores each stretch."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any, ClassVar, Literal

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.fields import Labels
from decispec.spec.outputs.base import Decision, Output, Traits
from decispec.spec.supply import Supply


class Spans(Output):
    """Labelled stretches of a text, each as `[start, end, label]`."""

    kind: Literal["spans"] = "spans"
    labels: Labels
    overlap: Literal["none", "nested"] = "none"
    """Whether one span may lie within another. No two may cross, or have the same start and end."""
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.MARGINALS,),
        losses=("hamming",),
        deployable=("componentwise", "threshold"),
        has_classes=True,
        has_lengths=True,
        token_keys=("mask", "word_ids", "offsets"),
    )

    @property
    def form_name(self) -> str:
        return "set of spans"

    def tabled(self, scored: Sequence[str]) -> Sequence[str]:
        return ()

    @property
    def costed_labels(self) -> Sequence[str]:
        return self.labels

    def malformations(self, decision: Decision, width: int) -> list[str]:
        for (start, end), (later_start, later_end) in combinations(sorted((a, b) for a, b, _ in decision), 2):
            are_same, cross = (start, end) == (later_start, later_end), start < later_start < end < later_end
            if (are_same or cross) if self.overlap == "nested" else later_start < end:
                return [f"overlap: {self.overlap}"]
        return []

    def occurrences(self, decision: Decision) -> Occurrences:
        return Occurrences(self.labels, [label for _, _, label in decision])

    def parts(self, decision: Decision) -> set[Hashable]:
        return set(map(tuple, decision))

    def label_of(self, part: Any) -> str:
        return str(part[2])
