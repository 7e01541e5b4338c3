"""What the scores mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, Tag

from decispec.spec.errors import Fault, listing
from decispec.spec.fields import (
    OR_FILE,
    ByName,
    Label,
    Many,
    Model,
    NonNegative,
    Number,
    PerLabel,
    Positive,
    Potential,
    Share,
    Vector,
    Version,
    either,
    to_number,
)
from decispec.spec.fitted_on import FittedOn
from decispec.spec.kinds import Kind, OneOf
from decispec.spec.outputs import Hierarchy, Output
from decispec.spec.outputs.node_graph import NodeGraph
from decispec.spec.references import Axis, Faults, grid, idle, one_each, unknown
from decispec.spec.supply import SCORE_KINDS, ScoreKind, ScoreName, Supply

DEFAULT_TOLERANCE = 0.01


def _rising(knots: Sequence[tuple[float, float]]) -> Sequence[tuple[float, float]]:
    if not knots or any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(knots)):
        raise ValueError("expected [score, probability] pairs with rising scores and no fall in probability")
    return knots


if TYPE_CHECKING:  # a list is taken, and held as a pair
    Knot: TypeAlias = Sequence[float]
else:
    Knot = tuple[Number, Share]
Knots = Annotated[Many[Knot], AfterValidator(_rising)]


class Calibration(Kind):
    """A fitted map from scores to probabilities."""

    fitted_on: FittedOn | None = None
    """A record of the rows that it was fitted on. No decision depends on it."""

    @property
    def keeps_order(self) -> bool:
        """Whether it leaves the order of any labels alone, and each part on its side of one half."""
        return False

    @property
    def is_monotone(self) -> bool:
        """Whether, of two labels, one's probability never falls as its score rises."""
        return False

    def faults(self, output: Output, columns: Sequence[str]) -> Faults:
        """Any of its settings may be given for each label."""
        for key, value in self:
            at = ("scores", "calibration", key)
            if not isinstance(value, Mapping):
                continue
            if output.traits.has_classes:
                yield from one_each(at, value, columns)
            else:
                yield Fault(at, f"a {output.form} takes one map for all", "give one")
        for key, shares in self.fitted_on or ():
            if isinstance(shares, Mapping) and set(shares) != set(output.labels):
                message = f"this calibration was fitted for other labels: {listing(list(shares))}"
                yield Fault(("scores", "calibration", "fitted_on", key), message, "fit it again, or remove `fitted_on`")
                return


class Temperature(Calibration):
    """Divides the logits, log-odds or margins by one number."""

    kind: Literal["temperature"] = "temperature"
    version: Version = 1
    temperature: Positive

    @property
    def keeps_order(self) -> bool:
        return True

    @property
    def is_monotone(self) -> bool:
        return True


class Bias(Calibration):
    """Divides the logits, log-odds or margins by one number, and adds an offset for each label."""

    kind: Literal["bias"] = "bias"
    version: Version = 1
    temperature: Positive
    offset: PerLabel[Number]

    @property
    def is_monotone(self) -> bool:
        return True

    def faults(self, output: Output, columns: Sequence[str]) -> Faults:
        yield from super().faults(output, columns)
        is_softmax = output.traits.supplies[0] is Supply.DISTRIBUTION
        is_one_column = output.traits.has_actions and len(columns) == 1
        if is_softmax and not is_one_column and not isinstance(self.offset, Mapping):
            hint = "give one for each label" if output.traits.has_classes else "use `temperature`"
            yield Fault(("scores", "calibration", "offset"), "one offset for all changes no distribution", hint)


class Platt(Calibration):
    """`sigmoid(slope * x + intercept)`, where x is a label's margin or log-odds."""

    kind: Literal["platt"] = "platt"
    version: Version = 1
    slope: PerLabel[Number]
    intercept: PerLabel[Number]

    @property
    def is_monotone(self) -> bool:
        slopes = list(self.slope.values()) if isinstance(self.slope, Mapping) else [self.slope]
        return min(slopes) >= 0


class Isotonic(Calibration):
    """A rising, piecewise linear map from a label's margin or log-odds to its probability."""

    kind: Literal["isotonic"] = "isotonic"
    version: Version = 1
    knots: Annotated[
        Annotated[Knots, Tag("<list>")] | Annotated[ByName[Knots], Tag("<mapping>")],
        either("a list of [score, probability] pairs, or one such list for each label"),
    ]

    @property
    def is_monotone(self) -> bool:
        return True


CALIBRATIONS = OneOf(Temperature, Bias, Platt, Isotonic)


class Prior(Model):
    """Class shares by label, to correct label shift."""

    trained: ByName[Positive]
    deployed: ByName[NonNegative]

    def faults(self, output: Output) -> Faults:
        if not output.traits.has_classes:
            yield idle(("scores", "prior"), f"needs classes, and a {output.form} has none")
            return
        is_each_alone = output.traits.supplies[0] is Supply.MARGINALS
        for key, shares in (("trained", self.trained), ("deployed", self.deployed)):
            at = ("scores", "prior", key)
            yield from one_each(at, shares, output.labels)
            if is_each_alone and not all(0 < share < 1 for share in shares.values()):
                yield Fault(at, "a label's share of the rows lies strictly between 0 and 1", "give shares")
            elif not any(shares.values()):
                yield Fault(at, "every share is 0", "give the share, or the count, of each label")


