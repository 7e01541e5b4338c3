"""Applying the theorem to a rule: here for a built-in one, and in a child process for a user's formula."""

from __future__ import annotations

import functools
from dataclasses import replace

import sympy

from decispec.verify.symbolic import own_rule
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Term
from decispec.verify.symbolic.powers import substitute
from decispec.verify.symbolic.premises import CORNER, Premise
from decispec.verify.symbolic.symbols import ALPHA, Expr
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
        result = own_rule.last_stage(definition, classes, top_k)
    elif definition.alpha is not None:  # with a symbol the work is the same for every alpha
        general = derive(replace(definition, alpha=None), classes, top_k)
        result = _at_alpha(general, sympy.Rational(definition.alpha))
    else:
        *_, result = stages(definition, classes, top_k)
    if isinstance(result, Premise):
        consequence = "no formula is given" if result.name == CORNER else "it gives no proper scoring rule"
        raise RuleError(
            f"the entropy {definition.entropy} is not {result.name}, so {consequence}: {result.reason}",
            result.witness,
        )
    return result


def _at_alpha(general: Derivation, alpha: Expr) -> Derivation:
    """What is proved for every alpha above 1 holds for this one."""

    def fixed(expr: Expr) -> Expr:
        return None if expr is None else substitute(expr, {ALPHA: alpha})

    def fixed_term(term: Term) -> Term:
        ends = fixed(term.ends[0]), fixed(term.ends[1])
        slopes = fixed(term.slopes[0]), fixed(term.slopes[1])
        return Term(term.symbol, fixed(term.f), ends, slopes)

    return Derivation(
        entropy=Entropy(fixed(general.entropy.outer), tuple(map(fixed_term, general.entropy.terms))),
        formula=fixed(general.formula),
        score=fixed(general.score),
        sup_correct=fixed(general.sup_correct),
        inf_incorrect=fixed(general.inf_incorrect),
        infimal_penalty=fixed(general.infimal_penalty),
        published_penalty=fixed(general.published_penalty),
        ratio=fixed(general.ratio),
        cost_penalty=fixed(general.cost_penalty),
        premises=general.premises,
    )
