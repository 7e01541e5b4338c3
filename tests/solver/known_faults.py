"""Where decispec is known to go wrong, and the contract suite steers round. Remove each with its fault."""

import numpy as np


def spoils_a_fitted_map(log_odds):
    """Platt and isotonic maps misread a probability of exactly 0 or 1, and log-odds above 37."""
    return bool(np.any(np.isinf(log_odds) | (log_odds > 37)))
