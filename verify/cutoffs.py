"""For two labels: the probabilities at which the decision changes, in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.priced import PricedHead
from decispec.spec.arithmetic import chance_of, inputs_of
from decispec.spec.sections.policy import Policy
from decispec.spec.texts import Texts
from decispec.verify.context import Context

_MOST_GROUPS = 12


class _Line(NamedTuple):
    """An action's risk, against the probability of one of two labels."""

    height: Fraction
    slope: Fraction


def cutoffs(context: Context) -> Iterator[str]:
    spec = context.spec
    if len(spec.output.labels) != 2 or not context.has_cost_table:
        return
    if spec.policy:
        if spec.traits.has_actions:
            yield from _under_policy(context, spec.policy)
    elif context.matrix is not None and not spec.guarantee:
        yield _worded(context, context.matrix, "")


def _under_policy(context: Context, policy: Policy) -> Iterator[str]:
    spec, head = context.spec, PricedHead(context.spec, "plain")
    numbers = {name: policy.typical_inputs.get(name, usual) for name, usual in spec.numbers_near().items()}
    formulas = [*context.head.action_loss.formulas, *(formula for _, formula in policy.formulas())]
    read = {name for formula in formulas for name in inputs_of(formula)}
    at = [f"{name} = {value:.6g}" for name, value in numbers.items() if name in read]
    axes = {name: spec.text_inputs[name] or () for charge in policy.charges for name in charge.per}
    for values in islice(product(*axes.values()), _MOST_GROUPS):
        group = dict(zip(axes, values, strict=True))
        if (charges := _charges_when_certain(head, numbers, group)) is None:
            yield "Skipped: the cut-offs under the policy, since a spend is not linear in the probabilities."
            return
        where = ", ".join([*(f"{name} = {value}" for name, value in group.items()), *at])
        if np.isfinite(matrix := context.matrix_at(numbers) + charges + head.rate_cells).all():
            yield _worded(context, matrix, " under the policy" + (f", at {where}" if where else ""))
    if (more := prod(map(len, axes.values())) - _MOST_GROUPS) > 0:
        yield f"Not shown: the cut-offs in {more:,} more groups."


def _charges_when_certain(head: PricedHead, numbers: Mapping[str, float], group: Mapping[str, str]) -> Floats | None:
    """(actions, labels). None if the charges between the two certainties do not lie on the line through them."""
    first = np.array([1, 0, 0.1, 0.37, 0.5, 0.81])
    chances = dict(zip(map(chance_of, head.spec.output.labels), (first, 1 - first), strict=True))
    variables = {name: np.full(len(first), value) for name, value in numbers.items()} | chances
    texts = {name: Texts(np.zeros(len(first), int), [value]) for name, value in group.items()}
    with np.errstate(all="ignore"):
        charges = np.broadcast_to(head.charges_at(len(first), variables, texts), (len(first), len(head.spec.actions)))
        is_line = np.allclose(charges, np.column_stack([first, 1 - first]) @ charges[:2], rtol=1e-9, atol=0)
    return charges[:2].T if is_line else None


def _worded(context: Context, matrix: Floats, setting: str) -> str:
    spec, prior = context.spec, context.head.transforms.prior
    side = spec.positive_side
    lines = [_Line(Fraction(row[1 - side]), Fraction(row[side]) - Fraction(row[1 - side])) for row in matrix]
    weights = prior.deployed / prior.trained if prior else [1.0, 1.0]

    # Walk the lower envelope of the lines, from a probability of 0 to one of 1.
    in_tie_order = range(len(lines))[:: -1 if spec.ties == "last" else 1]
    action = min(in_tie_order, key=lambda each: lines[each])
    text = repr(spec.actions[action])
    while True:
        height, slope = lines[action]
        flatter = [each for each in in_tie_order if lines[each].slope < slope]
        crossing = {each: (lines[each].height - height) / (slope - lines[each].slope) for each in flatter}
        if not crossing or min(crossing.values()) >= 1:
            break
        action = min(flatter, key=lambda each: (crossing[each], lines[each].slope))
        odds = float(crossing[action]) * weights[1 - side], float(1 - crossing[action]) * weights[side]
        text += f" up to {odds[0] / sum(odds):.6g}, then {spec.actions[action]!r}"
    setting = " before the prior" * bool(prior) + setting + ", where nothing is forbidden" * bool(spec.bans)
    return f"Cut-offs on P({spec.output.labels[side]}){setting}: {text}."
