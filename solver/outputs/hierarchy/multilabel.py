"""A set of nodes, where each node has a probability of its own and several leaves may be true."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import SPACES, Confusion, Kernel
from decispec.solver.outputs.hierarchy.closed import ClosedSetSpace
from decispec.solver.outputs.hierarchy.columns import SigmoidColumns
from decispec.solver.outputs.hierarchy.cut import cheapest_closed
from decispec.solver.outputs.probing import Probing
from decispec.solver.outputs.subset import LabelProbing, confusion_by_label, marks_in
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.layouts import Layout
from decispec.spec.model import Spec
from decispec.spec.outputs import Subset
from decispec.spec.outputs.base import Decision


class NodeProbing(LabelProbing):
    """The root is certain."""

    is_worth_enumerating = True

    def __init__(self, nodes: int, root: int) -> None:
        super().__init__(nodes)
        self._is_root = np.arange(nodes) == root

    def draw(self, shape: Shape, rng: np.random.Generator) -> Floats:
        return np.where(self._is_root, 1.0, super().draw(shape, rng))

    def possible(self, shape: Shape) -> Mask:
        return np.stack([~self._is_root, np.ones(shape[0], bool)], 1)


@SPACES.register("multilabel_node_set")
class MultilabelSpace(ClosedSetSpace):
    """The truth is a closed set too."""

    @cached_property
    def layout(self) -> Layout:
        return SigmoidColumns(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return NodeProbing(self.label_count, self.edges.root)

    @property
    def under_utilities(self) -> Spec:
        return super().under_utilities.replace(output=Subset(labels=self.output.names))

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        parents, children, root = self.edges
        members = picks.astype(bool)
        return np.asarray(members[:, root] & (members[:, children] <= members[:, parents]).all(1))

    def _closed(self, members: Mask) -> Ints:
        """Each set with its ancestors."""
        from decispec.solver.kernels.closure import plain_nodes

        forcing = np.stack([np.where(members, np.inf, 0.0), np.ones(members.shape)], 2)
        return plain_nodes(forcing, self.edges)[0]

    def _smallest_with(self, labels: Ints) -> Ints:
        return self._closed(np.append(labels, self.edges.root)[:, None] == np.arange(self.label_count))

    def is_expected_out(self, label: int) -> bool:
        """A node that has too many ancestors for the greatest size."""
        return len(self.output.graph.closure([label])) > self.sizes[1]

    @property
    def method(self) -> str:
        return "a minimum cut"

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        yield Method.MIN_CUT, lambda costs: cheapest_closed(costs, self.edges)
        yield from super().kernels(costs)

    def member_probabilities(self, picks: Ints, belief: Callable[[], Belief]) -> Floats:
        return np.extract(picks, belief().probabilities())

    # The truth may leave out ancestors.

    def true_picks(self, entry: Decision, shape: Shape) -> Sequence[int]:
        named = self.picks_of([entry] if isinstance(entry, str) else entry, shape)
        return list(self._closed(np.array([named], bool))[0].tolist())

    def true_picks_at_once(self, given: Array | Sequence[Decision], rows: Ints) -> Ints | None:
        """An array with a mark for each node. It may lack the root, as the scores may."""
        if not isinstance(given, np.ndarray):
            return None
        marks = marks_in(self.layout.tidy_rows(given), self.index)
        return None if marks is None else self._closed(marks[rows].astype(bool))

    def truth_from_marks(self, marks: Mask) -> Array:
        return marks

    def indicator(self, truth: Ints, shape: Shape) -> Floats:
        return truth.astype(float)

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        return confusion_by_label(picks, truth, self.output.names)
