"""What a sound spec with several heads means, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from decispec.spec.errors import listing
from decispec.spec.heads import JointSpec
from decispec.spec.supply import Supply


def joint_meaning(spec: JointSpec) -> Iterator[str]:
    terms = " + ".join(name if head.weight == 1 else f"{head.weight:g} x {name}" for name, head in spec.heads.items())
    clashes = ", and where they clash by branch and bound (CP-SAT at the last)" * bool(spec.constraints)
    aim = "best score" if spec.has_values_only else "least expected loss"
    yield f"Each row gets the decisions of {aim} in {terms}, found for each head alone{clashes}."
    if not spec.has_values_only and any(alone.supply is Supply.VALUES for alone in spec.alone.values()):
        yield "Assumed: the heads' utilities and costs, times their weights, are in the units of the other losses."


def by_head(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """What is noted of each head by itself. A note that several have stands once."""
    said: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            said.setdefault(note, []).append(name)
    return [f"For {listing(names)} alone: {note}" for note, names in said.items()]
