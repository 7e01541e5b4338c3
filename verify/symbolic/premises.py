"""The premises of the theorem: each is proved, refuted with a witness, or unknown."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from decispec.verify.symbolic.catalogue import Witness

SYMMETRIC = "symmetric"
CONTINUOUS = "continuous"
CONCAVE = "concave"
STRICT = "strictly concave"
CORNER = "worst at a corner"  # for top-k: no correct forecast scores worse than full confidence in a wrong class


@dataclass(frozen=True)
class Premise:
    """One property of an entropy, and what is known of it."""

    name: str
    status: Literal["proved", "refuted", "unknown"]
    reason: str
    witness: Witness | None = None


def unknown(name: str) -> Premise:
    return Premise(name, "unknown", "no proof and no counterexample was found")
