"""Dependency trees: each word is a slot. Its options are the heads, each with every arc label."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Ints, Mask, Shape
from decispec.solver.constraints.limits import LimitCheck
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import Kernel, Reach, Space, as_list, look_up, tally, whole_number
from decispec.spec.errors import listing
from decispec.spec.model import Spec
from decispec.spec.outputs import Tree

if TYPE_CHECKING:
    from decispec.solver.cpsat.encoding import Encoding


class TreeSpace(Space):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        assert isinstance(spec.output, Tree)
        self.one_root, self.projective = spec.output.roots == "one", spec.output.projective
        self.per_head = [limit for limit in self.limits if limit.per_head]

    @cached_property
    def _head_check(self) -> LimitCheck:
        return LimitCheck(self.per_head, self.label_count)

    def occurrences(self, shape: Shape) -> Ints:
        return np.broadcast_to(np.arange(shape[1]) % self.label_count, shape)

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        from decispec.solver.kernels.trees import are_trees

        fine: Mask = are_trees((picks // self.label_count).astype(np.int32), self.one_root, self.projective)
        if self.per_head and shape[0]:
            under = tally(picks, shape[1]).reshape(len(picks), shape[0] + 1, self.label_count)
            fine &= self._head_check.holds(under[:, 1:]).all(1)
        return fine

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        yield Method.EISNER if self.projective else Method.CHU_LIU_EDMONDS, self._best_trees

    def _best_trees(self, costs: Costs) -> tuple[Ints, Ints]:
        from decispec.solver.kernels.trees import arborescences, projective_trees

        kernel = projective_trees if self.projective else arborescences
        if self.label_count == 1:
            return kernel(costs.table, self.one_root)
        arcs = costs.table.reshape(len(costs), costs.shape[0], -1, self.label_count)
        heads, verdicts = kernel(arcs.min(3), self.one_root)
        labels = np.take_along_axis(arcs, heads[:, :, None, None], 2)[:, :, 0].argmin(2)
        return (heads * self.label_count + labels).astype(np.int32), verdicts

    def encode(self, encoding: Encoding) -> None:
        model, labels, words = encoding.model, self.label_count, range(1, len(encoding.picks) + 1)
        options = {(d, h): encoding.picks[d - 1][h * labels : (h + 1) * labels] for d in words for h in (0, *words)}
        arc = {ends: encoding.one_of(literals) for ends, literals in options.items()}
        depth = {word: model.new_int_var(1, len(words), "") for word in words}
        for (d, h), literal in arc.items():
            if d == h:
                model.add_bool_and([~literal])
            elif h:
                model.add(depth[d] > depth[h]).only_enforce_if(literal)
            if 0 < h < d:
                model.add_at_most_one([literal, arc[h, d]])
        (model.add_exactly_one if self.one_root else model.add_bool_or)([arc[word, 0] for word in words])
        if self.projective:
            _forbid_crossing(encoding, arc, len(words))
        for limit in self.per_head:
            for head in words:
                under = [(options[d, head][label], 1) for d in words for label in limit.terms]
                encoding.add_range(under, limit.low, limit.high)

    def reach(self) -> Reach:
        return Reach() if self.limits else Reach(True, range(self.label_count), is_complete=True)

    def census(self, encoding: Encoding) -> None:
        """A chain has any labels with one under each word, and every tree has a word with none."""
        model, counts = encoding.model, encoding.counts
        model.add(sum(counts) >= 1)
        if any(not limit.admits(0) for limit in self.per_head):
            model.add_bool_or([])
        root_only = {label for limit in self.per_head if limit.high == 0 for label in limit.terms}
        if self.one_root and root_only:
            model.add(sum(counts[label] for label in root_only) <= 1)

    def shortfall(self, costs: Costs) -> str | None:
        words = costs.shape[0]
        allowed = (np.isfinite(costs.table[0]) | costs.is_surprisal).reshape(words, words + 1, self.label_count).any(2)
        reached = np.arange(words + 1) == 0
        while (fresh := allowed[:, reached].any(1) & ~reached[1:]).any():
            reached[1:] |= fresh
        cut_off = np.flatnonzero(~reached)
        return f"no allowed arcs lead from the root to the words {listing(cut_off)}" if len(cut_off) else None

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return np.stack(np.divmod(picks, self.label_count), -1) if self.index else picks

    def outputs(self, picks: Ints, shape: Shape) -> list[Any]:
        if not self.index:
            return list(picks.tolist())
        names = self.spec.countable
        return [[[head, names[label]] for head, label in row] for row in self.indices(picks, shape).tolist()]

    def picks_of(self, decision: Any, shape: Shape) -> list[int]:
        def pick(arc: Any) -> int:
            head, label = as_list(arc, 2) if self.index else (arc, None)
            head = whole_number(head, shape[0] + 1, "head")
            return int(head * self.label_count + (look_up(label, self.index) if self.index else 0))

        return [pick(arc) for arc in as_list(decision, shape[0])]


def _forbid_crossing(encoding: Encoding, arc: dict[tuple[int, int], Any], words: int) -> None:
    """In clauses quadratic in the words, where one for each crossing pair would be quartic."""
    model = encoding.model
    spans = [(a, b) for a in range(words) for b in range(a + 1, words + 1)]
    reaches = {span: model.new_bool_var("") for span in spans}  # an arc joins a to b or beyond
    escapes = {span: model.new_bool_var("") for span in spans}  # one joins a word within to one beyond b
    for a, b in spans:
        for literal in [arc[b, a], arc[a, b]] if a else [arc[b, a]]:
            model.add_implication(literal, reaches[a, b])
            model.add_implication(literal, ~escapes[a, b])
        if b < words:
            model.add_implication(reaches[a, b + 1], reaches[a, b])
        if a + 1 < b < words:
            model.add_implication(reaches[a + 1, b + 1], escapes[a, b])
            model.add_implication(escapes[a + 1, b], escapes[a, b])
