"""`guarantee`: rates that must hold on new rows, however miscalibrated the scores are."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from decispec.spec.constraints import exact
from decispec.spec.errors import Fault, KeyPath, listing
from decispec.spec.fields import Label, Many, Model, SomeMentions, to_number
from decispec.spec.outputs import Output
from decispec.spec.references import Faults, idle, repeats, unknown

MOST_RATES = 20
Inside = Annotated[float, Field(gt=0, lt=1), BeforeValidator(to_number)]  # no sample can certify 0 or 1


class Selection(Model):
    """The rows with one of these actions and one of these true labels. A key that is left out picks all."""

    action: SomeMentions | None = None
    label: SomeMentions | None = None

    def faults(self, at: KeyPath, output: Output) -> Faults:
        for key, names, known in (("action", self.action, output.decidable), ("label", self.label, output.labels)):
            for i, name in enumerate(names or ()):
                yield from unknown((*at, key, i), name, known, key)

    @property
    def text(self) -> str:
        """To follow "rows"."""
        keys = (("get", self.action), ("are", self.label))
        said = [f"{verb} {' or '.join(map(repr, names))}" for verb, names in keys if names]
        return f"that {' and '.join(said)}" if said else "at all"


def _word_or_rows(value: object) -> str:
    return "<scalar>" if isinstance(value, str) else "<mapping>"


def _word_or_number(value: object) -> str:
    return "<scalar>" if value == "average" else "<number>"


class Rate(Model):
    """The share `of` some rows `among` others, with a `min` or a `max`."""

    name: Label | None = None
    of: Annotated[
        Annotated[Literal["wrong", "covered"], Tag("<scalar>")] | Annotated[Selection, Tag("<mapping>")],
        Discriminator(_word_or_rows),
    ]
    among: Selection = Selection()
    min: Inside | None = None
    max: Inside | None = None

    @property
    def kind(self) -> str:
        return self.of if isinstance(self.of, str) else "rows"

    def title(self, index: int) -> str:
        """What messages call it."""
        return self.name or f"rates[{index}]"

    @property
    def allowance(self) -> Fraction:
        """The greatest share of its rows that may count against it."""
        return exact(self.max or 0) if self.min is None else 1 - exact(self.min)

    @property
    def limit(self) -> str:
        return f"at most {self.max:.12g}" if self.min is None else f"at least {self.min:.12g}"

    @property
    def text(self) -> str:
        rows = "all rows" if self.among == Selection() else f"the rows {self.among.text}"
        if isinstance(self.of, Selection):
            return f"among {rows}, the share {self.of.text}"
        what = "that get a wrong label" if self.of == "wrong" else "of the truth that the decision holds"
        return f"among {rows}, the share {what}"

    def faults(self, at: KeyPath, output: Output) -> Faults:
        if self.kind not in output.rate_kinds:
            what = "`{action, label}`" if self.kind == "rows" else f"`{self.kind}`"
            yield Fault((*at, "of"), f"a rate of {what} is not defined on this {output.noun}", _WHERE[self.kind])
            return
        if (self.min is None) == (self.max is None):
            yield Fault(at, "a rate has either a `min` or a `max`", "for both, write two rates")
        yield from self.among.faults((*at, "among"), output)
        if isinstance(self.of, Selection):
            yield from self.of.faults((*at, "of"), output)
            if not (self.of.action or (self.among.action and self.of.label)):
                yield Fault((*at, "of"), "no decision can change this rate", "name an `action` under `of` or `among`")
        elif self.of == "wrong" and not set(output.decidable) & set(output.labels):
            message = f"no action is a label, so none can be the wrong one: the actions are {listing(output.decidable)}"
            yield Fault((*at, "of"), message, "pick the rows with `{action, label}`")
        elif self.of == "covered":
            yield from self._coverage_faults(at, output)

    def _coverage_faults(self, at: KeyPath, output: Output) -> Faults:
        if self.max is not None:
            yield Fault((*at, "max"), "`covered` takes a `min`", "limit the size with `constraints`, or raise its cost")
        if self.among.action:
            yield idle((*at, "among", "action"), "is for choices")
        if self.among.label and not output.traits.has_one_true_label:
            yield idle((*at, "among", "label"), "needs rows with one true label")


_WHERE = {
    "rows": "it is for a choice; other outputs take `covered`",
    "wrong": "it is for a choice; other outputs take `covered`",
    "covered": "it is for a shortlist, a node, a subset, and a sequence with a `scheme` and the tag O",
}


class Guarantee(Model):
    """With probability `confidence` over the rows that `decispec fit` is given, all the rates hold at once."""

    confidence: Annotated[
        Annotated[Literal["average"], Tag("<scalar>")] | Annotated[Inside, Tag("<number>")],
        Discriminator(_word_or_number),
    ]
    """Or `average`: the one rate holds on average over fits, as for a conformal set."""
    rates: Annotated[Many[Rate], Field(min_length=1, max_length=MOST_RATES)]

    @property
    def titles(self) -> list[str]:
        return [rate.title(i) for i, rate in enumerate(self.rates)]

    def promises(self) -> Iterator[str]:
        """In plain words."""
        how = "on average over fits" if self.confidence == "average" else f"with confidence {self.confidence:.12g}"
        together = ", together with the other rates" if len(self.rates) > 1 else ""
        for title, rate in zip(self.titles, self.rates, strict=True):
            yield f"Promised {how}{together} ({title}): {rate.text} is {rate.limit}, calibrated or not."

    def faults(self, output: Output, has_batch: bool) -> Faults:
        yield from repeats(("guarantee", "rates"), self.titles)
        for i, rate in enumerate(self.rates):
            yield from rate.faults(("guarantee", "rates", i), output)
        if self.confidence == "average" and (len(self.rates) > 1 or self.rates[0].among.action or has_batch):
            message = "`average` is for one rate whose `among` names no action, with no batch limits"
            yield Fault(("guarantee", "confidence"), message, "give a number, such as 0.95")
