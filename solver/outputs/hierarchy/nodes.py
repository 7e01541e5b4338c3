"""A hierarchy as arrays, and sums over it in time linear in its size."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.kernels.records import TreeArrays
from decispec.spec.taxonomy import Taxonomy


class Nodes:
    """Nodes are numbered as in the taxonomy, leaves first. An array over them has them on its last axis."""

    def __init__(self, tree: Taxonomy) -> None:
        self.tree = tree
        self.count, self.leaves = len(tree.names), tree.leaves
        self.parent: Ints = np.array(tree.parent)
        self.parent[tree.root] = tree.root
        self.depth: Ints = np.array(tree.depth)
        self.information: Floats = np.log(tree.leaves / np.array(tree.leaves_under))
        leaf_depths = np.where(np.arange(self.count) < self.leaves, self.depth, self.count)
        self.shallowest = self.least_below(leaf_depths).astype(int)  # the least depth of a leaf under each node
        self._places = np.argsort(tree.preorder)
        self.arrays = self._arrays()

    def _arrays(self) -> TreeArrays:
        tree = self.tree
        size = [1] * self.count
        for node in reversed(tree.preorder[1:]):
            size[tree.parent[node]] += size[node]
        preorder = np.array(tree.preorder)
        is_leaf = preorder < tree.leaves
        deepest = self.depth + tree.height
        is_level = self.shallowest == deepest
        is_cell = (is_level & ~is_level[self.parent])[preorder]
        families = [tree.children[node] for node in preorder[~is_leaf]]
        children = np.concatenate(families)
        ranks = np.array([rank for family in families for rank in range(len(family))])  # among siblings
        arrays = TreeArrays(
            parent=self.parent,
            preorder=preorder,
            after=np.arange(self.count) + np.array(size)[preorder],
            depth=self.depth,
            leaf_order=preorder[is_leaf],
            leaves_before=np.r_[0, is_leaf.cumsum()],
            inner=preorder[~is_leaf],
            rising=children[np.lexsort((ranks, -self.depth[children]))],
            shallowest=self.shallowest,
            deepest=deepest,
            cells=preorder[is_cell],
            cell_depth=deepest[preorder[is_cell]],
            cells_before=np.r_[0, is_cell.cumsum()],
        )
        return TreeArrays(*(array.astype(np.uint32) for array in arrays))

    def masses(self, leaves: Floats) -> Floats:
        """The sum over the leaves under each node."""
        from decispec.solver.kernels.tree_sums import masses

        return masses(leaves, self.arrays)

    @cached_property
    def _leaf_runs(self) -> tuple[Ints, Ints]:
        """The leaves under a node are a run of `leaf_order`: where each node's starts, and where it ends."""
        arrays = self.arrays
        return arrays.leaves_before[self._places], arrays.leaves_before[arrays.after[self._places]]

    def masses_outside(self, leaves: Floats) -> Floats:
        """The sum over the other leaves. As a difference it would round to 0."""
        (starts, ends), ordered = self._leaf_runs, leaves[:, self.arrays.leaf_order]
        before = np.pad(ordered.cumsum(1), ((0, 0), (1, 0)))
        after = np.pad(ordered[:, ::-1].cumsum(1)[:, ::-1], ((0, 0), (0, 1)))
        return np.asarray(before[:, starts] + after[:, ends])

    def are_above(self, nodes: Ints, others: Ints) -> Mask:
        """Whether each node is the other, or one of its ancestors."""
        place = self._places[nodes]
        return np.asarray((place <= self._places[others]) & (self._places[others] < self.arrays.after[place]))

    def member_masses(self, weights: Floats, members: Mask) -> Floats:
        """The probability of each member of each row's set, row after row."""
        from decispec.solver.kernels.tree_sums import member_masses

        rows, nodes = np.divmod(np.flatnonzero(members), self.count)
        return member_masses(weights, self.arrays, rows, self._places[nodes])

    def along_paths(self, values: Floats) -> Floats:
        """The sum over each node and its ancestors."""
        from decispec.solver.kernels.tree_sums import along_paths

        return along_paths(values, self.arrays)

    def lineages(self, nodes: Ints) -> Ints:
        """For each node, the 0/1 row of itself and its ancestors."""
        members = np.zeros((len(nodes), self.count), np.int32)
        rows = np.arange(len(nodes))
        for _ in range(self.depth[nodes].max(initial=0) + 1):
            members[rows, nodes] = 1
            nodes = self.parent[nodes]
        return members

    def least_below(self, values: Floats | Ints) -> Floats:
        """For each node, the least value among it and the nodes under it."""
        least = values.tolist()
        for node in reversed(self.tree.preorder[1:]):
            least[self.tree.parent[node]] = min(least[self.tree.parent[node]], least[node])
        return np.array(least)
