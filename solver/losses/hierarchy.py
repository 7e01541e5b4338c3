"""Expected losses on a hierarchy, in time and memory linear in the tree (after Plaud et al., 2025)."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Floats, Ints
from decispec.solver.kernels.records import Pruning, Ratio
from decispec.solver.losses.actions import ActionLoss, ActionMatrix
from decispec.solver.losses.base import LOSSES, ExpectedLoss, ZeroOneVariance
from decispec.solver.losses.parts import Mode
from decispec.solver.losses.pruning import pruning_of
from decispec.solver.objectives import BySize, Costs, Listed, binary
from decispec.solver.outputs.hierarchy.nodes import Nodes
from decispec.solver.outputs.hierarchy.spaces import LeafSpace, NodeSetSpace, NodeSpace
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief, Order, log
from decispec.spec.losses import HFBeta

_WU_PALMER = HFBeta(root="ignored")  # its similarity is hF1 with the root ignored


def ratio_of(nodes: Nodes, loss: HFBeta) -> Ratio:
    """Dropping a lowest node n from an optimum cannot help. With u counted nodes above n, that gives

    p(n) >= F / (1 + b^2) * (u + least b^2 |Y| under n) / (u + greatest b^2 |Y|), at any unevenness.
    """
    weight, root = loss.beta**2, int(loss.root == "counted")
    sizes = weight * (nodes.depth[: nodes.leaves] + root)
    nearest = weight * (nodes.shallowest + root)
    above = np.maximum(nodes.depth + root - 1, 0)
    needs = nodes.least_below((above + nearest) / (above + sizes.max()) / (1 + weight))
    return Ratio(float(weight), root, sizes.astype(float), needs * (1 - 1e-9), float(sizes.min()), float(sizes.max()))


def _at_common_ancestor(nodes: Nodes, q: Floats, level: Floats | Ints) -> Floats:
    """(rows, nodes): the expected level of each node's lowest common ancestor with the truth, less the root's."""
    return nodes.along_paths(nodes.masses(q) * (level - level[nodes.parent]))


def tree_distances(nodes: Nodes, q: Floats) -> Floats:
    """(rows, nodes): the expected number of edges to the true leaf."""
    true_depth = (q * nodes.depth[: nodes.leaves]).sum(1, keepdims=True)
    distances: Floats = np.maximum(nodes.depth + true_depth - 2 * _at_common_ancestor(nodes, q, nodes.depth), 0)
    return distances


class NodeRisks(ActionLoss):
    """A built-in loss between one node and the true leaf."""

    space: NodeSpace

    @abstractmethod
    def of_every_node(self, nodes: Nodes, q: Floats) -> Floats:
        """(rows, nodes), from the leaves' probabilities."""

    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        risks = self.of_every_node(self.space.nodes, belief.probabilities())
        return np.maximum(risks[:, : len(self.spec.actions)], 0)


@LOSSES.register("zero_one", on=NodeSpace)
class WrongLeaf(ZeroOneVariance, NodeRisks):
    """An inner node is always wrong."""

    def of_every_node(self, nodes: Nodes, q: Floats) -> Floats:
        return 1 - np.pad(q, ((0, 0), (0, nodes.count - nodes.leaves)))

    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        return -belief.values if isinstance(belief, Order) else super().risks(belief, inputs)


@LOSSES.register("tree_distance", "hamming", on=NodeSpace)
class TreeDistance(NodeRisks):
    """The edges between the two, which is also how many nodes their lineages differ in."""

    typical_error = 1.0

    def of_every_node(self, nodes: Nodes, q: Floats) -> Floats:
        return tree_distances(nodes, q)


@LOSSES.register("lca_height", on=NodeSpace)
class CommonAncestorHeight(NodeRisks):
    """The height of the lowest common ancestor."""

    typical_error = 1.0

    def of_every_node(self, nodes: Nodes, q: Floats) -> Floats:
        height = np.array(nodes.tree.height)
        return int(height.max()) + _at_common_ancestor(nodes, q, height)


@LOSSES.register("zhao", on=NodeSpace)
class Zhao(NodeRisks):
    """One less the share of their information that the two have in common."""

    def of_every_node(self, nodes: Nodes, q: Floats) -> Floats:
        if nodes.leaves == 1:
            return np.zeros((len(q), nodes.count))
        both = nodes.information + float(np.log(nodes.leaves))
        return 1 - 2 * _at_common_ancestor(nodes, q, nodes.information) / both


@LOSSES.register("hf_beta", on=NodeSpace)
class NodeHF(ActionLoss):
    """1 - hF between the lineages."""

    declared: HFBeta
    space: NodeSpace

    @cached_property
    def ratio(self) -> Ratio:
        return ratio_of(self.space.nodes, self.declared)

    def risks(self, belief: Belief, inputs: Inputs) -> Floats:
        from decispec.solver.kernels.hierarchy import node_scores

        return 1 - node_scores(belief.probabilities(), self.space.nodes.arrays, self.ratio, len(self.spec.actions))

    def by_kernel(self, belief: Belief, inputs: Inputs) -> Answer:
        from decispec.solver.kernels.hierarchy import best_nodes

        arrays, candidates = self.space.nodes.arrays, len(self.spec.actions)
        picks, risks = best_nodes(belief.weights(), arrays, self.ratio, candidates, self.ties.last)
        return Answer.optimal(picks[:, None], risks, Method.HIERARCHY)


