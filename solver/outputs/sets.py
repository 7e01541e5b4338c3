"""What label sets and node sets share: each label is a slot, with the options out and in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.answer import Answer, Method
from decispec.solver.arrays import Array, Floats, Ints, Shape
from decispec.solver.constraints.checking import Seen
from decispec.solver.constraints.limits import Limit
from decispec.solver.kernels.records import Inequalities
from decispec.solver.objectives import Costs, binary
from decispec.solver.outputs.base import Ceiling, Kernel, Reach, Space
from decispec.solver.outputs.names import as_list, look_up
from decispec.solver.scores.layouts import Sizes
from decispec.spec.outputs.base import Decision

if TYPE_CHECKING:  # it is slow to load
    from decispec.solver.cpsat.encoding import PickEncoding

_BRANCHING_WORK = 4_000_000  # a few milliseconds: past it, CP-SAT's learning pays for its set-up
_ROWS_AT_ONCE = 256  # between two looks at Ctrl-C
_MOST_TRIED = 4_000_000  # cells of the sets that `reach` tries


class SetSpace(Space):
    """Sets, with their limits split into those on the size and the others."""

    fewest = 0  # members that a well-formed set has

    @property
    def fixed_shape(self) -> Shape:
        return self.label_count, 2

    def shape_of(self, dense_row: Sizes) -> Shape:
        return self.fixed_shape

    def occurrences(self, shape: Shape) -> Ints:
        return np.stack([np.full(shape[0], -1), np.arange(shape[0])], 1)

    def seen(self, picks: Ints, shape: Shape) -> Seen:
        return Seen(picks)

    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        return Costs.of(binary(0.0 if left_out is None else left_out, taken))

    def _is_on_size(self, limit: Limit) -> bool:
        return len(limit.terms) == self.label_count and set(limit.terms.values()) == {1}

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The least and the greatest size. The first is above the second if no size is allowed."""
        least, most = self.fewest, self.label_count
        for limit in filter(self._is_on_size, self.limits):
            least = max(least, limit.low or 0)
            most = most if limit.high is None else min(most, limit.high)
        return min(least, self.label_count + 1), max(most, -1)

    @cached_property
    def beyond_size(self) -> list[Limit]:
        return [limit for limit in self.limits if not self._is_on_size(limit)]

    def structure(self) -> list[Limit]:
        """What makes a set well formed, as limits."""
        return []

    def encode(self, encoding: PickEncoding) -> None:
        for limit in self.structure():
            encoding.add_limit(limit)

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        yield Method.TOP_GAINS, self._top_gains
        if all(limit.is_small for limit in self.beyond_size):
            yield Method.BRANCH_AND_BOUND, self._branch_and_bound

    def ceilings(self, shape: Shape) -> Iterator[Ceiling]:
        """None: the last kernel branches on the limits itself, and a set has no structure that CP-SAT is slow on."""
        return iter(())

    def _sizes(self, costs: Costs) -> tuple[Ints, Ints]:
        least, most = (np.full(len(costs), size) for size in self.sizes)
        if costs.sizes is None:
            return least, most
        return np.maximum(least, costs.sizes), np.minimum(most, costs.sizes)

    def _top_gains(self, costs: Costs) -> tuple[Ints, Ints]:
        from decispec.solver.kernels.sets import top_gains

        return top_gains(costs.table, *self._sizes(costs))

    def _branch_and_bound(self, costs: Costs) -> tuple[Ints, Ints]:
        from decispec.solver.kernels.sets import branch_and_bound

        least, most = self._sizes(costs)
        picks, verdicts = [], []
        for start in range(0, len(costs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            found = branch_and_bound(costs.table[rows], least[rows], most[rows], self._inequalities, _BRANCHING_WORK)
            picks.append(found[0])
            verdicts.append(found[1])
        return np.concatenate(picks), np.concatenate(verdicts)

    @cached_property
    def _inequalities(self) -> Inequalities:
        ceilings = [each for limit in (*self.structure(), *self.beyond_size) for each in limit.ceilings()]
        terms = []
        for row, (ceiling, _) in enumerate(ceilings):
            terms += [(row, label, weight) for label, weight in ceiling.items() if weight]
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
        """For each label, the least well-formed set that holds it."""
        return np.equal(labels[:, None], np.arange(self.label_count)).astype(np.int32)

    def reach(self) -> Reach:
        labels = np.arange(min(self.label_count, _MOST_TRIED // self.label_count + 1))
        sets = np.vstack([self._smallest_with(labels), np.zeros(self.label_count, np.int32)])
        feasible = self.feasible(sets, self.fixed_shape)
        return Reach(bool(feasible.any()), np.flatnonzero(sets[feasible].any(0)).tolist())

    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        rows, members = np.nonzero(picks)
        names = np.array(self.spec.countable, object)[members].tolist()
        ends = np.searchsorted(rows, np.arange(len(picks) + 1)).tolist()
        return [names[start:end] for start, end in pairwise(ends)]

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        picks = [0] * shape[0]
        for name in as_list(decision):
            if isinstance(name, bool | np.bool_) and str(name) not in self.index:  # a mark, and not the label 0 or 1
                raise ValueError("expected names, found a boolean; marks for each label come as an array of booleans")
            picks[look_up(name, self.index)] = 1
        return picks

    def canonical(self, decision: Decision) -> Decision:
        return sorted(decision)

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return picks.astype(bool, copy=False)

    def blank_indices(self, rows: int, slots: int) -> Array:
        return np.zeros((rows, slots), bool)

    def compact(self, answer: Answer) -> Answer:
        members = answer.picks.astype(bool)
        members[~answer.decided] = False
        return replace(answer, picks=members.view(np.int8))
