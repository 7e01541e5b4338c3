"""Expected losses on a hierarchy, in time and memory linear in the tree."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.kernels.records import Ratio, TreeArrays
from decispec.solver.objectives import BySize, Costs, Listed, binary
from decispec.solver.scores.belief import log
from decispec.spec.losses import HFBeta, Loss
from decispec.spec.taxonomy import Taxonomy


class Nodes:
    def __init__(self, tree: Taxonomy) -> None:
        self.tree = tree
        self.count, self.leaves = len(tree.names), tree.leaves
        self.parent = np.array(tree.parent)
        self.parent[tree.root] = tree.root
        self.depth = np.array(tree.depth)
        self.information = np.log(tree.leaves / np.array(tree.leaves_under))
        size = [1] * self.count
        for node in reversed(tree.preorder[1:]):
            size[tree.parent[node]] += size[node]
        preorder = np.array(tree.preorder)
        self._places = np.argsort(preorder)
        is_leaf, deepest = preorder < tree.leaves, self.depth + tree.height
        self.shallowest = self.least_below(np.where(np.arange(self.count) < self.leaves, self.depth, self.count))
        is_level = self.shallowest == deepest
        is_cell = (is_level & ~is_level[self.parent])[preorder]
        families = [tree.children[node] for node in preorder[~is_leaf]]
        layout = TreeArrays(
            parent=self.parent,
            preorder=preorder,
            after=np.arange(self.count) + np.array(size)[preorder],
            depth=self.depth,
            leaf_order=preorder[is_leaf],
            leaves_before=np.r_[0, is_leaf.cumsum()],
            inner=preorder[~is_leaf],
            children=np.concatenate(families),
            child_starts=np.cumsum([0, *map(len, families)]),
            shallowest=self.shallowest,
            deepest=deepest,
            cells=preorder[is_cell],
            cell_depth=deepest[preorder[is_cell]],
            cells_before=np.r_[0, is_cell.cumsum()],
        )
        self.layout = TreeArrays(*(array.astype(np.uint32) for array in layout))

    def masses(self, leaves: Floats) -> Floats:
        """The sum over the leaves under each node."""
        from decispec.solver.kernels.hierarchy import masses

        return masses(leaves, self.layout)

    def member_masses(self, weights: Floats, members: Mask) -> Floats:
        """The probability of each member of each row's set, row after row."""
        from decispec.solver.kernels.hierarchy import member_masses

        rows, nodes = np.divmod(np.flatnonzero(members), self.count)
        return member_masses(weights, self.layout, rows, self._places[nodes])

    def along_paths(self, values: Floats) -> Floats:
        """The sum over each node and its ancestors."""
        from decispec.solver.kernels.hierarchy import along_paths

        return along_paths(values, self.layout)

    def lineages(self, nodes: Ints) -> Ints:
        """For each node, the 0/1 row of itself and its ancestors."""
        members = np.zeros((len(nodes), self.count), np.int32)
        rows = np.arange(len(nodes))
        for _ in range(self.depth[nodes].max(initial=0) + 1):
            members[rows, nodes] = 1
            nodes = self.parent[nodes]
        return members

    def least_below(self, values: Floats) -> Floats:
        least = values.tolist()
        for node in reversed(self.tree.preorder[1:]):
            least[self.tree.parent[node]] = min(least[self.tree.parent[node]], least[node])
        return np.array(least)

    def ratio(self, loss: Loss) -> Ratio:
        """Wu-Palmer similarity is hF1 with the root ignored.

        Dropping a lowest node n from an optimum cannot help. With u counted nodes above n, that gives
        p(n) >= F / (1 + b^2) * (u + least b^2 |Y| under n) / (u + greatest b^2 |Y|), at any unevenness.
        """
        weight, root = (loss.beta**2, int(loss.root == "counted")) if isinstance(loss, HFBeta) else (1.0, 0)
        sizes = weight * (self.depth[: self.leaves] + root)
        nearest = weight * (self.shallowest + root)
        above = np.maximum(self.depth + root - 1, 0)
        needs = self.least_below((above + nearest) / (above + sizes.max()) / (1 + weight))
        return Ratio(float(weight), root, sizes.astype(float), needs * (1 - 1e-9))


