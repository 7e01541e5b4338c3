"""What can be decided: one module for each kind of output."""

from decispec.spec.kinds import OneOf
from decispec.spec.outputs.base import Output
from decispec.spec.outputs.choice import Choice
from decispec.spec.outputs.hierarchy import Hierarchy
from decispec.spec.outputs.matching import Matching
from decispec.spec.outputs.sequence import Sequence
from decispec.spec.outputs.shortlist import Shortlist
from decispec.spec.outputs.spans import Spans
from decispec.spec.outputs.subset import Subset
from decispec.spec.outputs.tree import Tree

__all__ = ["OUTPUTS", "Choice", "Hierarchy", "Matching", "Output", "Sequence", "Shortlist", "Spans", "Subset", "Tree"]

OUTPUTS = OneOf(Choice, Subset, Shortlist, Sequence, Spans, Matching, Tree, Hierarchy)
