"""The text that a spec came from, and where each key stands in it."""

from decispec.spec.source.syntax import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from decispec.spec.source.text import Source

__all__ = ["MAX_BYTES", "MAX_DEPTH", "MAX_VALUES", "Source"]
