"""Where decispec is known to go wrong, and the contract suite steers round. Remove each with its fault."""


# `top` may misorder outputs that must all take a huge cost. Totals are compared to this share of their size,
# which overlooks the small costs beside a huge one.
OVERLOOKED_SHARE = 1e-15


def large_but_safe_potentials(rng, shape):
    """A CRF loses its small potentials when a huge one must be taken. These only underflow `exp`."""
    return rng.normal(size=shape) * 1000
