"""Each kind of constraint twice, written apart so that each checks the other: as limits, and as a test."""
