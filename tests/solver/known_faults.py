"""Where decispec is known to go wrong, and the contract suite steers round. Remove each with its fault."""

import numpy as np

# `top` may misorder outputs that must all take a huge cost. Totals are compared to this share of their size,
# which overlooks the small costs beside a huge one.
OVERLOOKED_SHARE = 1e-15


def spoils_a_fitted_map(log_odds):
    """Platt and isotonic maps misread a probability of exactly 0 or 1, and log-odds above 37."""
    return bool(np.any(np.isinf(log_odds) | (log_odds > 37)))


def large_but_safe_potentials(rng, shape):
    """A CRF loses its small potentials when a huge one must be taken. These only underflow `exp`."""
    return rng.normal(size=shape) * 1000
