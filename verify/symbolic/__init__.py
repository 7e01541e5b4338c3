"""Deriving the bounds of a scoring rule from its entropy, with sympy."""
