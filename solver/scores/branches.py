"""Scores that give a distribution under each parent of a tree. A leaf's probability is the product down its path."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.scores.bad_rows import NOT_FINITE, NOT_NORMALISED, BadRows, any_in_row
from decispec.solver.scores.belief import Belief, Distribution
from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.readings import BELOW, Probabilities, Range, Reading, finite_logits
from decispec.spec.taxonomy import Taxonomy

_ABSOLUTE = "; each node has the sum of its children, so pass the leaves alone and remove `over`"


class Families:
    """The children of each inner node. Arrays are (rows, nodes), or (rows, families)."""

    def __init__(self, tree: Taxonomy) -> None:
        self.tree = tree
        self.parents: Ints = np.arange(tree.leaves, len(tree.names))
        self.sizes: Ints = np.array([len(children) for children in tree.children[tree.leaves :]])
        self._children: Ints = np.concatenate(tree.children[tree.leaves :])
        self._starts = self.sizes.cumsum() - self.sizes

    def reduce(self, how: np.ufunc, values: Floats) -> Floats:
        """One value for each family."""
        return np.asarray(how.reduceat(values[:, self._children], self._starts, 1))

    def spread(self, values: Floats, at_root: float) -> Floats:
        """Each node gets the value of the family that it is a child in."""
        by_node = np.full((len(values), len(self.tree.names)), at_root)
        by_node[:, self._children] = np.repeat(values, self.sizes, 1)
        return by_node

    def by_size(self, values: Floats) -> Iterator[Floats]:
        """The values of the families of each size, with a line for each family in each row."""
        for size in np.unique(self.sizes):
            places = self._starts[self.sizes == size, None] + np.arange(size)
            yield values[:, self._children[places]].reshape(-1, size)

    @cached_property
    def _jumps(self) -> list[tuple[Ints, Ints]]:
        """Nodes beside their ancestors 1, 2, 4, ... steps up, so that a deep tree takes few passes."""
        jumps, above = list[tuple[Ints, Ints]](), np.array(self.tree.parent)
        while len(nodes := np.flatnonzero(above >= 0)):
            jumps.append((nodes, above[nodes]))
            above[nodes] = above[above[nodes]]
        return jumps

    def down_paths(self, how: np.ufunc, values: Floats) -> Floats:
        """For each leaf, the sum or the product over itself and its ancestors."""
        by_node = values.T.copy()
        for nodes, above in self._jumps:
            by_node[nodes] = how(by_node[nodes], by_node[above])
        return np.ascontiguousarray(by_node[: self.tree.leaves].T)

    def masses(self, leaves: Floats) -> Floats:
        """For each node, the sum over the leaves under it."""
        by_node = np.pad(leaves.T, ((0, len(self.parents)), (0, 0)))
        for nodes, above in self._jumps:
            np.add.at(by_node, above, by_node[nodes])
        return by_node.T


class UnderEachParent(Reading):
    """Reads each family as `each` reads a row. The belief is a distribution over the leaves."""

    def __init__(self, each: Reading, tree: Taxonomy) -> None:
        super().__init__(each.spec)
        self._each, self._families = each, Families(tree)
        self.infinities, self.impossible, self.is_logarithmic = each.infinities, each.impossible, each.is_logarithmic

    @cached_property
    def allowed(self) -> Range | None:
        return self._each.allowed

    def belief(self, values: Floats) -> Belief:
        families = self._families
        if not self.is_logarithmic:
            weights = np.maximum(values, 0)
            shares = weights / families.spread(families.reduce(np.add, weights), 1.0)
            return Distribution(families.down_paths(np.multiply, shares))
        with np.errstate(over="ignore"):
            shifted = values - families.spread(families.reduce(np.maximum, values), 0.0)
            logs = shifted - families.spread(np.log(families.reduce(np.add, np.exp(shifted))), 0.0)
            return Distribution(families.down_paths(np.add, logs), is_log=True)

    def by_column(self, probabilities: Floats) -> Floats:
        return np.minimum(self._families.masses(probabilities), 1)

    def scores_for(self, belief: Probabilities) -> Floats:
        """Under a parent that has no probability, the children share alike."""
        families = self._families
        masses = families.masses(belief.probabilities()[None])
        totals = families.spread(masses[:, families.parents], masses[0, families.tree.root])
        alike = families.spread(1 / families.sizes[None], 1.0)
        shares = np.divide(masses, totals, out=alike, where=totals > 0)[0]
        return finite_logits(Distribution(shares)) if self.is_logarithmic else shares

    def _bad_together(self, values: Floats, low: float, layout: Layout) -> Iterator[BadRows]:
        families, scores = self._families, self.spec.scores
        if not scores.declared.sums_to_one:
            is_void = np.isneginf(families.reduce(np.maximum, values))
            yield BadRows(NOT_FINITE, any_in_row(is_void), lambda row: f"{self._first(is_void[row])} are all -inf")
            return
        shares = np.exp(values) if self.is_logarithmic else values
        sums = families.reduce(np.add, shares)
        wrong = np.abs(sums - 1) > scores.tolerance + BELOW

        def cause(row: int) -> str:
            are_absolute = np.allclose(sums[row], shares[row, families.parents], atol=scores.tolerance)
            found = f"sum to {sums[row, wrong[row].argmax()]:.6g}, not to 1 within {scores.tolerance:g}"
            return f"{self._first(wrong[row])} have probabilities that {found}{_ABSOLUTE * are_absolute}"

        yield BadRows(NOT_NORMALISED, any_in_row(wrong), cause)

    def _first(self, is_wrong: Mask) -> str:
        parent = self._families.parents[is_wrong.argmax()]
        return f"the scores of the children of {self._families.tree.names[parent]!r}"
