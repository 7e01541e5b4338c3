"""Whether a deployed rule on a choice takes an action where it is forbidden."""

from __future__ import annotations

import numpy as np

from decispec.solver.baselines.choice import RegionRule
from decispec.solver.exact import shares_of
from decispec.solver.head import Head
from decispec.solver.outputs.base import UndecidedError
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.polytopes import Region
from decispec.verify.registry import Undecided
from decispec.verify.situations import bans_at
from decispec.verify.steps import Steps
from decispec.verify.witnesses import Witness, approaches, declared_scores


def forbidden_pick(context: Context, baseline: RegionRule) -> Witness | Undecided | None:
    verdict = None
    for region, action in enumerate(baseline.action_of_region.tolist()):
        try:
            if witness := _in_region(context, baseline, region, action):
                return witness
        except UndecidedError:
            message = f"it is not known whether the rule takes {context.spec.actions[action]!r} where that is forbidden"
            verdict = Undecided(("deployed", "kind"), message, "compare on real rows with `decispec evaluate`")
    return verdict


def _in_region(context: Context, baseline: RegionRule, region: int, action: int) -> Witness | None:
    """The rule reads only the scores and a condition only the inputs, so the two are found apart."""
    spec = context.spec
    own = [i for i, ban in enumerate(spec.bans) if action in ban.actions]
    if not own or (inputs := context.situations.find(lambda holds: np.asarray(holds[:, own].any(1)))) is None:
        return None
    if (point := Region(*baseline.faces(region)).centre(Steps(budgets.REGRET_STEPS))) is None:
        return None
    reader = Head(baseline.as_read.scores_alone(), "plain")
    for p in approaches(shares_of(point), shares_of(point)):
        scores = declared_scores(reader, p)
        (block,) = context.blocks([scores], inputs)
        if not context.head.screen.bad_rows(block) and baseline.decide(block)[0, 0] == action:
            broken = [ban.title for ban in bans_at(spec, inputs) if action in ban.actions]
            return {"scores": scores, "inputs": inputs, "deployed": spec.actions[action], "broken": broken}
    raise UndecidedError
