"""A guarantee's rates: what decisions count for each, and what a belief expects them to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.objectives import binary
from decispec.solver.outputs import Space
from decispec.solver.outputs.choice import ChoiceSpace
from decispec.solver.outputs.hierarchy.spaces import NodeSpace
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.solver.outputs.shortlist import ShortlistSpace
from decispec.solver.outputs.subset import LabelSetSpace, SubsetSpace
from decispec.solver.scores.belief import Belief
from decispec.spec.kinds import Registry
from decispec.spec.losses import Hamming
from decispec.spec.sections.guarantee import Rate, Selection

_MOST_KERNEL_CELLS = 1024  # beyond these, a matrix product is faster


class Counted(NamedTuple):
    """For each row: its share `of` the rate, which is 0 unless it is `among` the rate's rows."""

    of: Floats
    among: Mask


def _marks(chosen: Sequence[str] | None, names: Sequence[str]) -> Mask:
    return np.ones(len(names), bool) if chosen is None else np.isin(names, chosen)


def _expected_cells(belief: Belief, cells: Floats) -> Floats:
    """(rows, actions). The kernel's last digits do not depend on a row's place among the others."""
    from decispec.solver.kernels.cells import products  # numba is slow to load

    if cells.size > _MOST_KERNEL_CELLS:
        return np.asarray(belief.probabilities() @ cells.T)
    return products(cells, np.ascontiguousarray(belief.probabilities().T)).T


class Gauge(ABC):
    """One rate on one class of space. `picks` is (rows, slots), with -1 in a row that has no decision."""

    is_whole = True  # whether each row's share is 0 or 1

    def __init__(self, space: Space, rate: Rate) -> None:
        self.space, self.rate = space, rate
        self.labels = _marks(rate.among.label, space.output.labels)

    @abstractmethod
    def count(self, picks: Ints, truth: Ints) -> Counted: ...

    def against(self, picks: Ints, truth: Ints) -> Floats:
        """(2, rows): how much each row counts against the rate, and whether it is among its rows."""
        of, among = self.count(picks, truth)
        return np.array([of if self.rate.min is None else among - of, among], float)

    def total(self, picks: Ints, truth: Ints) -> Floats:
        """(2,): the sum of `against` over the rows."""
        return np.asarray(self.against(picks, truth).sum(1))

    def may_count(self, truth: Ints) -> Mask:
        """The rows that some decision puts among the rate's."""
        return np.ones(len(truth), bool) if self.labels.all() else self.labels.take(truth[:, 0])

    @abstractmethod
    def expected_against(self, belief: Belief) -> Floats:
        """(rows, slots, options): what a price is on."""

    def expected_among(self, belief: Belief) -> Floats | None:
        """Likewise what a rebate is on. None where no decision changes it."""
        return None

    def charges(self, belief: Belief, price: float, rebate: float) -> Floats:
        """(rows, slots, options): what is added to the expected loss."""
        return price * self.expected_against(belief)

    @property
    def is_nested(self) -> bool:
        """Whether it is sure that under a higher price no row's decision counts more against the rate."""
        return False


GAUGES: Registry[type[Gauge]] = Registry("rate")


def gauges_of(space: Space) -> list[Gauge]:
    rates = space.spec.guarantee.rates if space.spec.guarantee else ()
    return [GAUGES.find(rate.kind, type(space))(space, rate) for rate in rates]


