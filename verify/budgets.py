"""How much work each part of `check` and `diff` may do. What runs out is reported as not proved."""

ACTIONS_SECONDS = 5.0  # to tell which actions can be optimal
REGRET_SECONDS = 8.0  # to find a deployed rule's worst regret
DIFFERENCE_SECONDS = 8.0  # to compare the regions of two specs
PROGRAMME_SECONDS = 10.0  # for one linear programme

# A random search for a counterexample.
SEARCH_SECONDS = 5.0
SEARCH_ROUNDS = 8
ROUND_ROWS = 250
ROUND_NUMBERS = 400_000

# A search for an infeasible decision.
MOST_ENUMERATED = 100_000
LONGEST_PROBE = 300  # slots

# The sample that the audits see.
SAMPLE_ROWS = 20_000
SAMPLE_NUMBERS = 20_000_000
DECIDED_NUMBERS = 5_000_000  # of the sampled scores, those that are also decoded

# CP-SAT, in its deterministic seconds.
FEASIBILITY_WORK = 10.0  # to find an output; again to shrink a conflict, and again to reach every label
EXAMPLE_WORK = 5.0  # for each example under `expect`
PROBE_WORK = 10.0  # for all the rows that are made up in search of a counterexample
AUDIT_WORK = 20.0  # for the sampled rows
