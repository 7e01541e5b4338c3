"""Limits on a whole batch of choices: capacities as a flow, budgets through CP-SAT."""
