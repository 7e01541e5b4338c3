"""A toy kind of output, as the language sees it: a run of adjacent labels, at least one."""

from typing import ClassVar, Literal

from decispec.spec.constraints import Constraints, Occurrences
from decispec.spec.fields import Labels
from decispec.spec.outputs.base import Output, Traits
from decispec.spec.supply import Supply


class Window(Output):
    """A run of adjacent labels."""

    kind: Literal["window"] = "window"
    labels: Labels
    constraints: Constraints = ()

    traits: ClassVar[Traits] = Traits(
        supplies=(Supply.MARGINALS,),
        losses=("zero_one", "hamming"),
        deployable=("componentwise",),
        has_classes=True,
    )

    def malformations(self, decision, width):
        places = sorted(map(self.labels.index, decision))
        return [] if places and places[-1] - places[0] == len(places) - 1 else ["one run"]

    def occurrences(self, decision):
        return Occurrences(self.labels, decision)

    def parts(self, decision):
        return set(decision)
