"""The action that came second in each row, worked out only if it is asked for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from decispec.rereading import require_same_risks
from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.rows import Block


class RunnersUp(NamedTuple):
    """For each row an action or -1, and its excess over the decision."""

    actions: Ints
    margins: Floats


def runners_up(head: Head, blocks: Iterable[Block], taken: Sequence[Ints], totals: Floats) -> RunnersUp:
    """`taken` has the actions of this rank and of those before it, and `totals` the risks of this rank's."""
    found = RunnersUp(np.full(len(totals), -1, np.int32), np.full(len(totals), np.nan))
    for block in blocks:
        block = block.take(taken[-1][block.rows] >= 0)
        if not len(block.rows):
            continue
        places, risks = np.arange(len(block.rows)), head.risks(block)
        own = risks[places, taken[-1][block.rows]]
        require_same_risks(risks, taken[-1][block.rows], totals[block.rows])
        criteria = head.criteria(block)
        for actions in taken:
            criteria[places, actions[block.rows]] = np.inf
        second = head.action_loss.ties.pick(criteria)
        rows, picks = block.rows[second.decided], second.picks[second.decided, 0]
        found.actions[rows] = picks
        found.margins[rows] = risks[second.decided, picks] - own[second.decided]
    return found
