"""A rule's bounds where the penalty is multiplied by the cost of the Bayes action."""

from __future__ import annotations

import functools
from dataclasses import replace
from fractions import Fraction

import sympy

from decispec.verify.rationals import meant
from decispec.verify.scoring.base import base_score
from decispec.verify.scoring.costs import Costs, Matrix, Pair
from decispec.verify.scoring.enclosure import enclosed_overlap
from decispec.verify.scoring.extremes import EXACT_RULES, Extreme, Overlap
from decispec.verify.scoring.regions import BayesRegion
from decispec.verify.symbolic.bounds import CORRECT_AT_COSTS, INCORRECT_AT_COSTS, Bounds, Forecast, Step, bounds_of
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.derivation import derive

MOST_CLASSES = 10  # a region has some 2 ** (classes - 1) corners
MOST_ENCLOSED_CLASSES = 5
MOST_SPREAD = 1e15  # the dearest error over the cheapest; exact numbers grow long with it


@functools.lru_cache(maxsize=64)
def bounds_under(definition: Definition, costs: Costs) -> Bounds:
    """Raises RuleError past a limit."""
    if isinstance(costs, Pair):
        return bounds_of(definition, 2, 1, costs)
    _refuse_past_limits(definition, costs)
    plain = bounds_of(definition, costs.classes, 1, None)
    found = _overlap(definition, costs, plain)
    cheapest = sympy.Rational(meant(min(costs.errors.values())))
    on_two = plain.inf_incorrect - (plain.sup_correct - plain.published_penalty)
    published = found.penalty + on_two / cheapest if cheapest else sympy.oo
    published = published.evalf() if found.enclosure else published
    return replace(
        plain,
        title=f"{plain.title}, under a cost matrix",
        published_penalty=published,
        cost_aware_penalty=found.penalty,
        enclosure=found.enclosure,
        steps=(*(step for step in plain.steps if step.name != "cost-aware penalty"), *_steps(found, costs, published)),
        forecasts=plain.forecasts
        | {CORRECT_AT_COSTS: _forecast(found.correct), INCORRECT_AT_COSTS: _forecast(found.incorrect)},
        has_costs=True,
    )


def _refuse_past_limits(definition: Definition, costs: Matrix) -> None:
    if costs.classes > (MOST_CLASSES if definition.name in EXACT_RULES else MOST_ENCLOSED_CLASSES):
        raise RuleError(
            f"under a cost matrix the penalty is derived for at most {MOST_CLASSES} classes with brier and log, "
            f"and {MOST_ENCLOSED_CLASSES} with other rules; this one has {costs.classes:,}"
        )
    paid = [cost for cost in costs.errors.values() if cost]
    if paid and max(paid) > MOST_SPREAD * min(paid):
        raise RuleError(f"the dearest error may cost at most {MOST_SPREAD:g} times the cheapest")


def _overlap(definition: Definition, costs: Matrix, plain: Bounds) -> Overlap:
    regions = [BayesRegion(costs, action) for action in range(costs.classes)]
    for action, region in enumerate(regions):
        if not region.has_inside:
            raise RuleError(f"under these costs the action for class {action} is never the only best one")
    for (action, truth), cost in costs.errors.items():
        if not cost:
            return _free_error(regions, action, truth)
    if len(set(costs.errors.values())) == 1:  # the Bayes action is the argmax, so the theorem applies
        size, pair = costs.classes, [Fraction(1, 2)] * 2 + [Fraction(0)] * (costs.classes - 2)
        correct = Extreme([Fraction(1, size)] * size, 0, 0, plain.sup_correct)
        penalty = plain.infimal_penalty / sympy.Rational(meant(costs.rows[0][1]))
        return Overlap(correct, Extreme(pair, 1, 0, plain.inf_incorrect), penalty)
    if definition.name in EXACT_RULES:
        return EXACT_RULES[definition.name].overlap(costs, regions)
    base = base_score(definition, costs.classes)
    return enclosed_overlap(base, derive(definition, costs.classes, 1).score, costs, regions)


def _free_error(regions: list[BayesRegion], action: int, truth: int) -> Overlap:
    """That action is as good as the right one when the truth is certain, where every proper rule is at its best."""
    inside = regions[action].corners.sum(0)
    correct = Extreme([Fraction(share, inside.sum()) for share in inside], action, action, None)
    certain = [Fraction(y == truth) for y in range(len(regions))]
    return Overlap(correct, Extreme(certain, truth, action, None), sympy.oo)


def _forecast(extreme: Extreme) -> Forecast:
    return {"probabilities": list(map(str, extreme.probabilities)), "truth": extreme.truth, "action": extreme.action}


def _steps(found: Overlap, costs: Matrix, published: object) -> list[Step]:
    correct, incorrect = found.correct, found.incorrect
    error = f"taking class {incorrect.action} for a true {incorrect.truth}"
    cost = costs.rows[incorrect.action][incorrect.truth]
    if not cost:
        return [Step("cost-aware penalty", f"{error} costs nothing, so no penalty falls on it", found.penalty)]
    worst = Step(
        "sup on correct at these costs",
        f"the worst score of any class where its own action is the best; that is class {correct.truth}",
        correct.score,
    )
    if correct.score == sympy.oo:
        return [worst, Step("cost-aware penalty", "a correct forecast can give the true class nothing", found.penalty)]
    why = "the greatest overlap for each unit of cost, over all errors"
    return [
        worst,
        Step(
            "inf on incorrect at these costs", f"the best score when {error}, which costs {cost:.12g}", incorrect.score
        ),
        Step("cost-aware penalty", f"NUMERIC: an upper bound on {why}" if found.enclosure else why, found.penalty),
        Step(
            "published at these costs",
            "that, plus the published one for two classes over the cheapest error",
            published,
        ),
    ]
