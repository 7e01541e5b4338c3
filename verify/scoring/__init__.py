"""Penalised scoring rules on arrays. Nothing here loads sympy for a built-in rule."""
