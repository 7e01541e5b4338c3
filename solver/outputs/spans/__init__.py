"""The spans of a span scorer: how their scores are laid out, and which sets of them are allowed."""
