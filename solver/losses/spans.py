"""Wrong and missed spans: those that tags stand for, and those of a span scorer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decispec.solver.answer import Answer, SpanAnswer
from decispec.solver.arrays import Floats, Ints
from decispec.solver.losses.base import LOSSES, ExpectedLoss
from decispec.solver.objectives import BySpan, Costs, Objective
from decispec.solver.outputs import Space
from decispec.solver.outputs.sequence.space import SequenceSpace
from decispec.solver.outputs.spans.space import SpansSpace
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief, Marginals
from decispec.solver.tag_spans import SpanChances
from decispec.spec.fields import for_each
from decispec.spec.losses import Hamming, SpanErrors


class TwoCosts(ExpectedLoss):
    """Each type of span has a cost when it is wrong, and one when it is missed."""

    declared: Hamming | SpanErrors

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        types = space.span_types or ()
        self.wrong: Floats = np.array(for_each(self.declared.false_positive, types), float)
        self.missed: Floats = np.array(for_each(self.declared.false_negative, types), float)
        self.typical_error = float(np.maximum(self.wrong, self.missed).max(initial=0))


@LOSSES.register("spans", on=SequenceSpace)
class WrongEntities(TwoCosts):
    """Under the model's distribution, given that the tags obey the scheme."""

    space: SequenceSpace

    @property
    def method(self) -> str:
        return "forward-backward and a Viterbi over spans"

    def objective(self, belief: Belief, inputs: Inputs) -> BySpan:
        return BySpan(self.space.span_chances(belief), self.wrong, self.missed)

    def objective_given(self, happened: Floats, truth: Ints, inputs: Inputs) -> BySpan:
        """True tags may break the scheme, and have their spans all the same."""
        return BySpan(SpanChances.certain(happened.argmax(2), self.space.roles), self.wrong, self.missed)

    def detailed(self, answer: Answer, objective: Objective) -> SpanAnswer:
        assert isinstance(objective, BySpan)
        found, chances = self.space.spans_in(answer.picks, objective.shape), np.zeros(answer.picks.shape)
        chances[found.rows, found.starts] = objective.chances.of(found)
        return SpanAnswer(**vars(answer), chances=chances)

    def stakes(self, inputs: Inputs) -> Floats:
        by_type = np.append(np.maximum(self.wrong, self.missed), self.wrong.max(initial=0))  # the last is for O
        return np.asarray(by_type[self.space.roles.types])


@LOSSES.register("hamming", on=SpansSpace)
class WrongSpans(TwoCosts):
    """Each start, end and label is true or not."""

    space: SpansSpace

    def objective(self, belief: Belief, inputs: Inputs) -> Costs:
        true, false = belief.chances()
        return self.space.costs_of_parts(taken=false * self.wrong, left_out=true * self.missed)

    def objective_given(self, happened: Floats, truth: Ints, inputs: Inputs) -> Costs:
        """A true span that no decision can hold is always missed."""
        costs = self.objective(Marginals(happened), inputs)
        beyond = self.space.true_beyond(truth) * self.missed
        return replace(costs, offset=costs.offset + beyond.sum(1))

    def stakes(self, inputs: Inputs) -> Floats:
        return np.maximum(self.wrong, self.missed)