class Scores(Model):
    """What the model's scores mean. The declaration chooses the transform; the data never does."""

    kind: ScoreName
    positive: Label | None = None
    """The label that the one column of a two-label choice scores."""
    over: Literal["nodes"] | None = None
    """A hierarchy's scores have a column for each node, and not for each leaf."""
    assume: Literal["independent"] | None = None
    """The parts of the output are independent, given the input."""
    tolerance: Annotated[float, Field(ge=0, lt=1), BeforeValidator(to_number)] = DEFAULT_TOLERANCE
    """How far a row's sum may be from 1, and a probability above it. Rows within it are renormalised."""
    prior: Prior | None = None
    calibration: Annotated[Calibration, CALIBRATIONS, OR_FILE] | None = None
    """A fitted map to probabilities, applied before the prior."""
    transitions: Annotated[Vector[Vector[Potential]], OR_FILE] | None = None
    """A CRF's transition potentials: the row is the label before, the column the label after."""
    start: Vector[Potential] | None = None
    end: Vector[Potential] | None = None

    @property
    def declared(self) -> ScoreKind:
        return SCORE_KINDS[self.kind]

    def without_record(self) -> Scores:
        """All that decisions depend on: the calibration has no `fitted_on`."""
        if self.calibration is None:
            return self
        return self.model_copy(update={"calibration": self.calibration.model_copy(update={"fitted_on": None})})

    def supply(self, output: Output) -> Supply:
        """What the scores tell once they are calibrated, and one column is made two."""
        declared = self.declared.supply
        if declared is Supply.ORDER and self.calibration:
            return output.traits.supplies[0]
        if declared is Supply.MARGINALS and self.positive is not None:
            return Supply.DISTRIBUTION
        return declared

    def columns(self, output: Output) -> Sequence[str]:
        if self.positive is not None:
            return (self.positive,)
        return output.names if self.over else output.scored(are_values=self.declared.supply is Supply.VALUES)

    def classes(self, output: Output) -> Sequence[str]:
        """What a calibration has a probability for. Distributions under each parent give those of the leaves."""
        return output.labels if self.over and output.traits.has_one_true_label else self.columns(output)

    def unread(self, output: Output) -> Sequence[str]:
        """The columns that may hold anything, or be left out."""
        return (output.names[output.graph.root],) if self.over and isinstance(output, Hierarchy) else ()

    def applied_to(self, output: Output) -> Output:
        """The output as these scores have it: under a sigmoid on each node, several leaves may be true."""
        if not isinstance(output, Hierarchy):
            return output
        is_multilabel = bool(self.over) and self.declared.supply is Supply.MARGINALS and output.predict == "node_set"
        if is_multilabel == isinstance(output, NodeGraph):
            return output
        return (NodeGraph if is_multilabel else Hierarchy).model_construct(output.model_fields_set, **dict(output))

    def faults(self, output: Output) -> Faults:
        yield from self._positive_faults(output)
        yield from self._chain_faults(output)
        yield from self._node_faults(output)
        if self.assume and self.declared.supply.is_joint:
            yield idle(("scores", "assume"), f"contradicts {self.kind}, which give the joint distribution")
        if self.tolerance != DEFAULT_TOLERANCE and not self.declared.sums_to_one:
            yield idle(("scores", "tolerance"), f"is for rows that sum to 1, and {self.kind} need not")
        for key, correction in (("prior", self.prior), ("calibration", self.calibration)):
            if correction and not self.declared.supply.can_be_calibrated:
                yield idle(("scores", key), f"cannot be applied to {self.kind}")
        if self.prior:
            yield from self.prior.faults(output)
        if self.calibration:
            yield from self.calibration.faults(output, self.classes(output))

    def _positive_faults(self, output: Output) -> Faults:
        if self.positive is None:
            return
        at = ("scores", "positive")
        yield from unknown(at, self.positive, output.labels)
        if not output.traits.has_actions or len(output.labels) != 2:
            yield idle(at, "is for a choice between two labels")
        elif not self.declared.fits_one_column:
            hint = "declare it as probabilities, log_odds (a single logit) or margins"
            yield Fault(at, f"one column cannot hold {self.kind}", hint)

    def _node_faults(self, output: Output) -> Faults:
        if not self.over:
            return
        at, supply = ("scores", "over"), self.declared.supply
        if not isinstance(output, Hierarchy):
            yield idle(at, "is for hierarchies")
        elif supply is Supply.VALUES:
            yield idle(at, f"is not for {self.kind}, which have a column for whatever can be decided")
        elif supply not in (Supply.DISTRIBUTION, Supply.MARGINALS):
            hint = "declare `logits` if one child of a node is true, or `log_odds` if several can be; then calibrate"
            yield Fault(at, f"{self.kind} do not say how the nodes of a hierarchy go together", hint)
        elif supply is Supply.MARGINALS and output.predict != "node_set":
            message = f"under {self.kind} on nodes several leaves may be true, so one {output.predict} is no answer"
            yield Fault(("output", "predict"), message, "write `predict: node_set`")

    def _chain_faults(self, output: Output) -> Faults:
        if self.declared.supply is not Supply.CHAIN:
            for key in ("transitions", "start", "end"):
                if getattr(self, key) is not None:
                    yield idle(("scores", key), "belongs to potentials")
        elif self.transitions is None:
            yield Fault(("scores",), "potentials need `transitions`", "add the CRF's table; row = from, column = to")
        elif Supply.CHAIN in output.traits.supplies:
            labels = Axis(output.labels, "label")
            yield from grid(("scores", "transitions"), self.transitions, labels, labels)
            yield from one_each(("scores", "start"), self.start, output.labels)
            yield from one_each(("scores", "end"), self.end, output.labels)
