"""Sequences of labels, and the automata of their constraints."""
