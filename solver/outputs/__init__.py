"""One module for each output space."""

from decispec.solver.outputs.base import Space
from decispec.solver.outputs.matching import MatchingSpace
from decispec.solver.outputs.sequence import SequenceSpace
from decispec.solver.outputs.sets import NodeSetSpace, SubsetSpace
from decispec.solver.outputs.single import SingleSpace
from decispec.solver.outputs.tree import TreeSpace
from decispec.spec.model import Spec

_SPACES: dict[str, type[Space]] = {
    "choice": SingleSpace,
    "leaf": SingleSpace,
    "node": SingleSpace,
    "subset": SubsetSpace,
    "node_set": NodeSetSpace,
    "sequence": SequenceSpace,
    "matching": MatchingSpace,
    "tree": TreeSpace,
}


def space_of(spec: Spec) -> Space:
    return _SPACES[spec.form](spec)
