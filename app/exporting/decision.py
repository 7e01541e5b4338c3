"""A row's whole way to its decision, as one expression."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decispec.exporting.arithmetic import RULES, Arithmetic, Number
from decispec.exporting.beliefs import Belief, Distribution
from decispec.exporting.expression import (
    UNKNOWN,
    Expr,
    Stage,
    Steps,
    all_of,
    among,
    any_of,
    between,
    call,
    case,
    least,
    lift,
    literal,
    total,
    where,
)
from decispec.exporting.losses import RISKS
from decispec.exporting.spellings import Text
from decispec.exporting.transforms import CHECKED, belief_of
from decispec.solver.head import Head
from decispec.solver.losses.base import NO_LOSS
from decispec.solver.objectives import Ties
from decispec.solver.priced import PricedHead
from decispec.solver.scores.inputs import named_dates, named_values, read_texts
from decispec.spec.arithmetic import chance_of, with_params
from decispec.spec.errors import DecispecError
from decispec.spec.fields import LARGEST
from decispec.spec.model import Spec
from decispec.spec.sections.policy import Charge

MOST_NAMES = 400  # labels, or actions. A few columns for each must fit in PostgreSQL's 1,664
MOST_NUMBERS = 20_000  # costs, knots, prices and listed values together

GIVEN = Stage("given", "The scores and the inputs")
PRICES = Stage("prices", "The prices of the policy")
RISK = Stage("risks", "The risk of each action")
OFFERS = Stage("offers", "With any prices added. A forbidden action costs infinity")
BEST = Stage("best", "Whether the row is sound, and the least that an action costs")
LEVEL = Stage("tied", "Up to here an action ties with the best. NULL where the row gets no decision")
CHOICE = Stage("chosen", "The first such action, in the order for ties")


class ExportError(DecispecError):
    """The spec cannot be exported, or what was made of it does not decide as the decoder does."""


@dataclass(frozen=True)
class Decision:
    """What the printers are given."""

    steps: Steps
    is_valid: Expr
    choice: Expr  # the action's place, or -1
    expected_loss: Expr


def require_exportable(spec: Spec) -> None:
    """Quick, so that it can come before the checks on a spec that is far too large."""
    if not spec.traits.has_actions:
        raise ExportError(f"only a choice can be exported, and this output is a {spec.output.form_name}; use `decode`")
    if spec.decides_together:
        raise ExportError(
            "under `batch` a row's decision depends on the other rows, and an export decides each alone; "
            "turn the limits into prices with `fit`, and add the `policy`"
        )
    for noun, names in (("labels", spec.output.labels), ("actions", spec.actions)):
        if len(names) > MOST_NAMES:
            raise ExportError(f"{len(names):,} {noun} are too many to export; the limit is {MOST_NAMES}")


def _require_small(spec: Spec) -> None:
    knots = getattr(spec.scores.calibration, "knots", ())
    counts = {
        "costs": sum(cell != 0 for row in spec.cells for cell in row),
        "knots": sum(map(len, knots.values())) if isinstance(knots, Mapping) else len(knots) * len(spec.columns),
        "prices": sum(len(charge.prices) for charge in _charges(spec)) + int(np.count_nonzero(_rate_cells(spec))),
        "listed values": sum(len(values or ()) for values in spec.text_inputs.values()),
    }
    if sum(counts.values()) > MOST_NUMBERS:
        held = " and ".join(f"{count:,} {noun}" for noun, count in counts.items() if count)
        raise ExportError(f"{held} are too many to export; the limit is {MOST_NUMBERS:,} in all")


def _charges(spec: Spec) -> Sequence[Charge]:
    return spec.policy.charges if spec.policy else ()


def _rate_cells(spec: Spec) -> list[list[float]]:
    """What a guarantee's prices add to each cost."""
    return list(PricedHead(spec, "plain").rate_cells.tolist()) if spec.guarantee else []


def _text(spec: Spec, name: str, column: Expr) -> Text:
    def read(cells: list[str]) -> list[str]:
        texts = read_texts(spec, name, cells, len(cells))
        return [texts.at(row) for row in range(len(cells))]

    return Text(column, sorted(named_values(spec, name)), read)


