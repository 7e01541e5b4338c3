"""Applying the theorem to a user's entropy, under the limit on symbolic work."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from decispec.verify.symbolic import isolation, trees
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Term
from decispec.verify.symbolic.premises import Premise
from decispec.verify.symbolic.theorem import Derivation, stages


def last_stage(definition: Definition, classes: int | None, top_k: int) -> Derivation | Premise:
    """The best result that the child reached. If it was stopped, the premises that it left unknown say why."""
    alpha = None if definition.alpha is None else str(definition.alpha)
    tree, cause = isolation.last_result(__name__, [definition.entropy, alpha, classes, top_k])
    if tree is None:
        raise RuleError(f"the entropy {definition.entropy} could not be worked out: {cause}")
    stage: Derivation | Premise = trees.decode(tree, (Derivation, Entropy, Term, Premise))
    if cause is None or isinstance(stage, Premise):
        return stage
    premises = [
        replace(premise, reason=f"the work was stopped: {cause}") if premise.status == "unknown" else premise
        for premise in stage.premises
    ]
    return replace(stage, premises=tuple(premises))


def work(task: list[Any]) -> Iterator[object]:
    """In the child."""
    text, alpha, classes, top_k = task
    definition = Definition(None, text, None if alpha is None else Fraction(alpha))
    try:
        yield from map(trees.encode, stages(definition, classes, top_k))
    except RuleError as refusal:
        sys.exit(str(refusal))
