"""Applying the theorem to a rule: here for a built-in one, and in a child process for a user's formula."""

from __future__ import annotations

import functools

from decispec.verify.symbolic import isolation
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.premises import CORNER, Premise
from decispec.verify.symbolic.theorem import Derivation, stages

__all__ = ["Derivation", "derive"]

MAX_CLASSES = 10**9


@functools.lru_cache(maxsize=64)
def derive(definition: Definition, classes: int | None = None, top_k: int = 1) -> Derivation:
    """Raises RuleError if a premise is refuted."""
    fewest = max(top_k + 1, 2)
    if classes is not None and not fewest <= classes <= MAX_CLASSES:
        raise RuleError(f"classes must be from {fewest} to {MAX_CLASSES:,}")
    if definition.name is None:
        result = isolation.last_stage(definition, classes, top_k)
    else:
        *_, result = stages(definition, classes, top_k)
    if isinstance(result, Premise):
        consequence = "no formula is given" if result.name == CORNER else "it gives no proper scoring rule"
        raise RuleError(
            f"the entropy {definition.entropy} is not {result.name}, so {consequence}: {result.reason}",
            result.witness,
        )
    return result
