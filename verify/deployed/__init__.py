"""Proofs that a deployed rule is optimal, and scores on which it is not."""
