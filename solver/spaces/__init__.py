"""One module for each output space."""

from decispec.solver.spaces.base import Space
from decispec.solver.spaces.matching import MatchingSpace
from decispec.solver.spaces.sequence import SequenceSpace
from decispec.solver.spaces.sets import NodeSetSpace, SubsetSpace
from decispec.solver.spaces.single import SingleSpace
from decispec.solver.spaces.tree import TreeSpace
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
