"""What can be decided."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from decispec.spec.constraints import Constraint
from decispec.spec.fields import OR_FILE, Also, Flag, Label, Labels, Model, Number
from decispec.spec.outputs.schemes import Scheme
from decispec.spec.taxonomy import Taxonomy, edges_from


class Choice(Model):
    """One action for each row."""

    kind: Literal["choice"]
    labels: Labels
    """What can be true, in the order of the score columns."""
    actions: Labels | None = None
    """What can be done. The default is the labels."""
    ordinal: Flag = False
    """The order of the labels means something."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.actions or self.labels

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return ()


class Subset(Model):
    """A set of labels."""

    kind: Literal["subset"]
    labels: Labels
    constraints: tuple[Constraint, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels


class Sequence(Model):
    """A label for each position."""

    kind: Literal["sequence"]
    labels: Labels
    scheme: Scheme | None = None
    constraints: tuple[Constraint, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels


class Matching(Model):
    """For each left item (row), at most one right item (column), and none twice."""

    kind: Literal["matching"]
    cover: Literal["rows", "columns", "both", "none"]
    """The side on which every item must be matched."""
    rows: Labels | None = None
    columns: Labels | None = None
    unmatched: Number = 0.0
    """The cost of each row or column that is left out."""
    constraints: tuple[Constraint, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns or ()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The named pairs, row by row."""
        return tuple(f"{row}->{column}" for row in self.rows or () for column in self.names)


class Tree(Model):
    """A head for each word."""

    kind: Literal["tree"]
    roots: Literal["one", "many"]
    """How many words may hang from the root."""
    projective: Flag = False
    labels: Annotated[tuple[Label, ...], OR_FILE] = ()
    """The arc labels, if arcs have any."""
    constraints: tuple[Constraint, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels


class Hierarchy(Model):
    """A leaf, a node or a set of nodes of a class hierarchy."""

    kind: Literal["hierarchy"]
    edges: Annotated[
        tuple[tuple[Label, Label], ...],
        Field(min_length=1),
        Also({"type": "object"}, {"type": "array", "items": {"type": "string"}}),
    ]
    """[parent, child] pairs, a nested mapping, paths such as animal/dog, or {file: PATH}."""
    labels: Labels
    """The leaves, in the order of the score columns."""
    predict: Literal["leaf", "node", "node_set"]
    constraints: tuple[Constraint, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _to_edges(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "edges" in data:
            return {**data, "edges": edges_from(data["edges"], data.get("labels"))}
        return data

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return Taxonomy(self.edges, self.labels)

    @property
    def names(self) -> tuple[str, ...]:
        return self.taxonomy.names


Output = Annotated[Choice | Subset | Sequence | Matching | Tree | Hierarchy, Field(discriminator="kind")]
