"""One action for each row."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar, Literal

from decispec.spec.constraints import Constraint, Occurrences
from decispec.spec.errors import Fault, listing
from decispec.spec.fields import Flag, Labels
from decispec.spec.forbid import Forbid, Forbids
from decispec.spec.outputs.base import Output, Traits
from decispec.spec.references import Faults, repeats, unknown
from decispec.spec.supply import Supply


class Choice(Output):
    """One action for each row."""

    kind: Literal["choice"] = "choice"
    labels: Labels
    """What can be true, in the order of the score columns."""
    actions: Labels | None = None
    """What can be done. The default is the labels."""
    ordinal: Flag = False
    """The order of the labels means something."""
    constraints: Forbids = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.DISTRIBUTION,),
        losses=("zero_one", "matrix", "absolute", "quadratic"),
        deployable=("argmax", "threshold", "bands", "nearest_code"),
        is_single=True,
        has_one_true_label=True,
        has_classes=True,
        order_suffices=True,
        has_actions=True,
    )

    @property
    def side_constraints(self) -> Sequence[Constraint]:
        return ()

    @property
    def forbids(self) -> Sequence[Forbid]:
        return self.constraints

    @property
    def rate_kinds(self) -> Sequence[str]:
        return ("rows", "wrong")

    @property
    def noun(self) -> str:
        return "action"

    @property
    def names(self) -> Sequence[str]:
        return self.actions or self.labels

    def scored(self, are_values: bool) -> Sequence[str]:
        return self.names if are_values else self.labels

    def malformations(self, decision: str, width: int) -> list[str]:
        return [] if decision in self.names else ["predict: choice"]

    def occurrences(self, decision: str) -> Occurrences:
        return Occurrences(self.names, [decision])

    def parts(self, decision: str) -> set[Hashable]:
        return {decision}

    def faults(self) -> Faults:
        yield from super().faults()
        yield from repeats(("output", "actions"), self.actions or ())

    def constraint_faults(self) -> Faults:
        for i, forbid in enumerate(self.constraints):
            for j, action in enumerate(forbid.action):
                yield from unknown(("output", "constraints", i, "action", j), action, self.names, "action")

    def loss_faults(self, loss: str) -> Faults:
        labels = set(self.labels)
        extra = [action for action in self.names if action not in labels]
        if loss == "zero_one" and extra:
            yield Fault(
                ("loss", "kind"),
                f"zero_one counts {listing(extra)} as always wrong, since no label has that name",
                "use a `matrix`, with a cost for each action under each label",
            )
        if loss in ("absolute", "quadratic") and not self.ordinal:
            message = f"`{loss}` is a distance between positions, and the labels are not declared to have an order"
            yield Fault(("loss", "kind"), message, "add `ordinal: true` under `output` if the order is real")
        elif loss in ("absolute", "quadratic") and extra:
            message = f"`{loss}` is a distance between labels, and no label is named {listing(extra)}"
            yield Fault(("loss", "kind"), message, "use a `matrix`, with a cost for each action under each label")
