"""Fitting a temperature and an offset for each label, by log loss."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.scores.belief import Distribution, Marginals

_SPREAD = 3.0  # of a weak normal prior on the offsets and the log temperature; a label that is never true needs it
_FARTHEST = 1e6  # a logit beyond it is a mask, and as sure as an infinite one
_STEEPEST = np.exp(9)


def fit_bias(
    logits: Floats, happened: Floats, weights: Floats, is_softmax: bool, has_unit: bool
) -> tuple[float, Floats]:
    """From (cases, columns), with a weight for each case. Margins have no unit, and no origin either."""
    from scipy.optimize import minimize

    centre, unit = (np.zeros(logits.shape[1]), 1.0) if has_unit else _centre_and_unit(logits)
    x = (logits - centre) / unit
    is_sure = np.abs(x) > _FARTHEST
    sure, x = np.where(is_sure, np.copysign(np.inf, x), 0), np.where(is_sure, 0, x)
    # No map moves what is sure, so that says nothing of the map.
    if is_softmax:
        usable = ~(is_sure & ((happened > 0) | (sure > 0))).any(1)
        x, sure, happened, counts = x[usable], sure[usable], happened[usable], weights[usable, None]
    else:
        counts = weights[:, None] * ~is_sure
    true, total = counts * happened, weights.sum()
    true_x, true_counts = float(np.vdot(true, x)), true.sum(0)
    stretch = np.sqrt(total / (true_counts + 1))  # so that a rare label's offset settles as soon as the others

    def loss(settings: Floats) -> tuple[float, Floats]:
        slope, offsets = settings[0], settings[1:] * stretch
        z = slope * x + offsets
        if is_softmax:
            z += sure
            p = Distribution(z, is_log=True).probabilities()
            normalisers = z.max(1, keepdims=True) - np.log(p.max(1, keepdims=True))
        else:
            p, normalisers = Marginals(z, is_log=True).probabilities(), np.logaddexp(0, z)
        p *= counts
        value = np.vdot(counts, normalisers) - slope * true_x - offsets @ true_counts
        value += (np.log(slope) ** 2 + offsets @ offsets) / (2 * _SPREAD**2)
        by_slope = np.vdot(p, x) - true_x + np.log(slope) / slope / _SPREAD**2
        by_offsets = (p.sum(0) - true_counts + offsets / _SPREAD**2) * stretch
        return float(value / total), np.r_[by_slope, by_offsets] / total

    columns = logits.shape[1]
    bounds = [(1 / _STEEPEST, _STEEPEST), *[(None, None)] * columns]
    options = {"ftol": 1e-13, "gtol": 1e-8, "maxiter": 500}
    best = minimize(loss, np.r_[1.0, np.zeros(columns)], jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    temperature = float(unit / best[0])
    offsets: Floats = best[1:] * stretch - centre / temperature
    return temperature, offsets - offsets.mean() if is_softmax else offsets


def _centre_and_unit(margins: Floats) -> tuple[Floats, float]:
    """By medians of the distinct values, which neither a mask such as -1e9 nor a repeated row moves."""
    columns = [np.unique(column[np.isfinite(column)]) for column in margins.T]
    centre = np.array([np.median(column) if len(column) else 0.0 for column in columns])
    distances = np.concatenate([np.abs(column - middle) for column, middle in zip(columns, centre, strict=True)])
    return centre, float(np.median(distances[distances > 0])) if distances.any() else 1.0
