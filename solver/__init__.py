"""Scores to statistics, losses to part costs, and part costs to the optimal feasible output."""
