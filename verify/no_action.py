"""Whether `forbid` leaves some row no action at all."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from decispec.solver.arrays import Mask
from decispec.solver.deletion import minimal_conflict
from decispec.solver.outputs.base import UndecidedError
from decispec.spec.errors import Fault, listing
from decispec.verify.context import Context
from decispec.verify.registry import Undecided
from decispec.verify.situations import bans_at, forbidden
from decispec.verify.witnesses import shown

_AT = ("output", "constraints")


def rows_with_no_action(context: Context) -> Fault | Undecided | str:
    spec, bans = context.spec, context.spec.bans

    def has_none(holds: Mask) -> Mask:
        return np.asarray(forbidden(bans, holds, len(spec.actions)).all(1))

    try:
        can_be_stuck = has_none(np.ones((1, len(bans)), bool))[0]
        inputs = context.situations.find(has_none) if can_be_stuck else None
    except UndecidedError:
        message = "no inputs were found that leave a row no action, and no proof that there are none"
        return Undecided(_AT, message, "keep one action that nothing forbids")
    if inputs is None:
        return "Proved: every row in range has an action that is not forbidden."
    holding = bans_at(spec, inputs)

    def leave_none(kept: Collection[int]) -> bool:
        return len({action for i in kept for action in holding[i].actions}) == len(spec.actions)

    conflict = [holding[i] for i in minimal_conflict(len(holding), leave_none)]
    names, is_always = [ban.title for ban in conflict], False
    with suppress(UndecidedError):
        is_always = context.situations.find(lambda holds: ~has_none(holds)) is None
    rows = "any row" if is_always else f"a row with {shown(inputs)}"
    return Fault(
        (*_AT, bans.index(conflict[-1])),
        f"no action is left for {rows}: every one is forbidden, by {listing(names, 20)}",
        "add an action that is always allowed, narrow a condition, or rule such rows out under `inputs`",
        {"conflict": names, "inputs": inputs},
        None if is_always else "warning",
    )
