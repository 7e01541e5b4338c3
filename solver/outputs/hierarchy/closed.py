"""What both kinds of node set share: a set holds the root, and every parent of each of its nodes."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.constraints.limits import Limit
from decispec.solver.kernels.records import GraphArrays
from decispec.solver.outputs.sets import SetSpace
from decispec.spec.outputs import Hierarchy


class ClosedSetSpace(SetSpace):
    """Each node is a slot."""

    output: Hierarchy
    fewest = 1

    @cached_property
    def edges(self) -> GraphArrays:
        graph = self.output.graph
        pairs = [(parent, child) for child in graph.top_down for parent in graph.parents[child]]
        parents, children = np.array(pairs, np.uint32).T.copy()
        return GraphArrays(parents, children, graph.root)

    def structure(self) -> list[Limit]:
        graph = self.output.graph
        closed = [Limit({node: 1, above: -1}, None, 0) for node, each in enumerate(graph.parents) for above in each]
        return [Limit({graph.root: 1}, 1, None), *closed]

    @property
    def may_hide_labels(self) -> bool:
        return bool(self.beyond_size)

    def most_specific(self, picks: Ints, probabilities: Floats | None) -> list[dict[str, float | None]]:
        """For each row, the members with no child in the set, each with its probability."""
        rows, members = np.nonzero(picks)
        with_child, edges = np.nonzero(picks[:, self.edges.children])
        is_parent = np.zeros(picks.shape, bool)
        is_parent[with_child, self.edges.parents[edges]] = True
        found: list[dict[str, float | None]] = [{} for _ in picks]
        for i in np.flatnonzero(~is_parent[rows, members]):
            found[rows[i]][self.output.names[members[i]]] = None if probabilities is None else float(probabilities[i])
        return found
