"""Deriving the bounds of a scoring rule from its entropy. Every module but `catalogue` loads sympy, which is slow."""
