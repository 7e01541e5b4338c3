"""Chance that is the same on every run, for drawing some of a user's rows."""

from __future__ import annotations

import numpy as np


def lottery(purpose: str) -> np.random.Generator:
    """Its seed is no small number: scores that were simulated from the same one would be drawn by their size."""
    return np.random.default_rng(list(purpose.encode()))
