"""Leaves, nodes and node sets of a class hierarchy."""
