"""Dependency trees: each word is a slot. Its options are the heads, each with every arc label."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.answer import Method
from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape
from decispec.solver.constraints.checking import Seen, tally
from decispec.solver.constraints.limits import Limit, Restriction
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import SPACES, Ceiling, Confusion, Kernel, Reach, Space
from decispec.solver.outputs.names import as_list, look_up, whole_number
from decispec.solver.outputs.probing import DistributionPerSlot, Probing
from decispec.solver.outputs.tree_kernels import TreeKernels
from decispec.solver.scores.layouts import Axis, Layout, Sizes
from decispec.solver.scores.readings import reading_of
from decispec.spec.errors import listing
from decispec.spec.model import Spec
from decispec.spec.outputs import Tree
from decispec.spec.outputs.base import Decision

if TYPE_CHECKING:  # both are slow to load
    import pyarrow as pa

    from decispec.solver.cpsat.encoding import CountEncoding, Literal, PickEncoding


def _other_heads(shape: Sizes) -> Mask:
    """(words, heads x labels): the options but those that make a word its own head."""
    words, options = shape
    heads = np.arange(options) // (options // (words + 1))
    return np.not_equal(heads, np.arange(1, words + 1)[:, None])


class Arcs(Layout):
    """A score for each dependent, head and label. A dense row has no root among its dependents, and one last axis."""

    infinities = (-np.inf,)
    square_axes = ("dependent", "head")

    @cached_property
    def axes(self) -> list[Axis]:
        labelled = [self.last_axis] if self.spec.output.labels else []
        return [Axis("words + 1"), Axis("words + 1"), *labelled]

    def cell_name(self, at: Sizes) -> str:
        return f"of head {at[1] // max(1, len(self.spec.columns))} for word {at[0] + 1}"

    def slot_name(self, slot: int) -> str:
        return f"of word {slot + 1}"

    def fits(self, shape: Sizes) -> bool:
        return super().fits(shape) and shape[0] == shape[1] > 0

    def room(self, shape: Sizes) -> int:
        return shape[0] - 1

    def trimmed(self, shape: Sizes, length: int) -> Sizes:
        return (length + 1, length + 1, *shape[2:])

    def length_error(self, length: object, room: int) -> str:
        return f"{super().length_error(length, room)} (the root does not count)"

    def unpadded_truth(self, entry: list[Any], slots: int) -> list[Any]:
        has_root = entry[:1] in ([-1], ["-1"])
        return entry[int(has_root) :][:slots]

    def dense(self, rows: Array) -> Floats:
        arcs = np.array(rows[:, 1:], np.float64, order="C")
        words = np.arange(arcs.shape[1])
        arcs[:, words, words + 1] = reading_of(self.spec).impossible
        return arcs.reshape(len(arcs), len(words), math.prod(arcs.shape[2:]))

    def as_given(self, dense_row: Floats) -> Floats:
        words, options = dense_row.shape
        rows = np.vstack([np.zeros(options), dense_row])
        return rows.reshape(words + 1, words + 1, -1) if self.spec.output.labels else rows

    def scored_cells(self, shape: Sizes) -> Mask:
        return _other_heads(shape)

    def square(self, dense: Floats) -> Floats | None:
        """The arcs between words. Those from the root have no mirror image in a dense row."""
        rows, words, _ = dense.shape
        return dense.reshape(rows, words, words + 1, -1)[:, :, 1:]

    @property
    def table_labels(self) -> Sequence[str]:
        return ()


class ArcProbing(DistributionPerSlot):
    """No scores make a word its own head."""

    def possible(self, shape: Shape) -> Mask:
        return _other_heads(shape)


@SPACES.register("tree")
class TreeSpace(Space):
    """Option `head * labels + label` of a word. Head 0 is the root, and words count from 1."""

    output: Tree
    has_tight_encoding = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.one_root, self.projective = self.output.roots == "one", self.output.projective

    @cached_property
    def layout(self) -> Layout:
        return Arcs(self.spec)

    @cached_property
    def probing(self) -> Probing:
        return ArcProbing(lambda words: (words + 1) * self.label_count)

    @property
    def method(self) -> str:
        return "Eisner's algorithm" if self.projective else "Chu-Liu-Edmonds"

    def shape_of(self, dense_row: Sizes) -> Shape:
        return dense_row[0], dense_row[1]

    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        return Costs.of(taken)

    def takes(self, restriction: Restriction) -> bool:
        return isinstance(restriction, Limit)

    @cached_property
    def per_head(self) -> list[Limit]:
        return [limit for limit in self.limits if limit.per_head]

    def occurrences(self, shape: Shape) -> Ints:
        return np.broadcast_to(np.arange(shape[1]) % self.label_count, shape)

    def seen(self, picks: Ints, shape: Shape) -> Seen:
        heads, labels = np.divmod(picks, self.label_count)
        return Seen(tally(labels, self.label_count), labels, heads)

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        from decispec.solver.kernels.trees import are_trees

        return are_trees((picks // self.label_count).astype(np.int32), self.one_root, self.projective)

    @cached_property
    def _kernels(self) -> TreeKernels:
        return TreeKernels(self.label_count, self.one_root, self.projective, self.per_head)

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        yield Method.EISNER if self.projective else Method.CHU_LIU_EDMONDS, self._kernels.plain
        if self._kernels.valences(costs.shape[0]):
            yield Method.EISNER, self._kernels.counting

    def kernel_for_pricing(self, row: Costs) -> Kernel:
        return self._kernels.for_pricing(row)

    def ceilings(self, shape: Shape) -> Iterator[Ceiling]:
        yield from super().ceilings(shape)
        cells = np.arange(shape[0] * shape[1]).reshape(shape[0], -1, self.label_count)
        for terms, bound in (each for limit in self.per_head if limit.is_small for each in limit.ceilings()):
            for head in range(1, shape[0] + 1):
                yield Ceiling(cells[:, head, list(terms)].ravel(), np.tile(list(terms.values()), shape[0]), bound)

    def encode(self, encoding: PickEncoding) -> None:
        """Each word is deeper than its head, which rules cycles out (Miller, Tucker and Zemlin, 1960)."""
        model, labels = encoding.model, self.label_count
        words = range(1, len(encoding.picks) + 1)
        options = {
            (word, head): encoding.picks[word - 1][head * labels : (head + 1) * labels]
            for word in words
            for head in (0, *words)
        }
        arc = {ends: encoding.one_of(literals) for ends, literals in options.items()}
        depth = {word: model.new_int_var(1, len(words), "") for word in words}
        for (word, head), literal in arc.items():
            if word == head:
                model.add_bool_and([~literal])
            elif head:
                model.add(depth[word] > depth[head]).only_enforce_if(literal)
            if 0 < head < word:
                model.add_at_most_one([literal, arc[head, word]])
        from_root = [arc[word, 0] for word in words]
        if self.one_root:
            model.add_exactly_one(from_root)
        else:
            model.add_bool_or(from_root)
        if self.projective:
            _forbid_crossing(encoding, arc, len(words))
        for limit in self.per_head:
            for head in words:
                under = [(options[word, head][label], 1) for word in words for label in limit.terms]
                encoding.add_range(under, limit.low, limit.high)

    def reach(self) -> Reach:
        return Reach() if self.limits else Reach(True, range(self.label_count), is_complete=True)

    def encode_counts(self, encoding: CountEncoding) -> None:
        """A chain has any labels with one under each word, and every tree has a word with none."""
        model, counts = encoding.model, encoding.counts
        model.add(sum(counts) >= 1)
        if any(not limit.admits(0) for limit in self.per_head):
            model.add_bool_or([])
        root_only = {label for limit in self.per_head if limit.high == 0 for label in limit.terms}
        if self.one_root and root_only:
            model.add(sum(counts[label] for label in root_only) <= 1)

    def why_empty(self, forbidden: Mask) -> str | None:
        words = len(forbidden)
        allowed = np.asarray((~forbidden).reshape(words, words + 1, self.label_count).any(2))
        reached = np.arange(words + 1) == 0
        while (fresh := allowed[:, reached].any(1) & ~reached[1:]).any():
            reached[1:] |= fresh
        cut_off = np.flatnonzero(~reached)
        return f"no allowed arcs lead from the root to the words {listing(cut_off)}" if len(cut_off) else None

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return np.stack(np.divmod(picks, self.label_count), -1) if self.index else picks

    def blank_indices(self, rows: int, slots: int) -> Array:
        return np.full((rows, slots, 2) if self.index else (rows, slots), -1, np.int32)

    def to_arrow(self, outputs: Callable[[], list[Decision]], indices: Callable[[], Array]) -> pa.Array:
        import pyarrow as pa

        if not self.index:
            return super().to_arrow(outputs, indices)
        arcs = [None if row is None else [tuple(arc) for arc in row] for row in outputs()]
        return pa.array(arcs, pa.list_(pa.struct([("head", pa.int64()), ("label", pa.string())])))

    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        if not self.index:
            return list(picks.tolist())
        names = self.spec.countable
        return [[[head, names[label]] for head, label in row] for row in self.indices(picks, shape).tolist()]

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        def pick(arc: object) -> int:
            head, label = as_list(arc, 2) if self.index else (arc, None)
            head = whole_number(head, shape[0] + 1, "head")
            return int(head * self.label_count + (look_up(label, self.index) if self.index else 0))

        return [pick(arc) for arc in as_list(decision, shape[0])]

    def confusion(self, picks: Ints, truth: Ints, shape: Shape) -> Confusion:
        heads = picks // self.label_count
        sides = np.where(heads == 0, 0, 1 + (heads > np.arange(shape[0])))
        return Confusion(sides, ("the root", "a word before", "a word after"), picks != truth, ("right", "wrong"))


def _forbid_crossing(encoding: PickEncoding, arc: dict[tuple[int, int], Literal], words: int) -> None:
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
