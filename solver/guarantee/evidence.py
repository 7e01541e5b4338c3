"""Whether so many rows against a rate, among so many, certify it."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from scipy.special import bdtr, rel_entr

from decispec.solver.arrays import Floats, Mask

MOST_ROWS = 1 << 30
_DRIFT = 1e-7  # of a running sum of shares


@dataclass(frozen=True)
class Standard:
    """What one rate is held to. `is_whole` says that each row counts 0 or 1."""

    allowance: Fraction
    confidence: float | Literal["average"]
    is_whole: bool

    def passes(self, against: Floats, among: Floats) -> Mask:
        allowance, among = float(self.allowance), np.rint(among)
        if self.confidence == "average":  # conformal risk control: as if the next row counted in full
            return np.asarray(against + 1 <= allowance * (among + 1) + _DRIFT)
        share = np.clip(against / np.maximum(among, 1), 0, allowance)
        # Hoeffding's bound holds for any shares, and spares most of the slow binomial tails.
        divergence = rel_entr(share, allowance) + rel_entr(1 - share, 1 - allowance)
        passes: Mask = among * divergence >= -math.log1p(-self.confidence)
        doubtful = ~passes & (against < among)
        tails = bdtr(np.ceil(against[doubtful] - _DRIFT), among[doubtful].astype(np.int64), allowance)
        passes[doubtful] = tails * (1 if self.is_whole else math.e) <= 1 - self.confidence  # Bentkus (2004)
        return passes

    def safety(self, against: Floats, among: Floats) -> Floats:
        """By how many standard errors the rows are on the safe side."""
        allowance = float(self.allowance)
        errors = np.sqrt(np.maximum(among, 1) * allowance * (1 - allowance))
        return np.where(among > 0.5, (allowance * among - against) / errors, -np.inf)

    def rows_needed(self, share: float = 0.0) -> int:
        """To pass with this share against the rate. MOST_ROWS if no fewer would do."""

        def is_enough(rows: int) -> bool:
            return bool(self.passes(np.array([share * rows]), np.array([float(rows)]))[0])

        return bisect_left(range(MOST_ROWS), True, key=is_enough)
