"""The text that a spec came from, and where each key stands in it."""

from decispec.spec.source.text import MAX_BYTES, MAX_DEPTH, MAX_VALUES, Source

__all__ = ["MAX_BYTES", "MAX_DEPTH", "MAX_VALUES", "Source"]