@GAUGES.register("rows", "wrong", on=ChoiceSpace)
class CellGauge(Gauge):
    """Whether a row counts is a cell of a table, (actions + 1, labels), whose last row is for no action."""

    def _picked(self, selection: Selection) -> Mask:
        spec = self.space.spec
        actions = np.append(_marks(selection.action, spec.actions), selection.action is None)
        return np.outer(actions, _marks(selection.label, spec.output.labels))

    @cached_property
    def _among(self) -> Mask:
        return self._picked(self.rate.among)

    @cached_property
    def _of(self) -> Mask:
        if isinstance(self.rate.of, Selection):
            return self._picked(self.rate.of) & self._among
        actions, labels = np.array(self.space.spec.actions), np.array(self.space.output.labels)
        is_wrong = np.isin(actions, labels)[:, None] & (actions[:, None] != labels)
        return np.asarray(np.vstack([is_wrong, np.zeros(len(labels), bool)]) & self._among)

    def count(self, picks: Ints, truth: Ints) -> Counted:
        cells = picks[:, 0], truth[:, 0]
        return Counted(self._of[cells].astype(float), self._among[cells])

    @cached_property
    def _counts(self) -> Mask:
        """(2, actions + 1, labels): whether a row in each cell counts against the rate, and among its rows."""
        return np.array([self._of if self.rate.min is None else self._among & ~self._of, self._among])

    def against(self, picks: Ints, truth: Ints) -> Floats:
        cells = picks[:, 0].astype(np.int64) * self._among.shape[1] + truth[:, 0]  # -1 counts back to the last row
        return np.asarray(self._counts.reshape(2, -1).take(cells, 1), float)

    def total(self, picks: Ints, truth: Ints) -> Floats:
        from decispec.solver.kernels.cells import count_marked  # numba is slow to load

        return np.array(count_marked(self._counts, *(np.ravel(each) for each in (picks, truth))), float)

    def cells(self, price: float, rebate: float) -> Floats:
        """(actions, labels): what is added to the costs."""
        against, among = self._counts[:, :-1]
        return np.asarray(price * against - (rebate if self.rate.among.action else 0.0) * among)

    def expected_against(self, belief: Belief) -> Floats:
        return _expected_cells(belief, self.cells(1.0, 0.0))[:, None]

    def expected_among(self, belief: Belief) -> Floats | None:
        if not self.rate.among.action:
            return None
        return _expected_cells(belief, self._among[:-1].astype(float))[:, None]

    def charges(self, belief: Belief, price: float, rebate: float) -> Floats:
        return _expected_cells(belief, self.cells(price, rebate))[:, None]


@GAUGES.register("covered", on=NodeSpace)
class HeldLeaf(Gauge):
    """A node holds the leaves under it."""

    space: NodeSpace

    def count(self, picks: Ints, truth: Ints) -> Counted:
        among, holds = self.may_count(truth), self.space.nodes.are_above(picks[:, 0], truth[:, 0])
        return Counted((among & holds & (picks[:, 0] >= 0)).astype(float), among)

    def expected_against(self, belief: Belief) -> Floats:
        return self.space.nodes.masses_outside(belief.probabilities() * self.labels)[:, None]


class HeldInSet(Gauge):
    """A label that is left out pays for the chance that it is true."""

    space: LabelSetSpace

    def expected_against(self, belief: Belief) -> Floats:
        chances = belief.probabilities() * self.labels
        return binary(chances, np.zeros(chances.shape))

    @property
    def is_nested(self) -> bool:
        """With no limits each label is decided alone. Under a size limit, equal costs rank them alike at any price."""
        loss = self.space.spec.loss
        if type(loss) is not Hamming or self.space.beyond_size:
            return False
        are_equal = isinstance(loss.false_positive, float) and isinstance(loss.false_negative, float)
        return not self.space.limits or (are_equal and bool(self.labels.all()))


@GAUGES.register("covered", on=ShortlistSpace)
class HeldLabel(HeldInSet):
    """The true label is on the list or not."""

    def count(self, picks: Ints, truth: Ints) -> Counted:
        among = self.may_count(truth)
        return Counted((among & (np.take_along_axis(picks, truth, 1)[:, 0] == 1)).astype(float), among)


def _share_held(is_held: Mask, is_true: Mask) -> Counted:
    sizes = is_true.sum(1)
    return Counted((is_held & is_true).sum(1) / np.maximum(sizes, 1), sizes > 0)


@GAUGES.register("covered", on=SubsetSpace)
class HeldLabels(HeldInSet):
    """The share of a row's true labels that are in its set."""

    is_whole = False

    def count(self, picks: Ints, truth: Ints) -> Counted:
        return _share_held(picks == 1, truth == 1)

    def may_count(self, truth: Ints) -> Mask:
        return np.asarray(truth.any(1))


@GAUGES.register("covered", on=SequenceSpace)
class HeldPositions(Gauge):
    """The share of the positions in a row's true entities that are not left as O."""

    is_whole = False

    @cached_property
    def _outside(self) -> int:
        return self.space.index["O"]

    def count(self, picks: Ints, truth: Ints) -> Counted:
        return _share_held((picks != self._outside) & (picks >= 0), truth != self._outside)

    def may_count(self, truth: Ints) -> Mask:
        return np.asarray((truth != self._outside).any(1))

    def expected_against(self, belief: Belief) -> Floats:
        probabilities = belief.probabilities()
        table = np.zeros(probabilities.shape)
        table[..., self._outside] = np.delete(probabilities, self._outside, -1).sum(-1)  # 1 - P(O) would round to 0
        return table
