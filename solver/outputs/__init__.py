"""One module or folder for each kind of output. Importing one registers its spaces."""

from decispec.solver.outputs import choice, matching, shortlist, subset, tree
from decispec.solver.outputs.base import SPACES, Space
from decispec.solver.outputs.hierarchy import multilabel
from decispec.solver.outputs.hierarchy import spaces as hierarchy_spaces
from decispec.solver.outputs.sequence import space as sequence_space
from decispec.solver.outputs.spans import space as spans_space
from decispec.spec.model import Spec

__all__ = [
    "SPACES",
    "Space",
    "choice",
    "hierarchy_spaces",
    "matching",
    "multilabel",
    "sequence_space",
    "shortlist",
    "space_of",
    "spans_space",
    "subset",
    "tree",
]


def space_of(spec: Spec) -> Space:
    """A space builds its tables when they are first used, so this costs nothing."""
    return SPACES.find(spec.form)(spec)
