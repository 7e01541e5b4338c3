"""Deciding each part of a structure alone, with no regard for the others."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.base import BASELINES, SHORTCUTS, Baseline, reaches
from decispec.solver.head import Head
from decispec.solver.losses.parts import PositionMatrix, WrongLabels
from decispec.solver.outputs import Space
from decispec.solver.outputs.hierarchy.multilabel import MultilabelSpace
from decispec.solver.outputs.matching import MatchingSpace
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.solver.outputs.shortlist import ShortlistSpace
from decispec.solver.outputs.spans.cells import in_the_text
from decispec.solver.outputs.spans.space import SpansSpace
from decispec.solver.outputs.subset import SubsetSpace
from decispec.solver.outputs.tree import TreeSpace
from decispec.solver.scores.chain import Chain
from decispec.spec.losses import Hamming, ZeroOne
from decispec.spec.sections.deployed import Deployed, PlainRule, Threshold
from decispec.spec.supply import Supply


@BASELINES.register("componentwise", on=Space)
class EachSlotAlone(Baseline):
    """Each slot takes the option that would be cheapest if every part cost its merit negated."""

    decides_each_slot_alone = True

    def picks(self, merits: Floats) -> Ints:
        left_out = merits - 1 if self.head.has_probabilities else None
        return np.asarray(self.space.costs_of_parts(-merits, left_out).table.argmin(2), np.int32)


@BASELINES.register("componentwise", "argmax", on=TreeSpace)
class BestOptionOfEachSlot(EachSlotAlone):
    """The scores are laid out as the slots and their options."""

    def picks(self, merits: Floats) -> Ints:
        return np.asarray(merits.argmax(2), np.int32)

    @property
    def reads_only_order(self) -> bool:
        return True

    @property
    def is_optimal_where_feasible(self) -> bool:
        if self.spec.loss is None:
            return True
        return type(self.spec.loss) in (Hamming, ZeroOne) and not self.spec.scores.prior  # a subclass is another loss


@BASELINES.register("componentwise", "argmax", on=SequenceSpace)
class BestLabelAtEachPosition(BestOptionOfEachSlot):
    """Of a CRF it reads the emissions alone."""

    space: SequenceSpace

    @property
    def _are_positions_independent(self) -> bool:
        return self.spec.supply is not Supply.CHAIN or Chain.of(self.spec).favours_nothing

    @property
    def is_always_feasible(self) -> bool:
        return self.space.any_order and not self.space.limits

    @property
    def is_optimal_where_feasible(self) -> bool:
        return super().is_optimal_where_feasible and self._are_positions_independent

    def argmax_table(self) -> Floats | None:
        loss = self.head.loss
        return loss.table.numbers if isinstance(loss, PositionMatrix) and self._are_positions_independent else None


@BASELINES.register("componentwise", on=MatchingSpace)
class BestColumnOfEachRow(BestOptionOfEachSlot):
    """Each left item takes its best column, or none where that is allowed and looks better."""

    space: MatchingSpace

    def picks(self, merits: Floats) -> Ints:
        output = self.space.output
        if output.covers_rows:
            alone = -np.inf
        else:
            alone = self.threshold if self.head.has_probabilities else -2 * output.unmatched
        return super().picks(np.concatenate([merits, np.full((*merits.shape[:2], 1), alone)], 2))

    @property
    def is_always_feasible(self) -> bool:
        """A single left item has no other to clash with."""
        output = self.space.output
        return len(output.rows or ()) == 1 and not output.covers_columns and not self.space.limits

    @property
    def is_optimal_where_feasible(self) -> bool:
        output = self.space.output  # with a side covered, every matching leaves out as many items
        is_blind_to_a_cost = self.spec.loss is not None and output.unmatched != 0 and output.cover == "none"
        return super().is_optimal_where_feasible and not is_blind_to_a_cost


class OverThreshold(EachSlotAlone):
    """A part is taken if it reaches the threshold or, under utilities, if it is worth anything."""

    @property
    def threshold(self) -> float:
        return self.deployed.at if isinstance(self.deployed, Threshold) else 0.5

    def are_taken(self, merits: Floats) -> Mask:
        return reaches(merits, self.threshold, self.roundings) if self.head.has_probabilities else merits > 0


@BASELINES.register("componentwise", "threshold", on=SubsetSpace)
class EachLabelOverThreshold(OverThreshold):
    """The parts are the labels."""

    def picks(self, merits: Floats) -> Ints:
        return self.are_taken(merits).astype(np.int32)

    @property
    def reads_only_order(self) -> bool:
        return self.threshold == 0.5

    @property
    def is_always_feasible(self) -> bool:
        """Every set can come out, so only limits that no set breaks are safe."""
        ceilings = [each for limit in self.space.limits for each in limit.ceilings()]
        return all(sum(max(weight, 0) for weight in terms.values()) <= bound for terms, bound in ceilings)

    @property
    def is_optimal_where_feasible(self) -> bool:
        if self.spec.loss is None:
            return True
        are_independent = self.spec.supply is Supply.MARGINALS and not self.spec.scores.prior
        return type(self.spec.loss) is ZeroOne and are_independent and self.threshold == 0.5

    def costs_at_threshold(self) -> list[tuple[Fraction, Fraction]] | None:
        loss = self.head.loss
        if not isinstance(loss, WrongLabels):
            return None
        at, costs = Fraction(self.threshold), zip(loss.false_positive, loss.false_negative, strict=True)
        return [((1 - at) * Fraction(added), at * Fraction(missed)) for added, missed in costs]


@BASELINES.register("componentwise", "threshold", on=MultilabelSpace)
class EachNodeOverThreshold(EachLabelOverThreshold):
    """The root is always taken."""

    space: MultilabelSpace

    @property
    def is_always_feasible(self) -> bool:
        edges = self.space.edges
        return bool((edges.parents == edges.root).all()) and not self.space.limits


@BASELINES.register("threshold", on=ShortlistSpace)
class ListedOverThreshold(EachLabelOverThreshold):
    """A temperature moves a label's share of a distribution across any threshold."""

    @property
    def reads_only_order(self) -> bool:
        return False


@BASELINES.register("argmax", on=ShortlistSpace)
class LikeliestAlone(Baseline):
    """A list of one."""

    def picks(self, merits: Floats) -> Ints:
        return np.asarray(merits.argmax(1)[:, None] == np.arange(merits.shape[1]), np.int32)


@SHORTCUTS.register("usual", on=ShortlistSpace)
def _likeliest(head: Head) -> dict[str, Deployed]:
    return {"argmax": PlainRule(kind="argmax")}


@BASELINES.register("componentwise", "threshold", on=SpansSpace)
class EachSpanOverThreshold(OverThreshold):
    """Each start and end has one part, which is its best label."""

    def picks(self, merits: Floats) -> Ints:
        is_taken = self.are_taken(merits.max(3)) & in_the_text(*merits.shape[1:3])
        return np.where(is_taken, merits.argmax(3) + 1, 0).reshape(len(merits), -1).astype(np.int32)

    @property
    def is_optimal_where_feasible(self) -> bool:
        return self.spec.loss is None


@SHORTCUTS.register("usual", on=Space)
def _part_by_part(head: Head) -> dict[str, Deployed]:
    return {"part-by-part": PlainRule(kind="componentwise")}


@SHORTCUTS.register("usual", on=SubsetSpace)
@SHORTCUTS.register("usual", on=MultilabelSpace)
def _threshold(head: Head) -> dict[str, Deployed]:
    return {"threshold 0.5" if head.has_probabilities else "part-by-part": PlainRule(kind="componentwise")}
