"""Label sets and node sets: each label is a slot, with the options out and in."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Ints, Mask, Shape
from decispec.solver.constraints.limits import Limit
from decispec.solver.kernels.records import Inequalities
from decispec.solver.losses.hierarchy import Nodes
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import Kernel, Reach, Space, as_list, look_up
from decispec.spec.model import Spec
from decispec.spec.outputs import Hierarchy

if TYPE_CHECKING:
    from decispec.solver.cpsat.encoding import Encoding

_BRANCHING_WORK = 4_000_000  # a few milliseconds: past it, CP-SAT's learning pays for its set-up
_ROWS_AT_ONCE = 256  # between two looks at Ctrl-C


class SubsetSpace(Space):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        count = self.label_count
        self.least, self.most = 0, count
        self.beyond_size: list[Limit] = []
        for limit in self.limits:
            if len(limit.terms) == count and set(limit.terms.values()) == {1}:
                self.least = min(max(self.least, limit.low or 0), count + 1)
                self.most = max(min(self.most, count if limit.high is None else limit.high), -1)
            else:
                self.beyond_size.append(limit)

    @property
    def fixed_shape(self) -> Shape:
        return self.label_count, 2

    def shape_of(self, scores: tuple[int, ...]) -> Shape:
        return self.fixed_shape

    def structure(self) -> list[Limit]:
        """What makes a set well formed, as limits."""
        return []

    def occurrences(self, shape: Shape) -> Ints:
        return np.stack([np.full(shape[0], -1), np.arange(shape[0])], 1)

    def counts(self, picks: Ints, shape: Shape) -> Ints:
        return picks

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        return np.ones(len(picks), bool)

    def encode(self, encoding: Encoding) -> None:
        for limit in self.structure():
            encoding.add_limit(limit)

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        yield Method.TOP_GAINS, self._top_gains
        if all(limit.is_small for limit in self.beyond_size):
            yield Method.BRANCH_AND_BOUND, self._branch_and_bound

    def _sizes(self, costs: Costs) -> tuple[Ints, Ints]:
        least, most = np.full(len(costs), self.least), np.full(len(costs), self.most)
        if costs.sizes is None:
            return least, most
        return np.maximum(least, costs.sizes), np.minimum(most, costs.sizes)

    def _top_gains(self, costs: Costs) -> tuple[Ints, Ints]:
        from decispec.solver.kernels.sets import top_gains

        return top_gains(costs.table, *self._sizes(costs))

    def _branch_and_bound(self, costs: Costs) -> tuple[Ints, Ints]:
        from decispec.solver.kernels.sets import branch_and_bound

        least, most = self._sizes(costs)
        parts = [
            branch_and_bound(costs.table[rows], least[rows], most[rows], self._inequalities, _BRANCHING_WORK)
            for rows in (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(costs), _ROWS_AT_ONCE))
        ]
        return np.concatenate([picks for picks, _ in parts]), np.concatenate([verdicts for _, verdicts in parts])

    @cached_property
    def _inequalities(self) -> Inequalities:
        ceilings = [each for limit in (*self.structure(), *self.beyond_size) for each in limit.ceilings()]
        terms = [(i, *term) for i, (weights, _) in enumerate(ceilings) for term in weights.items() if term[1]]
        rows, labels, weights = np.array(terms, np.int64).reshape(-1, 3).T
        by_label = np.argsort(labels, kind="stable")
        return Inequalities(
            np.array([bound for _, bound in ceilings], np.int64),
            np.searchsorted(rows, np.arange(len(ceilings) + 1)).astype(np.uint32),
            labels.astype(np.uint32),
            weights.copy(),
            np.searchsorted(labels[by_label], np.arange(self.label_count + 1)).astype(np.uint32),
            rows[by_label].astype(np.uint32),
            weights[by_label],
        )

    def _smallest_with(self, labels: Ints) -> Ints:
        return (labels[:, None] == np.arange(self.label_count)).astype(np.int32)

    def reach(self) -> Reach:
        labels = np.arange(min(self.label_count, 4_000_000 // self.label_count + 1))
        sets = np.vstack([self._smallest_with(labels), np.zeros(self.label_count, np.int32)])
        feasible = self.feasible(sets, self.fixed_shape)
        return Reach(bool(feasible.any()), np.flatnonzero(sets[feasible].any(0)).tolist())

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return picks.astype(bool, copy=False)

    def outputs(self, picks: Ints, shape: Shape) -> list[Any]:
        rows, members = np.nonzero(picks)
        names = np.array(self.spec.countable, object)[members].tolist()
        ends = np.searchsorted(rows, np.arange(len(picks) + 1)).tolist()
        return [names[start:end] for start, end in pairwise(ends)]

    def picks_of(self, decision: Any, shape: Shape) -> list[int]:
        picks = [0] * shape[0]
        for name in as_list(decision):
            picks[look_up(name, self.index)] = 1
        return picks


class NodeSetSpace(SubsetSpace):
    """A set that holds the root, and the parent of each of its nodes."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        assert isinstance(spec.output, Hierarchy)
        self.nodes = Nodes(spec.output.taxonomy)
        self.least = max(self.least, 1)

    def structure(self) -> list[Limit]:
        tree = self.nodes.tree
        closed = [Limit({node: 1, above: -1}, None, 0) for node, above in enumerate(tree.parent) if above >= 0]
        return [Limit({tree.root: 1}, 1, None), *closed]

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        from decispec.solver.kernels.hierarchy import are_closed

        return are_closed(picks, self.nodes.layout)

    def _smallest_with(self, labels: Ints) -> Ints:
        return self.nodes.lineages(np.append(labels, self.nodes.tree.root))
