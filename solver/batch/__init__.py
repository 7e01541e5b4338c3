"""Limits on a whole batch of choices: capacities as a flow, and any mix by prices and CP-SAT."""
