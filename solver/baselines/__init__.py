"""The rules that people deploy in place of the optimal one. Importing a module registers its rules."""

from collections.abc import Mapping

from decispec.solver.baselines import choice, hierarchy, logged, parts
from decispec.solver.baselines.base import BASELINES, SHORTCUTS, Baseline
from decispec.solver.head import Head
from decispec.spec.sections.deployed import DEPLOYED, Deployed

__all__ = [
    "BASELINES",
    "Baseline",
    "applies",
    "baseline_of",
    "choice",
    "hierarchy",
    "logged",
    "parts",
    "usual_shortcuts",
]

BASELINES.require(DEPLOYED.kinds)


def applies(head: Head, deployed: Deployed) -> bool:
    return head.has_probabilities or not deployed.needs_probabilities


def baseline_of(head: Head, deployed: Deployed) -> Baseline:
    return BASELINES.find(deployed.kind, type(head.space))(head, deployed)


def usual_shortcuts(head: Head) -> Mapping[str, Deployed]:
    """What people do without a decoder, by the names that an evaluation gives them."""
    return SHORTCUTS.find("usual", type(head.space))(head)
