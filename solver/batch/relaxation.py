"""Prices for a batch's limits: the duals of its linear relaxation. They are only ever a guess that is checked.

The programme is solved by sifting (Bixby et al., 1992): it sees the rows that are close to changing their action.
"""

from __future__ import annotations

import math
import time

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array, diags_array, eye_array, hstack, vstack

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.batch.system import System
from decispec.solver.kernels.records import DEAREST
from decispec.solver.lottery import lottery

_FEW_MOVES = 1500
_SAMPLE_EVERY = 8
_DEAREST_MOVE = 1e7  # times a usual one
_BREACH = 1e9  # likewise: what it costs to break a limit, so that the programme always has a solution
_COARSER = 1e4  # each unit than the last, where that was too fine
_LARGEST_UNIT = 1e200


def regrets_of(risks: Floats) -> Floats:
    """What each action costs beyond the row's best."""
    with np.errstate(over="ignore"):
        return np.where(risks < np.inf, np.minimum(risks - risks.min(1, keepdims=True), DEAREST), np.inf)


def prices_of(regrets: Floats, system: System, control: Control, deadline: float = math.inf) -> Floats:
    """(inequalities,), none negative. Where the limits cannot be met, some are huge. A deadline cuts it short."""
    if not len(system.bounds):
        return np.zeros(0)
    sizes = regrets[(regrets > 0) & (regrets < np.inf)]
    # A low quantile, since masks may be most of the costs.
    usual = min(float(np.quantile(sizes, 0.1, method="lower")), _LARGEST_UNIT) if len(sizes) else 1.0
    prices, least_cut = _in_units_of(usual, regrets, system, control, deadline)
    # Confident scores give regrets of every size, and the limits may be decided among the dearest.
    while least_cut is not None and usual < _LARGEST_UNIT and time.monotonic() < deadline:
        usual = min(max(usual, least_cut / _DEAREST_MOVE) * _COARSER, _LARGEST_UNIT)
        coarse, least_cut = _in_units_of(usual, regrets, system, control, deadline)
        if time.monotonic() < deadline:  # or else they are unfinished
            is_too_fine = np.maximum(prices, coarse) * system.row_effects() < usual / _COARSER
            prices = np.where(is_too_fine, prices, coarse)
    return prices


def _in_units_of(
    usual: float, regrets: Floats, system: System, control: Control, deadline: float
) -> tuple[Floats, float | None]:
    """The prices, with dear moves cut to what the programme can hold.

    If a row then makes such a move, the prices are too low, and come with the least regret that was cut.
    """
    is_cut = (regrets > usual * _DEAREST_MOVE) & (regrets < np.inf)
    scaled = np.where(is_cut, usual * _DEAREST_MOVE, regrets) / usual
    prices = _sifted(scaled, system, control, deadline)
    if not is_cut.any():
        return prices * usual, None
    priced = scaled + system.charges(prices)
    is_made = priced <= priced.min(1, keepdims=True) + 1
    return prices * usual, float(regrets[is_cut].min()) if (is_cut & is_made).any() else None


def _sifted(regrets: Floats, system: System, control: Control, deadline: float) -> Floats:
    """A sample's prices say which moves away from each row's priced best are worth a look."""
    count = len(regrets)
    prices: Floats = np.zeros(len(system.bounds))
    if regrets.size - count > _FEW_MOVES and count > _SAMPLE_EVERY:
        sample = np.flatnonzero(lottery("a first guess").random(count) * _SAMPLE_EVERY < 1)
        prices = _sifted(regrets[sample], system.sampled(sample), control, deadline)
    priced = regrets + system.charges(prices)
    base = priced.argmin(1)
    is_base = np.arange(regrets.shape[1]) == base[:, None]
    excess = np.where(is_base, np.inf, priced - priced.min(1, keepdims=True))
    is_seen, missed = is_base.copy(), np.isfinite(excess)
    # A sample misplaces each cut-off by about the root of the rows.
    more = max(_FEW_MOVES, int(3 * math.sqrt(_SAMPLE_EVERY * count * len(system.tallies))))
    while (seconds := deadline - time.monotonic()) > 0:
        control.check()
        moves = np.flatnonzero(missed)
        if len(moves) > more:
            moves = moves[np.argpartition(excess.flat[moves], more)[:more]]
        is_seen.flat[moves] = True
        duals = _duals(regrets, system, base, is_seen & ~is_base, seconds)
        if duals is None:
            break
        prices = duals
        priced = regrets + system.charges(prices)
        best_seen = np.where(is_seen, priced, np.inf).min(1, keepdims=True)
        missed = priced < best_seen - 1e-7 * (1 + np.abs(best_seen))
        if not missed.any():
            break
        more *= 2
    return prices


def _duals(regrets: Floats, system: System, base: Ints, may_move: Mask, seconds: float) -> Floats | None:
    """Of the programme in which only these moves may be made, in any fraction."""
    inequalities, sums = system.matrix.shape
    rows, actions = np.nonzero(may_move)
    moves = np.arange(len(rows))
    changes = system.weights[:, rows, actions] - system.weights[:, rows, base[rows]]  # (limits, moves)
    places = system.targets[:, rows].ravel(), np.tile(moves, len(changes))
    effects = system.matrix.astype(float) @ coo_array((changes.ravel(), places), shape=(sums, len(moves)), dtype=float)
    # Each inequality is scaled so that a usual move counts about 1 in it.
    units = abs(effects).sum(axis=1) / np.maximum((effects != 0).sum(axis=1), 1)
    units[units == 0] = 1
    shared = np.flatnonzero(np.bincount(rows)[rows] > 1)  # a row makes one move at most
    _, owners = np.unique(rows[shared], return_inverse=True)
    once = coo_array((np.ones(len(shared)), (owners, shared)), (owners.max(initial=-1) + 1, len(moves) + inequalities))
    solved = linprog(
        np.append(regrets[rows, actions] - regrets[rows, base[rows]], np.full(inequalities, _BREACH)),
        A_ub=vstack([hstack([diags_array(1 / units) @ effects, -eye_array(inequalities)]), once]),
        b_ub=np.append(system.room(system.sums(base)) / units, np.ones(once.shape[0])),
        bounds=np.repeat([[0, 1], [0, np.inf]], [len(moves), inequalities], axis=0),
        method="highs-ds",
        options={"presolve": False, "time_limit": seconds},
    )
    if not solved.success:
        return None
    duals: Floats = np.maximum(-solved.ineqlin.marginals[:inequalities], 0) / units
    return duals
