"""A leaf, a node or a set of nodes of a class hierarchy."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import Field, model_validator

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.fields import Also, Label, Labels, Many, Pair, in_id_order
from decispec.spec.outputs.base import Decision, Output, Traits
from decispec.spec.references import Faults, idle
from decispec.spec.supply import Supply
from decispec.spec.taxonomy import Graph, Taxonomy, edges_from, tree_faults

if TYPE_CHECKING:  # a nested mapping is taken, and held as pairs
    Edges: TypeAlias = Many[Pair[Label]] | Mapping[str, Any]
else:
    Edges = Many[Pair[Label]]

_HEURISTICS = ("top_down", "plurality", "expected_information", "information_threshold", "hie", "crm")
_NODE = Traits(
    supplies=(Supply.DISTRIBUTION,),
    losses=("zero_one", "matrix", "hamming", "hf_beta", "tree_distance", "lca_height", "wu_palmer", "zhao"),
    deployable=("argmax", "threshold", *_HEURISTICS),
    is_single=True,
    has_one_true_label=True,
    has_classes=True,
)
_TRAITS = {
    "leaf": replace(_NODE, order_suffices=True),
    "node": _NODE,
    "node_set": replace(_NODE, losses=("zero_one", "hamming", "hf_beta"), is_single=False),
}


class Hierarchy(Output):
    """A leaf, a node or a set of nodes of a class hierarchy."""

    kind: Literal["hierarchy"] = "hierarchy"
    edges: Annotated[
        Edges,
        Field(min_length=1),
        Also(
            {"type": "object", "minProperties": 1, "propertyNames": {"minLength": 1}},
            {"type": "array", "minItems": 1, "items": {"type": "string", "minLength": 1}},
        ),
    ]
    """[parent, child] pairs, a nested mapping, paths such as animal/dog or Animal > Dog, or {file: PATH}."""
    root: Label | None = None
    """The name of a root to add above the top nodes."""
    labels: Labels
    """The leaves, in the order of the score columns."""
    predict: Literal["leaf", "node", "node_set"]
    constraints: Constraints = ()

    @model_validator(mode="before")
    @classmethod
    def _to_edges(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or "edges" not in data:
            return data
        labels = data.get("labels")
        with suppress(ValueError):  # the field says what is wrong with them
            labels = in_id_order(labels)
        return {**data, "edges": edges_from(data["edges"], labels, data.get("root"))}

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(edge[0], edge[1]) for edge in self.edges]

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.pairs, self.labels)

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return Taxonomy(self.graph, self.pairs, len(self.labels))

    @property
    def traits(self) -> Traits:
        return _TRAITS[self.predict]

    @property
    def rate_kinds(self) -> Sequence[str]:
        return ("covered",) if self.predict == "node" else ()

    @property
    def form(self) -> str:
        return self.predict

    @property
    def names(self) -> Sequence[str]:
        return self.graph.names

    @property
    def decidable(self) -> Sequence[str]:
        return self.labels if self.predict == "leaf" else self.names

    @property
    def countable(self) -> Sequence[str]:
        return self.names

    def scored(self, are_values: bool) -> Sequence[str]:
        return self.decidable if are_values else self.labels

    def malformations(self, decision: Decision, width: int) -> list[str]:
        if self.traits.is_single:
            return [] if decision in self.decidable else [f"predict: {self.predict}"]
        tree = self.taxonomy
        nodes = {tree.index[name] for name in decision}
        is_closed = tree.root in nodes and all(tree.parent[node] in nodes for node in nodes - {tree.root})
        return [] if is_closed else ["closed under ancestors"]

    def occurrences(self, decision: Decision) -> Occurrences:
        return Occurrences(self.names, [decision] if self.traits.is_single else decision)

    def parts(self, decision: Decision) -> set[Hashable]:
        """A single node stands for itself and its ancestors."""
        return self.true_parts(decision) if self.traits.is_single else set(decision)

    def true_parts(self, truth: str) -> set[Hashable]:
        tree = self.taxonomy
        return {tree.names[node] for node in tree.lineage(tree.index[truth])}

    def faults(self) -> Faults:
        yield from super().faults()
        yield from tree_faults(self.pairs, self.labels)

    @property
    def has_known_names(self) -> bool:
        return not any(self.faults())

    def constraint_faults(self) -> Faults:
        if self.traits.is_single and self.constraints:
            yield idle(("output", "constraints"), "on a hierarchy need `predict: node_set`")
        else:
            yield from super().constraint_faults()
