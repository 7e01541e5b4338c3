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
# Where a cost need only be known to be huge, it is cut to this, so that sums and products stay finite.
DEAREST = 1e270


class GraphArrays(NamedTuple):
    """The edges of a hierarchy. All those into a node come before any that leaves it."""

    parents: Ints  # (edges,)
    children: Ints  # (edges,)
    root: int


class TreeArrays(NamedTuple):
    """A hierarchy as the kernels read it. Unsigned indices spare them a test for negative ones.

    The leaves are the first nodes. A node's *place* is its index in the preorder. A *cell* is a highest node whose
    leaves all lie at one depth, so that they can be summed as one.
    """

    parent: Ints  # (nodes,); the root is its own
    preorder: Ints  # (nodes,): the node at each place
    after: Ints  # (nodes,): for each place, the first place past that subtree
    depth: Ints  # (nodes,)
    leaf_order: Ints  # (leaves,): the leaves, in preorder
    leaves_before: Ints  # (nodes + 1,): how many come before each place, and before the end
    inner: Ints  # (inner nodes,): the other nodes, in preorder
    rising: Ints  # (nodes - 1,): each after its children, and siblings apart, so that their sums need not wait
    shallowest: Ints  # (nodes,): the least depth of a leaf under each node
    deepest: Ints  # (nodes,): the greatest
    cells: Ints  # (cells,): in preorder
    cell_depth: Ints  # (cells,): the depth of each one's leaves
    cells_before: Ints  # (nodes + 1,): how many come before each place, and before the end


class Ratio(NamedTuple):
    """F = (1 + b^2) |S and Y| / (|S| + b^2 |Y|), where S and Y are closed under ancestors."""

    weight: float  # b^2
    root: int  # 1 if it counts
    sizes: Floats  # (leaves,): b^2 |Y| if that leaf is true
    needs: Floats  # (nodes,): an optimum that scores F holds a node only if its mass is at least F times this
    nearest: float  # the least of `sizes`
    farthest: float  # the greatest


class Pruning(NamedTuple):
    """Node n loses to its parent if p(n) < `floor` * p(`scope`), and beats it if p(n) > `ceiling` * p(`scope`)."""

    parent: Ints  # (nodes,)
    scope: Ints  # (nodes,): the root, or n's top-level branch where the step to n changes nothing outside it
    floor: Floats  # (nodes,)
    ceiling: Floats  # (nodes,)


class Inequalities(NamedTuple):
    """`sum(weight * member) <= bound`, as a sparse matrix that is stored by inequality and again by label."""

    bounds: Ints  # (inequalities,)
    starts: Ints  # (inequalities + 1,): where each one's terms start
    labels: Ints  # (terms,)
    weights: Ints  # (terms,)
    label_starts: Ints  # (labels + 1,): where each label's terms start
    label_rows: Ints  # (terms,): the inequality
    label_weights: Ints  # (terms,)


class Automaton(NamedTuple):
    """A finite automaton in which each state emits one label.

    The edges into state s come from `sources[starts[s] : starts[s + 1]]`.
    """

    labels: Ints  # (states,)
    initial: Mask  # (states,)
    final: Mask  # (states,)
    starts: Ints  # (states + 1,)
    sources: Ints  # (edges,)

    @staticmethod
    def of(labels: Sequence[int], initial: Mask, final: Mask, sources: Ints, targets: Ints) -> Automaton:
        """From edges in any order. `initial` and `final` are (states,); `sources` and `targets` are (edges,)."""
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
        """The state that each edge enters, (edges,)."""
        return np.repeat(np.arange(len(self.labels)), np.diff(self.starts))

    def live_labels(self) -> set[int]:
        """The labels of the states that lie on some accepted sequence."""
        targets = self.targets
        from_a_start = _reachable(self.initial, self.sources, targets)
        to_an_end = _reachable(self.final, targets, self.sources)
        return set(self.labels[from_a_start & to_an_end].tolist())


class Counters(NamedTuple):
    """What some limits remember of the labels so far, in any order. It starts in state 0."""

    after: Ints  # (states, labels): the next state, or -1 where a limit can no longer hold
    final: Mask  # (states,)


class Roles(NamedTuple):
    """What tags do in spans. A *join* is a pair of tags of which the second goes on with the span of the first."""

    types: Ints  # (tags,): each one's type of span, or -1
    joins: Mask  # (tags before, tags after)
    befores: Ints  # (joins,): those of each type in turn
    afters: Ints  # (joins,)
    join_starts: Ints  # (types + 1,): where each type's joins start
    tags: Ints  # those of each type in turn
    tag_starts: Ints  # (types + 1,)


class Posterior(NamedTuple):
    """A distribution over tag sequences, as a Markov chain from left to right."""

    opens: Floats  # (rows, positions, tags): the chance of this tag, and that no span runs on into it
    stays: Floats  # (rows, positions, joins): given the join's first tag here, the chance of its second next
    closes: Floats  # (rows, positions, tags): given this tag, the chance that no span runs on from it


class Found(NamedTuple):
    """Spans of some rows, in the order of these fields. Each array is (spans,)."""

    rows: Ints
    starts: Ints
    types: Ints
    ends: Ints


class SpanAutomaton(NamedTuple):
    """An automaton over tags, with its edges in two sets."""

    breaks: Automaton  # with the edges that are no joins
    joins: Automaton
    states: Ints  # those of each type of span in turn
    state_starts: Ints  # (types + 1,)

    @staticmethod
    def of(automaton: Automaton, roles: Roles) -> SpanAutomaton:
        labels, initial, final, _, sources = automaton
        targets = automaton.targets
        is_join = roles.joins[labels[sources], labels[targets]]
        breaks, joins = (
            Automaton.of(labels.tolist(), initial, final, sources[own], targets[own]) for own in (~is_join, is_join)
        )
        return SpanAutomaton(breaks, joins, *by_type(roles.types[labels], len(roles.tag_starts) - 1))


def by_type(types: Ints, count: int) -> tuple[Ints, Ints]:
    """The places of each type in turn, without those of type -1, and where each type's start."""
    order = np.argsort(types, kind="stable")
    order = order[types[order] >= 0]
    return order.astype(np.uint32), np.searchsorted(types[order], np.arange(count + 1)).astype(np.uint32)


def _reachable(origins: Mask, sources: Ints, targets: Ints) -> Mask:
    """Breadth-first search. `origins` and the result are (states,); `sources` and `targets` are (edges,)."""
    seen = origins.copy()
    while len(frontier := targets[seen[sources] & ~seen[targets]]):
        seen[frontier] = True
    return seen
