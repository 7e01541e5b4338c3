"""A label for each position."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise
from typing import ClassVar, Literal

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.errors import Fault
from decispec.spec.fields import Labels, Many
from decispec.spec.outputs.base import Output, Traits
from decispec.spec.outputs.schemes import PREFIXES, Scheme, fitting_schemes, is_tag, may_follow
from decispec.spec.references import Faults
from decispec.spec.supply import Supply


class Sequence(Output):
    """A label for each position."""

    kind: Literal["sequence"] = "sequence"
    labels: Labels
    scheme: Scheme | None = None
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.DISTRIBUTION, Supply.CHAIN),
        losses=("zero_one", "matrix", "hamming", "spans"),
        deployable=("componentwise", "argmax"),
        has_classes=True,
        is_ordered=True,
        has_lengths=True,
        token_keys=("mask", "word_ids", "offsets", "ignore_index"),
    )

    @property
    def rate_kinds(self) -> Many[str]:
        return ("covered",) if self.scheme and "O" in self.labels else ()

    @property
    def setting(self) -> str:
        return f"the scheme {self.scheme}" if self.scheme else ""

    def malformations(self, decision: Many[str], width: int) -> list[str]:
        steps = pairwise(["O", *decision, "O"])
        if self.scheme and not all(may_follow(self.scheme, *step) for step in steps):
            return [f"scheme: {self.scheme}"]
        return []

    def occurrences(self, decision: Many[str]) -> Occurrences:
        return Occurrences(self.labels, decision)

    def parts(self, decision: Many[str]) -> set[Hashable]:
        return set(enumerate(decision))

    def distance(self, decision: Many[str], truth: Many[str], width: int) -> float:
        return sum(ours != true for ours, true in zip(decision, truth, strict=True))

    def faults(self) -> Faults:
        yield from super().faults()
        if self.scheme is None:
            return
        tags = ", ".join(f"{prefix}-X" for prefix in PREFIXES[self.scheme])
        for i, label in enumerate(self.labels):
            if not is_tag(self.scheme, label):
                yield Fault(
                    ("output", "labels", i),
                    f"{label!r} is not a tag of the scheme {self.scheme}",
                    f"its tags are O, {tags}; rename the label or change the scheme",
                )

    def loss_faults(self, loss: str) -> Faults:
        if loss == "spans" and self.scheme is None:
            fitting = fitting_schemes(self.labels)
            hint = f"add `scheme: {fitting[0]}` under `output`" if fitting else "use `hamming`, or tags such as B-X"
            yield Fault(
                ("loss", "kind"), "the spans loss counts entities, and only a `scheme` tells them from tags", hint
            )

    def structure_fault(self) -> Fault:
        return self._unmet("scheme", self.scheme)