class NodeRisks:
    """The expected loss of each node, under one of the built-in losses."""

    def __init__(self, nodes: Nodes, loss: Loss, candidates: int) -> None:
        self.nodes, self.kind, self.candidates = nodes, loss.kind, candidates
        self.ratio = nodes.ratio(loss) if loss.kind in ("wu_palmer", "hf_beta") else None

    def all(self, q: Floats) -> Floats:
        if self.ratio is not None:
            from decispec.solver.kernels.hierarchy import node_scores

            return 1 - node_scores(q, self.nodes.layout, self.ratio, self.candidates)
        nodes, mass = self.nodes, self.nodes.masses(q)

        def shared(level: Floats) -> Floats:
            """E[level of the lowest common ancestor], counted from the root's."""
            return nodes.along_paths(mass * (level - level[nodes.parent]))

        if self.kind == "zero_one":
            risks = 1 - mass * (np.arange(nodes.count) < nodes.leaves)
        elif self.kind == "lca_height":
            height = np.array(nodes.tree.height)
            risks = height.max() + shared(height)
        elif self.kind == "zhao":
            both = nodes.information + np.log(nodes.leaves)
            risks = 1 - 2 * shared(nodes.information) / both if nodes.leaves > 1 else 0 * mass
        else:
            true_depth = (q * nodes.depth[: nodes.leaves]).sum(1, keepdims=True)
            risks = nodes.depth + true_depth - 2 * shared(nodes.depth)
        return np.maximum(risks[:, : self.candidates], 0)


class ExpectedHF(BySize):
    """1 - hF on node sets. `weights` need not sum to 1."""

    def __init__(self, nodes: Nodes, ratio: Ratio, weights: Floats) -> None:
        self._nodes, self._ratio, self._weights = nodes, ratio, weights
        self.shape = nodes.count, 2

    def __len__(self) -> int:
        return len(self._weights)

    def relaxed(self, least: int, most: int) -> Ints:
        from decispec.solver.kernels.hierarchy import best_sets

        return best_sets(self._weights, self._nodes.layout, self._ratio, least, most, False)[0]

    def bounds(self, rows: Ints) -> Floats:
        from decispec.solver.kernels.hierarchy import best_sets

        return 1 - best_sets(self._weights[rows], self._nodes.layout, self._ratio, 1, self.shape[0], True)[1]

    def at(self, rows: Ints, sizes: Ints) -> Costs:
        ratio, q = self._ratio, self._weights[rows] / self._weights[rows].sum(1, keepdims=True)
        counted = np.maximum(sizes - 1 + ratio.root, 0)
        worth = self._nodes.masses((1 + ratio.weight) * q / (counted[:, None] + ratio.sizes))
        worth[:, self._nodes.tree.root] *= ratio.root
        return Costs(binary(0, -worth), np.ones(len(rows)), sizes=sizes)

    def total(self, picks: Ints) -> Floats:
        from decispec.solver.kernels.hierarchy import set_scores

        return 1 - set_scores(self._weights, self._nodes.layout, self._ratio, picks)


class Lineages(Listed):
    """Zero-one loss on node sets: only a leaf with its ancestors can be right."""

    def __init__(self, nodes: Nodes, q: Floats) -> None:
        self._nodes, self.chances, self.shape = nodes, q, (nodes.count, 2)

    @cached_property
    def fallback(self) -> Costs:  # type: ignore[override]
        mass = self._nodes.masses(self.chances)
        return Costs.of(binary(mass, 1 - mass))

    def at(self, rows: Ints, entries: Ints) -> Ints:
        return self._nodes.lineages(entries)

    def total(self, picks: Ints) -> Floats:
        leaf = picks[:, : self._nodes.leaves].argmax(1)
        is_lineage = (picks == self._nodes.lineages(leaf)).all(1)
        return -log(self.chances[np.arange(len(leaf)), leaf] * is_lineage)