@LOSSES.register("wu_palmer", on=NodeSpace)
class WuPalmer(NodeHF):
    """Wu and Palmer (1994)."""

    @cached_property
    def ratio(self) -> Ratio:
        return ratio_of(self.space.nodes, _WU_PALMER)


@LOSSES.register("matrix", on=NodeSpace)
class NodeMatrix(ActionMatrix):
    """A user's table, with the nodes that provably lose to a neighbour passed over."""

    space: NodeSpace

    @cached_property
    def pruning(self) -> Pruning | None:
        return None if self.is_small else pruning_of(self.space.nodes, self.table.numbers)

    def by_kernel(self, belief: Belief, inputs: Inputs) -> Answer | None:
        if self.pruning is None:
            return super().by_kernel(belief, inputs)
        from decispec.solver.kernels.choice import decide_pruned

        q = belief.probabilities()
        picks, risks = decide_pruned(q, self.space.nodes.masses(q), self.table.numbers, self.pruning, self.ties.last)
        return Answer.optimal(picks[:, None], risks, Method.HIERARCHY)


LOSSES.register("matrix", on=LeafSpace)(ActionMatrix)  # leaves are not one another's parents


@LOSSES.register("hf_beta", on=NodeSetSpace)
class SetHF(ExpectedLoss):
    """1 - hF between a node set and the true lineage."""

    declared: HFBeta
    space: NodeSetSpace

    @cached_property
    def ratio(self) -> Ratio:
        return ratio_of(self.space.nodes, self.declared)

    def objective(self, belief: Belief, inputs: Inputs) -> ExpectedHF:
        return ExpectedHF(self.space.nodes, self.ratio, belief.weights(), self.space.sizes)


@LOSSES.register("zero_one", on=NodeSetSpace)
class LineageMode(Mode):
    """The likeliest leaf that is feasible with its ancestors."""

    space: NodeSetSpace

    def objective(self, belief: Belief, inputs: Inputs) -> Lineages:
        return Lineages(self.space.nodes, belief.probabilities())


class ExpectedHF(BySize):
    """1 - hF on node sets. `weights` need not sum to 1."""

    def __init__(self, nodes: Nodes, ratio: Ratio, weights: Floats, sizes: tuple[int, int]) -> None:
        self.least, self.most = sizes
        self._nodes, self._ratio, self._weights = nodes, ratio, weights
        self.shape = nodes.count, 2

    def __len__(self) -> int:
        return len(self._weights)

    def relaxed(self) -> tuple[Ints, Floats]:
        from decispec.solver.kernels.hierarchy import best_sets

        picks, scores, _ = best_sets(self._weights, self._nodes.arrays, self._ratio, self.least, self.most, False)
        return picks, 1 - scores

    def bounds(self, rows: Ints) -> Floats:
        from decispec.solver.kernels.hierarchy import best_sets

        return 1 - best_sets(self._weights[rows], self._nodes.arrays, self._ratio, 1, self.shape[0], True)[2]

    def at(self, rows: Ints, sizes: Ints) -> Costs:
        ratio, weights = self._ratio, self._weights[rows]
        q = weights / weights.sum(1, keepdims=True)
        counted = np.maximum(sizes - 1 + ratio.root, 0)
        worth = self._nodes.masses((1 + ratio.weight) * q / (counted[:, None] + ratio.sizes))
        worth[:, self._nodes.tree.root] *= ratio.root
        return Costs(binary(0, -worth), np.ones(len(rows)), sizes=sizes)

    def total(self, picks: Ints) -> Floats:
        from decispec.solver.kernels.hierarchy import set_scores

        return 1 - set_scores(self._weights, self._nodes.arrays, self._ratio, picks)


class Lineages(Listed):
    """Zero-one loss on node sets: only a leaf with its ancestors can be right."""

    def __init__(self, nodes: Nodes, q: Floats) -> None:
        self._nodes, self.chances, self.shape = nodes, q, (nodes.count, 2)

    def fallback(self) -> Costs:
        mass = self._nodes.masses(self.chances)
        return Costs.of(binary(mass, 1 - mass))

    def at(self, rows: Ints, entries: Ints) -> Ints:
        return self._nodes.lineages(entries)

    def total(self, picks: Ints) -> Floats:
        leaf = picks[:, : self._nodes.leaves].argmax(1)
        is_lineage = (picks == self._nodes.lineages(leaf)).all(1)
        return -log(self.chances[np.arange(len(leaf)), leaf] * is_lineage)
