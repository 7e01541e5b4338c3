"""The records that kernels read, and the constants that they share with their callers. It needs no numba."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask

# A kernel's verdict on each row.
FOUND, IMPOSSIBLE, DECLINED = 0, 1, 2
# Risks that differ by less than this share of the larger are equal.
TIE = 1e-12
# A cost of this size can take the digits of ordinary ones with it.
HUGE = 1e6


class TreeArrays(NamedTuple):
    """The tree as the kernels read it. Unsigned indices spare them a test for negative ones."""

    parent: Ints  # the root is its own
    preorder: Ints
    after: Ints  # for each place in the preorder: the first place past that subtree
    depth: Ints
    leaf_order: Ints  # the leaves, in preorder
    leaves_before: Ints  # for each place in the preorder, and the end
    inner: Ints  # the other nodes, in preorder
    children: Ints  # of each of those in turn
    child_starts: Ints
    shallowest: Ints  # the depth of the leaves under each node
    deepest: Ints
    cells: Ints  # the highest nodes whose leaves all lie at one depth, in preorder
    cell_depth: Ints
    cells_before: Ints


class Ratio(NamedTuple):
    """F = (1 + b^2) |S and Y| / (|S| + b^2 |Y|), where S and Y are closed under ancestors."""

    weight: float  # b^2
    root: int  # 1 if it counts
    sizes: Floats  # b^2 |Y| of each leaf
    needs: Floats  # a node, or one under it, is in no optimum with F below its mass over this


class Pruning(NamedTuple):
    """Node n loses to its parent if p(n) < `floor` * p(`scope`), and beats it if p(n) > `ceiling` * p(`scope`)."""

    parent: Ints
    scope: Ints  # the root, or n's top-level branch where the step to n changes nothing outside it
    floor: Floats
    ceiling: Floats


class Inequalities(NamedTuple):
    """`sum(weight * member) <= bound`, stored by inequality and again by label."""

    bounds: Ints
    starts: Ints
    labels: Ints
    weights: Ints
    label_starts: Ints
    label_rows: Ints
    label_weights: Ints


class Automaton(NamedTuple):
    """The edges into state s come from `sources[starts[s] : starts[s + 1]]`."""

    labels: Ints
    initial: Mask
    final: Mask
    starts: Ints
    sources: Ints

    @staticmethod
    def of(labels: Sequence[int], initial: Mask, final: Mask, sources: Ints, targets: Ints) -> Automaton:
        order = np.lexsort((sources, targets))
        starts = np.searchsorted(targets[order], np.arange(len(labels) + 1))
        return Automaton(
            np.array(labels, np.uint32),
            initial,
            final,
            starts.astype(np.uint32),
            sources[order].astype(np.uint32),
        )

    @property
    def targets(self) -> Ints:
        return np.repeat(np.arange(len(self.labels)), np.diff(self.starts))

    def live_labels(self) -> set[int]:
        """The labels of the states that lie on some accepted sequence."""
        targets = self.targets

        def spread(seen: Mask, sources: Ints, targets: Ints) -> Mask:
            seen = seen.copy()
            while len(fresh := targets[seen[sources] & ~seen[targets]]):
                seen[fresh] = True
            return seen

        live = spread(self.initial, self.sources, targets) & spread(self.final, targets, self.sources)
        return set(self.labels[live].tolist())
