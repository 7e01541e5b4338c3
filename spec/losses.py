"""What each mistake costs."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from decispec.spec.arithmetic import Cell
from decispec.spec.fields import OR_FILE, Model, NonNegative, PerLabel, Vector, in_order, to_number

Beta = Annotated[float, Field(ge=1e-6, le=1e6), BeforeValidator(to_number)]


class ZeroOne(Model):
    """1 unless all of the output is right."""

    kind: Literal["zero_one"]


class Matrix(Model):
    """A cost for each action under each true label."""

    kind: Literal["matrix"]
    rows: Literal["actions", "labels"]
    """What the rows of `values` stand for. It is never guessed."""
    values: Annotated[Vector[Vector[Cell]], OR_FILE]

    def cells(self, actions: tuple[str, ...], labels: tuple[str, ...]) -> list[list[float | str]]:
        """The table with a row for each action."""
        down, across = (actions, labels) if self.rows == "actions" else (labels, actions)
        table = [in_order(row, across) for row in in_order(self.values, down)]
        return table if self.rows == "actions" else [list(row) for row in zip(*table, strict=True)]


class Hamming(Model):
    """The count of wrong labels, positions, heads, pairs or nodes."""

    kind: Literal["hamming"]
    false_positive: PerLabel[NonNegative] = 1.0
    false_negative: PerLabel[NonNegative] = 1.0


class FBeta(Model):
    """1 - F on a label set."""

    kind: Literal["f_beta"]
    beta: Beta = 1.0
    empty: Annotated[Literal[0, 1], BeforeValidator(to_number)]
    """F when the decision and the truth are both empty."""


class NodeLoss(Model):
    """A distance between a node and the true leaf."""

    kind: Literal["tree_distance", "lca_height", "wu_palmer", "zhao"]


class HFBeta(Model):
    """1 - F between the decision and the true leaf, each with its ancestors."""

    kind: Literal["hf_beta"]
    beta: Beta = 1.0
    root: Literal["counted", "ignored"] = "counted"


Loss = Annotated[ZeroOne | Matrix | Hamming | FBeta | NodeLoss | HFBeta, Field(discriminator="kind")]
