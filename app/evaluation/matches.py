"""What precision and recall count in each kind of output: labels, nodes, or spans."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.arrays import Ints
from decispec.solver.outputs import Space
from decispec.solver.outputs.hierarchy.spaces import NodeSetSpace
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.solver.outputs.subset import SubsetSpace
from decispec.spec.kinds import Registry
from decispec.spec.outputs.schemes import spans, split_tag


class Items(NamedTuple):
    """Those in some rows' outputs. Two are the same item if their keys are."""

    rows: Ints
    types: Ints
    keys: Ints


class Matcher(ABC):
    """Finds the items of decisions and of truths, both (rows, slots)."""

    types: Sequence[str]

    @abstractmethod
    def decided(self, picks: Ints) -> Items: ...

    def true(self, truth: Ints) -> Items:
        return self.decided(truth)


class _Members(Matcher):
    def __init__(self, space: Space) -> None:
        self.types, self._space = space.spec.countable, space

    def decided(self, picks: Ints) -> Items:
        rows, members = np.nonzero(picks)
        return Items(rows, members, rows * len(self.types) + members)

    def true(self, truth: Ints) -> Items:
        return self.decided(self._space.right_picks(truth))


class _Spans(Matcher):
    """As `spans` reads them, which is as seqeval and the CoNLL script do: a stray `I-X` opens a span."""

    def __init__(self, tags: Sequence[str]) -> None:
        kinds = [split_tag(tag)[1] or "_" for tag in tags]
        self.types = list(dict.fromkeys(kind for kind, tag in zip(kinds, tags, strict=True) if tag != "O"))
        self._type = np.array([-1 if tag == "O" else self.types.index(kinds[i]) for i, tag in enumerate(tags)])
        self._continues = np.array([[[s[1:] for s in spans([a, b])] == [(0, 2)] for b in tags] for a in tags])

    def decided(self, picks: Ints) -> Items:
        is_inside, length = self._type[picks] >= 0, picks.shape[1]
        is_joined = np.pad(self._continues[picks[:, :-1], picks[:, 1:]], ((0, 0), (1, 1)))
        rows, starts = np.nonzero(is_inside & ~is_joined[:, :-1])
        _, ends = np.nonzero(is_inside & ~is_joined[:, 1:])
        types = self._type[picks[rows, starts]]
        return Items(rows, types, ((rows * length + starts) * length + ends) * len(self.types) + types)


MATCHERS: Registry[Callable[[Any], Matcher | None]] = Registry("way to count matches")
MATCHERS.register("items", on=SubsetSpace)(_Members)
MATCHERS.register("items", on=NodeSetSpace)(_Members)


@MATCHERS.register("items", on=SequenceSpace)
def _of_tags(space: SequenceSpace) -> Matcher | None:
    return _Spans(space.output.labels) if space.output.scheme else None


@MATCHERS.register("items", on=Space)
def _none(space: Space) -> None:
    """Other outputs have no precision or recall."""


def matcher_of(space: Space) -> Matcher | None:
    return MATCHERS.find("items", type(space))(space)
