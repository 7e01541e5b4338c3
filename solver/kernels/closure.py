"""The nodes whose place in the cheapest closed set is plain, so that a minimum cut need settle only the others."""

from __future__ import annotations

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints, Mask
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.records import GraphArrays


@kernel
def _mark_ancestors(marks: Mask, graph: GraphArrays) -> None:
    for edge in range(len(graph.parents) - 1, -1, -1):
        marks[graph.parents[edge]] |= marks[graph.children[edge]]


@kernel
def _mark_descendants(marks: Mask, graph: GraphArrays) -> None:
    for edge in range(len(graph.parents)):
        marks[graph.children[edge]] |= marks[graph.parents[edge]]


@kernel
def plain_nodes(table: Floats, graph: GraphArrays) -> tuple[Ints, Mask, Mask]:
    """A node is out if nothing under it gains, and in if something does and nothing above it loses.

    table: (rows, nodes, 2), what each node costs when it is out and when it is in.
    Returns the nodes that are in and those that are contested, both (rows, nodes), and the rows that have no set.
    """
    rows, nodes, _ = table.shape
    picks, contested = np.zeros((rows, nodes), np.int32), np.zeros((rows, nodes), np.bool_)
    impossible = np.zeros(rows, np.bool_)
    forced, barred = np.empty(nodes, np.bool_), np.empty(nodes, np.bool_)
    wanted, dear = np.empty(nodes, np.bool_), np.empty(nodes, np.bool_)
    for row in range(rows):
        for node in range(nodes):
            forced[node] = table[row, node, 0] == np.inf or node == graph.root
            barred[node] = table[row, node, 1] == np.inf
        _mark_ancestors(forced, graph)
        _mark_descendants(barred, graph)
        for node in range(nodes):
            left_out, taken = table[row, node, 0], table[row, node, 1]
            impossible[row] |= forced[node] and barred[node]
            wanted[node] = forced[node] or (taken < left_out and not barred[node])
            dear[node] = taken > left_out and not forced[node]
        _mark_ancestors(wanted, graph)
        _mark_descendants(dear, graph)
        for node in range(nodes):
            picks[row, node] = wanted[node] and not dear[node]
            contested[row, node] = wanted[node] and dear[node] and not impossible[row]
    return picks, contested, impossible
