"""How much work each part of `check` and `diff` may do. What runs out is reported as not proved."""

# Proofs about cost tables. A step is a count of work, about one operation on a small exact number.
ACTIONS_STEPS = 10_000_000  # to tell which actions can be optimal
REGRET_STEPS = 12_000_000  # to find a deployed rule's worst regret
DIFFERENCE_STEPS = 12_000_000  # to compare the regions of two specs
REPLAY_STEPS = 100_000  # what it counts as to try one candidate for a witness
PIVOTS_FOR_EACH_LINE = 50  # of a linear programme in floats, for each of its rows and columns
MOST_IMPLIED_COSTS = 1_000_000  # cells of a table that the spec does not hold, as under `zero_one`
MOST_CORNERS = 4096  # of the inputs' ranges
MOST_ACTION_PAIRS = 2500  # of an old spec's action and a new one's

# Conditions on the inputs.
MOST_SITUATIONS = 300_000  # mixes of the ways in which their tests can come out
DRAWN_SITUATIONS = 20_000

# A random search for a counterexample.
SEARCH_STEPS = 5_000_000
CPSAT_STEPS = 5_000  # for a row that goes to CP-SAT, and a hundredth as much again for each of its scores
SEARCH_ROUNDS = 8
ROUND_ROWS = 250
ROUND_NUMBERS = 400_000
SEARCHED_INPUTS = 8  # rows of inputs, in `diff`
LONGEST_WITNESS = 1000  # positions

# A search for an infeasible decision.
MOST_ENUMERATED = 100_000
LONGEST_PROBE = 300  # slots
POOL_ROWS = 60  # for each shape of each head, to find rows on which heads clash

# The sample that the audits see.
SAMPLE_ROWS = 20_000
SAMPLE_NUMBERS = 20_000_000
DECIDED_NUMBERS = 5_000_000  # of the sampled scores, those that are also decoded
MOST_PERMUTED_LABELS = 5000  # for the audit of column order

# Symbolic work on a user's entropy or costs, in a child process.
ENTROPY_STEPS = 20_000_000  # function calls, and lines of polynomial arithmetic
ENTROPY_SECONDS = 180.0  # only against a single step that hangs

# Each search for an extreme score, in the enclosure of a cost-aware penalty.
ENCLOSURE_ROUNDS = 100
ENCLOSURE_BOXES = 1000  # that are halved in a round

# CP-SAT, in its deterministic seconds.
FEASIBILITY_WORK = 10.0  # to find an output; again to shrink a conflict, and again to reach every label
EXAMPLE_WORK = 5.0  # for each example under `expect`
PROBE_WORK = 10.0  # for all the rows that are made up in search of a counterexample
AUDIT_WORK = 20.0  # for the sampled rows
