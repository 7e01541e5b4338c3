"""How many times each row counts."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.rows import Rows
from decispec.solver.scores.blocks import as_array
from decispec.spec.errors import ScoreError
from decispec.spec.model import Spec

_HEAVIEST = 1e100  # so that a weight times a loss can be squared


def weights_of(spec: Spec, rows: Rows, size: int) -> Floats | None:
    """(rows,), or None where the rows have no weights. Call it under `rows.placing_errors()`."""
    if rows.weights is None:
        if spec.table.weight is not None:
            raise ScoreError(f"no column {spec.table.weight!r}, which `table.weight` names, and no weights were passed")
        return None
    weights = as_array(rows.weights, "weights").astype(np.float64)
    if weights.shape != (size,):
        raise ScoreError(f"expected {size} weights, one for each row, found shape {weights.shape}")
    if (wrong := ~((weights >= 0) & (weights <= _HEAVIEST))).any():
        row = int(wrong.argmax())
        found = "is missing, or no number" if np.isnan(weights[row]) else f"is {weights[row]:g}"
        raise ScoreError(f"the weight {found}; it must be from 0 to {_HEAVIEST:g}", row)
    return weights
