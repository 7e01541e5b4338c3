"""The usual heuristics for picking a node of a hierarchy, as Plaud et al. (2025) compare them."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.base import BASELINES, SHORTCUTS, Baseline, reaches
from decispec.solver.head import Head
from decispec.solver.losses.hierarchy import tree_distances
from decispec.solver.outputs.hierarchy.nodes import Nodes
from decispec.solver.outputs.hierarchy.spaces import HierarchySpace, LeafSpace
from decispec.spec.sections.deployed import Deployed, ExpectedInformation, InformationThreshold, PlainRule, Threshold

_MOST_LEAVES = 300  # for a table of every node against every leaf
_DISTANCES = ("tree_distance", "hamming")  # the same loss, on one node


def _best(*keys: Floats | Ints, among: Mask | bool = True) -> Ints:
    """The greatest by the first key, then by the next, then the first."""
    for key in keys:
        candidates = np.where(among, key, -np.inf)
        among = candidates == candidates.max(-1, keepdims=True)
    return np.asarray(np.argmax(among, axis=-1))


class Heuristic(Baseline):
    """Picks one node from the leaves' probabilities."""

    space: HierarchySpace
    compares_sums = True
    ends_on_a_leaf = False

    @abstractmethod
    def node(self, nodes: Nodes, q: Floats) -> Ints:
        """(rows,), from (rows, leaves)."""

    def picks(self, merits: Floats) -> Ints:
        return self.space.picks_at(self.node(self.space.nodes, merits))

    @property
    def is_always_feasible(self) -> bool:
        return self.ends_on_a_leaf if isinstance(self.space, LeafSpace) else not self.space.limits

    def _loss_is(self, *kinds: str) -> bool:
        """And the heuristic sees the probabilities that the loss is taken over."""
        return self.spec.loss is not None and self.spec.loss.kind in kinds and not self.spec.scores.prior


@BASELINES.register("argmax", on=HierarchySpace)
class LikeliestLeaf(Heuristic):
    """Under utilities or costs, the best of whatever is scored."""

    ends_on_a_leaf = True

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        return _best(q)

    @property
    def reads_only_order(self) -> bool:
        return True

    @property
    def is_optimal_where_feasible(self) -> bool:
        return self._loss_is("zero_one") if self.head.has_probabilities else self.spec.is_single

    def argmax_table(self) -> Floats | None:
        if self.spec.is_single and self.head.has_probabilities and self.space.nodes.leaves <= _MOST_LEAVES:
            return self.head.action_loss.table_at({})
        return None


@BASELINES.register("crm", on=HierarchySpace)
class NearestLeaf(Heuristic):
    """The leaf of least expected tree distance."""

    ends_on_a_leaf = True

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        return _best(-tree_distances(nodes, q)[:, : nodes.leaves])

    @property
    def is_optimal_where_feasible(self) -> bool:
        return self._loss_is(*_DISTANCES) and isinstance(self.space, LeafSpace)


@BASELINES.register("hie", on=HierarchySpace)
class LikeliestWithItsParent(Heuristic):
    """The leaf that maximises its probability times its parent's."""

    ends_on_a_leaf = True

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        return _best(q * nodes.masses(q)[:, nodes.parent[: nodes.leaves]])


def _top_down(nodes: Nodes, mass: Floats) -> Ints:
    at = np.full(len(mass), nodes.tree.root)
    while len(inner := np.unique(at[at >= nodes.leaves])):
        for node in inner:
            rows, children = np.flatnonzero(at == node), np.array(nodes.tree.children[node])
            at[rows] = children[mass[np.ix_(rows, children)].argmax(1)]
    return at


@BASELINES.register("top_down", on=HierarchySpace)
class TopDown(Heuristic):
    """The likeliest child, down to a leaf."""

    ends_on_a_leaf = True

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        return _top_down(nodes, nodes.masses(q))


@BASELINES.register("plurality", on=HierarchySpace)
class Plurality(Heuristic):
    """The deepest node that is likelier than every node outside its own line."""

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        """Such a node lies on the top-down path, and its likeliest rival branches off that path."""
        mass = nodes.masses(q)
        on_path = nodes.lineages(_top_down(nodes, mass)).astype(bool)
        rows, rivals = np.nonzero(~on_path & on_path[:, nodes.parent])
        strongest = np.full((len(mass), nodes.depth.max() + 1), -1.0)  # (rows, depths)
        np.maximum.at(strongest, (rows, nodes.depth[rivals]), mass[rows, rivals])
        to_beat = np.maximum.accumulate(strongest, 1)[:, nodes.depth]
        return _best(nodes.depth, among=on_path & (mass > to_beat))


@BASELINES.register("threshold", on=HierarchySpace)
class MostInformativeLikelyNode(Heuristic):
    """At 0.5 this is the majority rule."""

    deployed: Threshold

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        mass = nodes.masses(q)
        is_likely = reaches(mass, self.deployed.at, 64 + nodes.leaves) | (nodes.depth == 0)
        return _best(nodes.information, mass, nodes.depth, among=is_likely)

    @property
    def is_optimal_where_feasible(self) -> bool:
        return self._loss_is(*_DISTANCES) and self.deployed.at == 0.5 and not isinstance(self.space, LeafSpace)


@BASELINES.register("expected_information", on=HierarchySpace)
class MostExpectedInformation(Heuristic):
    """The node that maximises its probability times (its information + lambda)."""

    deployed: ExpectedInformation

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        return _best(nodes.masses(q) * (nodes.information + self.deployed.lambda_), nodes.depth)


@BASELINES.register("information_threshold", on=HierarchySpace)
class LikeliestInformativeNode(Heuristic):
    """The likeliest node with enough information, or with the most that any has."""

    deployed: InformationThreshold

    def node(self, nodes: Nodes, q: Floats) -> Ints:
        enough = min(self.deployed.at, float(nodes.information.max()))
        return _best(nodes.masses(q), nodes.depth, among=reaches(nodes.information, enough, 4))


@SHORTCUTS.register("usual", on=HierarchySpace)
def _all_eight(head: Head) -> dict[str, Deployed]:
    half = float(np.log(len(head.spec.output.labels)) / 2)
    return {
        "argmax": PlainRule(kind="argmax"),
        "top_down": PlainRule(kind="top_down"),
        "threshold 0.5": Threshold(at=0.5),
        "plurality": PlainRule(kind="plurality"),
        "expected_information 0": ExpectedInformation(),
        f"information_threshold {half:.3g}": InformationThreshold(at=half),
        "hie": PlainRule(kind="hie"),
        "crm": PlainRule(kind="crm"),
    }