def _inputs(spec: Spec, steps: Steps, belief: Belief) -> tuple[Arithmetic, list[Expr]]:
    """And the tests that they must pass."""
    numbers, texts, checks = {}, {}, []
    for name, declared in spec.input_ranges.items():
        low, high = max(declared.ends[0], -LARGEST), min(declared.ends[1], LARGEST)
        given = steps.add(GIVEN, f"raw_{name}", Expr("column", value=name))
        checked = steps.add(CHECKED, f"input_{name}", where(between(given, low, high), given))
        numbers[name] = Number(checked, max(abs(low), abs(high)))
        checks.append(call("is_known", checked))
    for name, listed in spec.text_inputs.items():
        texts[name] = text = _text(spec, name, steps.add(GIVEN, f"input_{name}", Expr("text_column", value=name)))
        checks.append(text.among(listed) if listed else call("not", among(text.expr, [""])))
        if not listed and named_dates(spec, name):
            checks.append(call("not", text.is_other_date()))
    if isinstance(belief, Distribution):
        numbers |= {chance_of(label): Number(p, 1) for label, p in zip(belief.names, belief.probabilities, strict=True)}
    return Arithmetic(steps, numbers, texts), checks


def _finite_amounts(spec: Spec, arithmetic: Arithmetic) -> Iterator[Expr]:
    for formula in dict.fromkeys(with_params(written, spec.params) for _, written in spec.formulas()):
        number = arithmetic.cell(formula, "spend")
        if number.size > LARGEST:
            yield call("abs", number.expr) <= LARGEST


def _surcharges(spec: Spec, steps: Steps, belief: Belief, arithmetic: Arithmetic) -> list[Expr]:
    """What the prices add to each action's risk."""
    terms: dict[str, list[Expr]] = {action: [] for action in spec.actions}
    for charge in _charges(spec):
        texts = [arithmetic.texts[name] for name in charge.per]
        groups = [
            (all_of(text.among([value]) for text, value in zip(texts, each.group, strict=True)), each.price)
            for each in charge.prices
            if each.price
        ]
        price = steps.add(PRICES, f"price_{charge.name}", case(groups, 0), always=bool(groups))
        for action, cell in charge.use.items():
            terms[action].append(price * arithmetic.factor(with_params(cell, spec.params), "spend"))
    for own, cells in zip(terms.values(), _rate_cells(spec), strict=False):
        assert isinstance(belief, Distribution)
        chances = belief.probabilities
        own += [lift(cell) * chance for cell, chance in zip(cells, chances, strict=True) if cell]
    return [total(each) for each in terms.values()]


def _bans(spec: Spec, steps: Steps, arithmetic: Arithmetic) -> tuple[list[Expr], list[Expr]]:
    """Whether each action is forbidden, and the tests that each condition is settled."""
    reasons: list[list[Expr]] = [[] for _ in spec.actions]
    checks = []
    for ban in spec.bans:
        verdict = arithmetic.verdict(ban.condition)
        holds = steps.add(RULES, f"rule_{ban.title}", verdict.holds)
        for action in ban.actions:
            reasons[action].append(holds)
        if not verdict.is_sure:
            checks.append(any_of([holds, verdict.fails]))
    return [any_of(each) for each in reasons], checks


def _choice(steps: Steps, offers: Sequence[Expr], is_valid: Expr, ties: Ties) -> Expr:
    best = steps.add(BEST, "best_offer", least(*offers), always=True)
    level = best + lift(ties.tolerance) * call("abs", best)
    limit = steps.add(LEVEL, "tie_limit", where(all_of([is_valid, best < math.inf]), level))
    places = range(len(offers))[:: -1 if ties.last else 1]
    return steps.add(CHOICE, "choice", case([(offers[at] <= limit, literal(at)) for at in places], literal(-1)))


def build(head: Head, given: Sequence[Expr], steps: Steps) -> Decision:
    """`given` has a formula for each score, since targets hold them differently."""
    spec = head.spec
    _require_small(spec)
    belief, checks = belief_of(spec, head.transforms, steps, given)
    arithmetic, input_checks = _inputs(spec, steps, belief)
    formula = RISKS.find(spec.loss.kind if spec.loss else NO_LOSS)
    risks = steps.each(RISK, "risk", spec.actions, formula(spec, belief, arithmetic))
    forbidden, settled = _bans(spec, steps, arithmetic)
    parts = zip(forbidden, risks, _surcharges(spec, steps, belief, arithmetic), strict=True)
    offers = [where(is_forbidden, math.inf, risk + surcharge) for is_forbidden, risk, surcharge in parts]
    offers = steps.each(OFFERS, "offer", spec.actions, offers)
    is_valid = steps.add(
        BEST, "is_valid", all_of([*checks, *input_checks, *_finite_amounts(spec, arithmetic), *settled])
    )
    choice = _choice(steps, offers, is_valid, head.action_loss.ties)
    losses = case((call("==", choice, literal(place)), risk) for place, risk in enumerate(risks))
    return Decision(steps, is_valid, choice, losses if head.has_probabilities else UNKNOWN)
