"""Certifying prices on labelled rows, by Learn then Test (Angelopoulos et al., 2021)."""
