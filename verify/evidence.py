"""How much evidence an audit asks for. It is much, since a false alarm costs trust."""

FEWEST_ROWS = 20
SIGMAS = 3.3  # two-sided, one run in a thousand
DECISIVE = 5.0  # nats. Calibrated scores lose by so much to a rival less than once in e**5 = 148 runs
ODDS_MATTER = 1.3  # the factor between the stated odds and the true ones
