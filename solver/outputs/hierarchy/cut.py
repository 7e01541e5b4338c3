"""The cheapest set that is closed under parents, as a minimum cut (Picard, 1976)."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.kernels.records import DECLINED, FOUND, IMPOSSIBLE, TIE, GraphArrays
from decispec.solver.objectives import Costs

_NODES_AT_ONCE = 1 << 14  # the rows of a small graph share one network
_BITS = 61  # of the summed capacities of a network
_NEVER_CUT = 1 << (_BITS + 1)


def cheapest_closed(costs: Costs, graph: GraphArrays) -> tuple[Ints, Ints]:
    """Picks and verdicts. A row is declined if rounding its costs to whole numbers could have mattered."""
    from decispec.solver.kernels.closure import plain_nodes

    picks, contested, impossible = plain_nodes(costs.table, graph)
    verdicts = np.where(impossible, IMPOSSIBLE, FOUND)
    step = max(1, _NODES_AT_ONCE // costs.shape[0])
    open_rows = np.flatnonzero(contested.any(1))
    for start in range(0, len(open_rows), step):
        rows = open_rows[start : start + step]
        gains = _gains(costs.table[rows], contested[rows])
        sizes = np.abs(gains).sum(1)
        units = np.ldexp(1.0, np.maximum(np.frexp(sizes)[1] + (step - 1).bit_length() - _BITS, -1074))[:, None]
        whole = np.rint(gains / units)
        picks[rows] |= _sink_side(whole.astype(np.int64), contested[rows], graph)
        rounding = np.abs(gains - whole * units).sum(1)
        matters = TIE * np.maximum(np.abs(costs.take(rows).total(picks[rows])), np.minimum(sizes, 1))
        verdicts[rows[rounding > matters]] = DECLINED
    return picks, verdicts


def _gains(table: Floats, contested: Mask) -> Floats:
    """Of taking each contested node. One that outweighs all on the other side is cut down, which spares digits."""
    gains = np.subtract(table[..., 0], table[..., 1], out=np.zeros(contested.shape), where=contested)
    gains = np.minimum(gains, 2 * np.maximum(-gains, 0).sum(1, keepdims=True))
    return np.asarray(np.maximum(gains, -2 * np.maximum(gains, 0).sum(1, keepdims=True)))


def _sink_side(gains: Ints, contested: Mask, graph: GraphArrays) -> Mask:
    """The least of the best sets. There is one, so a row's set does not depend on the rows beside it.

    Losses flow down the edges to the gains that pay for them. The other way round takes three times as long.
    """
    from ortools.graph.python import max_flow

    own = gains[contested]
    numbers = contested.cumsum().reshape(contested.shape) - 1
    nodes, source, sink = np.arange(len(own)), len(own), len(own) + 1
    rows, edges = np.nonzero(contested[:, graph.children] & contested[:, graph.parents])
    tails = np.r_[np.where(own > 0, nodes, source), numbers[rows, graph.parents[edges]], source]
    heads = np.r_[np.where(own > 0, sink, nodes), numbers[rows, graph.children[edges]], sink]
    network = max_flow.SimpleMaxFlow()
    network.add_arcs_with_capacity(tails, heads, np.r_[np.abs(own), np.full(len(edges), _NEVER_CUT), 0])
    if (status := network.solve(source, sink)) != network.OPTIMAL:
        raise RuntimeError(f"the minimum cut ended with {status}")
    is_in = np.zeros(sink + 1, bool)
    is_in[network.get_sink_side_min_cut()] = True
    taken = np.zeros_like(contested)
    taken[contested] = is_in[:source]
    return taken
