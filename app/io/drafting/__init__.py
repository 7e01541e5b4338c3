"""Drafting a spec from a score file. It suggests; what the scores mean is left for the user to declare."""

from decispec.io.drafting.guessing import Named
from decispec.io.drafting.text import draft

__all__ = ["Named", "draft"]
