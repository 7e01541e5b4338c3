"""The three forms of a hierarchy: a leaf, a node, and a set of nodes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.outputs.base import SPACES, Confusion
from decispec.solver.outputs.hierarchy.closed import ClosedSetSpace
from decispec.solver.outputs.hierarchy.columns import BranchColumns
from decispec.solver.outputs.hierarchy.nodes import Nodes
from decispec.solver.outputs.probing import OneDistribution, Probing
from decispec.solver.outputs.single import OneTrueLabel, SingleSpace
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.layouts import Layout, Vector
from decispec.spec.model import Spec
from decispec.spec.outputs import Hierarchy
from decispec.spec.outputs.base import Decision
from decispec.spec.supply import Supply


class HierarchySpace(OneTrueLabel):
    """One leaf is true."""

    output: Hierarchy

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.output.taxonomy)

    @cached_property
    def layout(self) -> Layout:
        return BranchColumns(self.spec, self.output.taxonomy) if self.spec.scores.over else Vector(self.spec)

    @cached_property
    def probing(self) -> Probing:
        shape = self.shape_of((len(self.spec.columns),))
        if self.spec.supply is Supply.VALUES:
            return OneDistribution(shape, np.arange(len(self.spec.columns)))
        return OneDistribution(shape, self.nodes.arrays.leaf_order)

    @abstractmethod
    def picks_at(self, nodes: Ints) -> Ints:
        """The decisions that stop at these nodes."""

    @abstractmethod
    def members(self, picks: Ints) -> Ints:
        """(rows, nodes): the decided nodes with their ancestors."""

    def _refuse_inner_node(self, name: object, why: str) -> None:
        """Looking it up among the leaves would offer one of a similar name."""
        if self.index.get(str(name), 0) >= len(self.output.labels):
            raise ValueError(f"{str(name)!r} is an inner node, and {why}")

    def true_picks(self, entry: Decision, shape: Shape) -> Sequence[int]:
        if str(entry) not in self._true_index:
            self._refuse_inner_node(entry, "the truth must be a leaf; leave out the rows whose leaf is not known")
        return super().true_picks(entry, shape)

    def right_picks(self, truth: Ints) -> Ints:
        return self.picks_at(truth[:, 0])

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        nodes, members = self.nodes, self.members(picks)
        true = nodes.lineages(truth[:, 0])
        is_off_path, stops_short = (members > true).any(1), (members < true).any(1)
        return Confusion(
            (members * nodes.depth).max(1),
            [f"depth {depth}" for depth in range(nodes.depth.max() + 1)],
            np.where(is_off_path, 2, stops_short),
            ("the true leaf", "an ancestor of it", "off its path"),
        )


@SPACES.register("node")
class NodeSpace(HierarchySpace, SingleSpace):
    """Any one node."""

    @property
    def method(self) -> str:
        return "comparing every node that can win"

    def picks_at(self, nodes: Ints) -> Ints:
        return nodes[:, None]

    def members(self, picks: Ints) -> Ints:
        return self.nodes.lineages(picks[:, 0])

    def probability_of(self, nodes: Ints, belief: Belief) -> Floats:
        """That the truth lies under each row's node."""
        return self.nodes.member_masses(belief.weights(), nodes[:, None] == np.arange(self.nodes.count))


@SPACES.register("leaf")
class LeafSpace(NodeSpace):
    """Any one leaf."""

    @property
    def method(self) -> str:
        return "comparing every leaf"

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        self._refuse_inner_node(decision, "`predict: leaf` decides only leaves")
        return super().picks_of(decision, shape)

    @property
    def widened(self) -> Spec | None:
        """A heuristic may stop above the leaves. A built-in loss prices that; a table has no row for it."""
        if self.spec.loss is None or self.spec.cells:
            return None
        return self.spec.replace(output=self.output.model_copy(update={"predict": "node"}))


@SPACES.register("node_set")
class NodeSetSpace(HierarchySpace, ClosedSetSpace):
    """A set that holds the root, and the parent of each of its nodes."""

    @property
    def method(self) -> str:
        return "taking the most valuable nodes"

    def picks_at(self, nodes: Ints) -> Ints:
        return self.nodes.lineages(nodes)

    def members(self, picks: Ints) -> Ints:
        return picks

    def part_chances(self, belief: Belief) -> tuple[Floats, Floats]:
        mass = np.minimum(self.nodes.masses(belief.probabilities()), 1)
        return mass, 1 - mass

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        from decispec.solver.kernels.tree_sums import are_closed

        return are_closed(picks, self.nodes.arrays)

    def _smallest_with(self, labels: Ints) -> Ints:
        return self.nodes.lineages(np.append(labels, self.nodes.tree.root))

    def is_expected_out(self, label: int) -> bool:
        """A node that is too deep for the greatest size."""
        return bool(self.nodes.depth[label] >= self.sizes[1])

    def member_probabilities(self, picks: Ints, belief: Callable[[], Belief]) -> Floats | None:
        """Of each member of each row's set, row after row."""
        if not self.spec.supply.has_probabilities:
            return None
        return self.nodes.member_masses(belief().weights(), picks.view(bool))

    def true_picks(self, entry: Decision, shape: Shape) -> Sequence[int]:
        """The true leaf may come with its ancestors."""
        if isinstance(entry, list | tuple | np.ndarray):
            leaves = [name for name in entry if str(name) in self._true_index]
            if len(leaves) != 1:
                raise ValueError(f"expected one leaf and its ancestors, found {len(leaves)} leaves")
            entry = leaves[0]
        return super().true_picks(entry, shape)

    def truth_is_listed(self, cells_hold_lists: bool) -> bool:
        return cells_hold_lists
