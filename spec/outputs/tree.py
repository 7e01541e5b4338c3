"""A dependency tree: a head for each word."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import combinations
from typing import ClassVar, Literal

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.fields import AnyLabels, Flag
from decispec.spec.outputs.base import Decision, Output, Traits
from decispec.spec.supply import Supply


class Tree(Output):
    """A head for each word."""

    kind: Literal["tree"] = "tree"
    roots: Literal["one", "many"]
    """How many words may hang from the root."""
    projective: Flag = False
    labels: AnyLabels = ()
    """The arc labels, if arcs have any."""
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.DISTRIBUTION,),
        losses=("zero_one", "hamming"),
        deployable=("componentwise", "argmax"),
        has_heads=True,
        has_lengths=True,
    )

    def _arcs(self, decision: Decision) -> list[tuple[int, str]]:
        """Each word's head and label."""
        return [(arc[0], arc[1]) if self.labels else (arc, "") for arc in decision]

    def malformations(self, decision: Decision, width: int) -> list[str]:
        heads = [head for head, _ in self._arcs(decision)]
        broken = []
        if _has_cycle(heads):
            broken.append("no cycles")
        if self.roots == "one" and heads.count(0) != 1:
            broken.append("roots: one")
        if self.projective and _has_crossing(heads):
            broken.append("projective")
        return broken

    def occurrences(self, decision: Decision) -> Occurrences:
        arcs = self._arcs(decision)
        return Occurrences(self.labels, [label for _, label in arcs], [head for head, _ in arcs])

    def parts(self, decision: Decision) -> set[Hashable]:
        return set(enumerate(self._arcs(decision)))

    def distance(self, decision: Decision, truth: Decision, width: int) -> float:
        return len(self.parts(decision) - self.parts(truth))


def _has_cycle(heads: list[int]) -> bool:
    """Each round doubles how far up `above` looks. In a tree every word ends at the root, which is 0."""
    above = [0, *heads]
    for _ in range(len(heads).bit_length()):
        above = [above[head] for head in above]
    return any(above)


def _has_crossing(heads: list[int]) -> bool:
    spans = sorted(sorted((head, word)) for word, head in enumerate(heads, 1))
    return any(a < c < b < d for (a, b), (c, d) in combinations(spans, 2))
