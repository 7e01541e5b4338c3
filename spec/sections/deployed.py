"""`deployed`: the rule in production."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from decispec.spec.errors import Fault, listing
from decispec.spec.fields import ByName, Label, Many, Model, NonNegative, Number, Share
from decispec.spec.kinds import Kind, OneOf
from decispec.spec.outputs import Output
from decispec.spec.references import Faults, idle, one_each, unknown
from decispec.spec.scores import Scores
from decispec.spec.supply import Supply


class Deployed(Kind):
    """A kind of deployed rule."""

    actions: ByName[Label] = Field(default_factory=dict)
    """The action for each label, where their names differ."""
    max_regret: NonNegative = 0.0
    """The excess expected loss that is tolerated."""
    reads: Literal["raw", "calibrated"] = "calibrated"
    """Whether the rule sees the scores before or after their calibration."""

    @property
    def needs_probabilities(self) -> bool:
        """Most rules read probabilities, which an order or a utility does not give."""
        return True

    @property
    def columns(self) -> Sequence[str]:
        """Those of the table that it is read from, if it does not follow from the scores."""
        return ()

    @property
    def follows_edges(self) -> bool:
        """Whether its ties go to the child whose edge is written first."""
        return False

    def faults(self, output: Output, scores: Scores) -> Faults:
        traits, at = output.traits, ("deployed", "kind")
        if self.kind not in traits.deployable:
            yield Fault(
                at, f"`{self.kind}` does not decide a {output.form_name}", f"use one of {listing(traits.deployable)}"
            )
            return
        if not traits.has_actions:
            yield from (idle(("deployed", key), "is for choices") for key in self._keys_for_choices())
        if self.reads == "raw" and scores.declared.supply is Supply.ORDER:
            yield from self._raw_order_faults(output, scores)
        if scores.declared.supply is Supply.VALUES:
            if self.needs_probabilities:
                yield Fault(at, f"`{self.kind}` needs probabilities", "use argmax or componentwise")
        elif traits.has_actions:
            yield from self._choice_faults(output, scores)

    def _raw_order_faults(self, output: Output, scores: Scores) -> Faults:
        """An order tells which label of several is likeliest, but not whether a part is likelier than not."""
        if self.needs_probabilities or output.traits.supplies[0] is not Supply.DISTRIBUTION:
            yield Fault(
                ("deployed", "reads"),
                f"`{self.kind}` reads probabilities, and raw {scores.kind} give none",
                "state the rule on the calibrated probabilities, with `reads: calibrated`",
            )

    def _keys_for_choices(self) -> list[str]:
        """The keys that were given, among those that only a choice acts on."""
        return ["actions"] if self.actions else []

    def _choice_faults(self, output: Output, scores: Scores) -> Faults:
        labels, actions = dict.fromkeys(output.labels), dict.fromkeys(output.decidable)
        for label, action in self.actions.items():
            yield from unknown(("deployed", "actions", label), label, labels)
            yield from unknown(("deployed", "actions", label), action, actions, "action")
        if unmapped := [label for label in labels if label not in self.actions and label not in actions]:
            yield Fault(
                ("deployed",),
                f"the rule picks a label, and no action is named {listing(unmapped)}",
                f"map each label to its action, as in `actions: {{{unmapped[0]}: {output.decidable[0]}}}`",
            )


class PlainRule(Deployed):
    """A rule with no settings."""

    kind: Literal["argmax", "componentwise", "top_down", "plurality", "hie", "crm"]

    @property
    def needs_probabilities(self) -> bool:
        return self.kind not in ("argmax", "componentwise")

    @property
    def follows_edges(self) -> bool:
        return self.kind == "top_down"


class Threshold(Deployed):
    """Picks a label, or the most informative node, whose probability is at least `at`."""

    kind: Literal["threshold"] = "threshold"
    at: Share
    label: Label | None = None

    def _keys_for_choices(self) -> list[str]:
        return super()._keys_for_choices() + (["label"] if self.label else [])

    def _choice_faults(self, output: Output, scores: Scores) -> Faults:
        yield from super()._choice_faults(output, scores)
        if self.label is not None:
            yield from unknown(("deployed", "label"), self.label, output.labels)
        elif scores.positive is None:
            yield Fault(("deployed",), "which label does the threshold pick?", f"add `label: {output.labels[-1]}`")


class Band(Model):
    """From the band before it, up to and not including `below`."""

    below: Share | None = None
    """The last band has none."""
    action: Label


class Bands(Deployed):
    """Cut-offs on one label's probability, with an action between each two."""

    kind: Literal["bands"] = "bands"
    bands: Annotated[Many[Band], Field(min_length=1)]
    label: Label | None = None
    """The default is `scores.positive`."""

    @property
    def cutoffs(self) -> list[float]:
        return [band.below for band in self.bands if band.below is not None]

    def _choice_faults(self, output: Output, scores: Scores) -> Faults:
        if self.actions:
            yield idle(("deployed", "actions"), "has no use, since each band names its action")
        if self.label is not None:
            yield from unknown(("deployed", "label"), self.label, output.labels)
        elif scores.positive is None:
            yield Fault(("deployed",), "whose probability do the bands cut?", f"add `label: {output.labels[-1]}`")
        start = 0.0
        for i, band in enumerate(self.bands):
            at, is_last = ("deployed", "bands", i), i == len(self.bands) - 1
            yield from unknown((*at, "action"), band.action, output.decidable, "action")
            if band.below is None:
                if not is_last:
                    yield Fault(at, "only the last band has no end", "add `below`, or move this band to the end")
                continue
            if is_last:
                yield Fault((*at, "below"), f"no action is given from {band.below:g} on", "add a band with no `below`")
            elif band.below <= start:
                yield Fault((*at, "below"), f"this band is empty: it starts at {start:g}", "let the cut-offs rise")
            start = band.below


class Logged(Deployed):
    """What production really did, for any output. Only `evaluate` uses it."""

    kind: Literal["logged"] = "logged"
    column: Label

    @property
    def needs_probabilities(self) -> bool:
        return False

    @property
    def columns(self) -> Sequence[str]:
        return (self.column,)

    def faults(self, output: Output, scores: Scores) -> Faults:
        for key, is_given in (("max_regret", self.max_regret > 0), ("reads", self.reads == "raw")):
            if is_given:
                yield idle(("deployed", key), "is for a rule that reads the scores")
        if self.actions and not output.traits.has_actions:
            yield idle(("deployed", "actions"), "is for choices")
            return
        for value, action in self.actions.items():
            yield from unknown(("deployed", "actions", value), action, output.decidable, "action")


class NearestCode(Deployed):
    """Picks the label whose code is nearest to the mean code."""

    kind: Literal["nearest_code"] = "nearest_code"
    codes: ByName[Number]

    def _choice_faults(self, output: Output, scores: Scores) -> Faults:
        yield from super()._choice_faults(output, scores)
        yield from one_each(("deployed", "codes"), self.codes, output.labels)


class ExpectedInformation(Deployed):
    """Picks the node that maximises probability times (information + lambda)."""

    kind: Literal["expected_information"] = "expected_information"
    lambda_: Annotated[NonNegative, Field(alias="lambda")] = 0.0


class InformationThreshold(Deployed):
    """Picks the likeliest node whose information is at least `at`."""

    kind: Literal["information_threshold"] = "information_threshold"
    at: NonNegative


DEPLOYED = OneOf(PlainRule, Threshold, Bands, Logged, NearestCode, ExpectedInformation, InformationThreshold)
