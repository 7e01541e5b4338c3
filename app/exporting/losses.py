"""The formula of each kind of loss: a risk for each action."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from decispec.exporting.arithmetic import Arithmetic
from decispec.exporting.beliefs import Belief, Distribution
from decispec.exporting.expression import Expr, lift, total
from decispec.solver.losses.base import NO_LOSS
from decispec.spec.kinds import Registry
from decispec.spec.model import Spec

RISKS: Registry[Callable[[Spec, Belief, Arithmetic], Sequence[Expr]]] = Registry("formula")


@RISKS.register(NO_LOSS)
def _own_values(spec: Spec, belief: Belief, arithmetic: Arithmetic) -> Sequence[Expr]:
    return belief.values


@RISKS.register("zero_one")
def _wrong_label(spec: Spec, belief: Belief, arithmetic: Arithmetic) -> Sequence[Expr]:
    """Where the scores give only an order, the risks are in that order too."""
    risks = (
        [lift(1) - p for p in belief.probabilities] if isinstance(belief, Distribution) else [-x for x in belief.values]
    )
    of_label = dict(zip(belief.names, risks, strict=True))
    return [of_label[action] for action in spec.actions]


@RISKS.register("matrix", "absolute", "quadratic")
def _table(spec: Spec, belief: Belief, arithmetic: Arithmetic) -> Sequence[Expr]:
    assert isinstance(belief, Distribution)
    risks = []
    for action, row in zip(spec.actions, spec.cells, strict=True):
        terms = zip(row, belief.names, belief.probabilities, strict=True)
        in_order = sorted(terms, key=lambda term: isinstance(term[0], str))  # as the decoder adds them
        risks.append(total(arithmetic.factor(cell, f"cost_{action}_{label}") * p for cell, label, p in in_order))
    return risks
