"""A hierarchy with a sigmoid on each node: several leaves may be true, and a node may have several parents."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

from decispec.spec.outputs.base import Decision, Traits
from decispec.spec.outputs.hierarchy import Hierarchy
from decispec.spec.references import Faults, repeats
from decispec.spec.supply import Supply
from decispec.spec.taxonomy import graph_faults

_TRAITS = Traits(supplies=(Supply.MARGINALS,), losses=("hamming",), deployable=("componentwise", "threshold"))


class NodeGraph(Hierarchy):
    """It is written as any hierarchy is, and a spec reads it so when its scores say so."""

    @property
    def traits(self) -> Traits:
        return _TRAITS

    @property
    def form(self) -> str:
        return "multilabel_node_set"

    @property
    def noun(self) -> str:
        return "node set"

    @cached_property
    def true_labels(self) -> Sequence[str]:
        """The root is true of every row."""
        return tuple(name for name in self.names if name != self.names[self.graph.root])

    @property
    def costed_labels(self) -> Sequence[str]:
        return self.true_labels

    def malformations(self, decision: Decision, width: int) -> list[str]:
        return [] if self.true_parts(decision) == set(decision) else ["closed under ancestors"]

    def true_parts(self, truth: Decision) -> set[Hashable]:
        """Some nodes stand for themselves and all their ancestors."""
        graph = self.graph
        return {graph.names[node] for node in graph.closure(graph.index[name] for name in truth)}

    def faults(self) -> Faults:
        yield from repeats(("output", "labels"), self.labels)
        yield from graph_faults(self.pairs, self.labels)
