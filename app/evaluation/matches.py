"""What precision and recall count in each kind of output: labels, nodes, or spans."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.arrays import Ints, Shape
from decispec.solver.outputs import Space
from decispec.solver.outputs.hierarchy.multilabel import MultilabelSpace
from decispec.solver.outputs.hierarchy.spaces import NodeSetSpace
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.solver.outputs.spans.space import SpansSpace
from decispec.solver.outputs.subset import SubsetSpace
from decispec.spec.kinds import Registry


class Items(NamedTuple):
    """Those in some rows' outputs. Two are the same item if their keys are."""

    rows: Ints
    types: Ints
    keys: Ints


class Matcher(ABC):
    """Finds the items of decisions and of truths, both (rows, slots)."""

    types: Sequence[str]

    @abstractmethod
    def decided(self, picks: Ints, shape: Shape) -> Items: ...

    def true(self, truth: Ints, shape: Shape) -> Items:
        return self.decided(truth, shape)


class _Members(Matcher):
    def __init__(self, space: Space) -> None:
        self.types, self._space = space.spec.countable, space

    def decided(self, picks: Ints, shape: Shape) -> Items:
        rows, members = np.nonzero(picks)
        return Items(rows, members, rows * len(self.types) + members)

    def true(self, truth: Ints, shape: Shape) -> Items:
        return self.decided(self._space.right_picks(truth), shape)


class _BelowTheRoot(Matcher):
    """The root is in every set, so it would only flatter the figures."""

    def __init__(self, space: MultilabelSpace) -> None:
        self.types, self._root = space.output.true_labels, space.edges.root

    def decided(self, picks: Ints, shape: Shape) -> Items:
        rows, members = np.nonzero(np.delete(picks, self._root, 1))
        return Items(rows, members, rows * len(self.types) + members)


class _Spans(Matcher):
    """Tags are read as seqeval and the CoNLL script read them: a stray `I-X` opens a span."""

    def __init__(self, space: Space) -> None:
        self.types, self._space = [kind or "_" for kind in space.span_types or ()], space

    def decided(self, picks: Ints, shape: Shape) -> Items:
        rows, starts, types, ends = self._space.spans_in(picks, shape)
        return Items(rows, types, ((rows * shape[0] + starts) * shape[0] + ends - 1) * len(self.types) + types)


class _ScoredSpans(_Spans):
    """A true span that is wider than the scores go is one that every decision misses."""

    _space: SpansSpace

    def true(self, truth: Ints, shape: Shape) -> Items:
        held, (rows, types) = self.decided(self._space.right_picks(truth), shape), self._space.too_wide(truth)
        missed = Items(rows, types, -1 - np.arange(len(rows)))
        return Items._make(map(np.concatenate, zip(held, missed, strict=True)))


MATCHERS: Registry[Callable[[Any], Matcher | None]] = Registry("way to count matches")
MATCHERS.register("items", on=SubsetSpace)(_Members)
MATCHERS.register("items", on=NodeSetSpace)(_Members)
MATCHERS.register("items", on=MultilabelSpace)(_BelowTheRoot)
MATCHERS.register("items", on=SpansSpace)(_ScoredSpans)


@MATCHERS.register("items", on=SequenceSpace)
def _of_tags(space: SequenceSpace) -> Matcher | None:
    return _Spans(space) if space.output.scheme else None


@MATCHERS.register("items", on=Space)
def _none(space: Space) -> None:
    """Other outputs have no precision or recall."""


def matcher_of(space: Space) -> Matcher | None:
    return MATCHERS.find("items", type(space))(space)
