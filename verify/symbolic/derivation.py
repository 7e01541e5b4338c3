"""From an entropy to the endpoints of its rule's scores, and the least penalty that parts them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import sympy

from decispec.verify.symbolic import premises as checks
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Expr, K, P, entropy_of, tidy
from decispec.verify.symbolic.premises import Premise

MAX_CLASSES = 10**9
OWN = sympy.Symbol("p_y", positive=True)
FP, FN = sympy.symbols("fp fn", positive=True)
SUM = sympy.Function("sum")


@dataclass(frozen=True)
class Derivation:
    entropy: Entropy
    formula: Expr  # H, with its sums written out
    score: Expr
    sup_correct: Expr
    inf_incorrect: Expr
    infimal_penalty: Expr
    published_penalty: Expr
    ratio: Expr
    cost_penalty: Expr
    premises: tuple[Premise, ...]

    def premise(self, name: str) -> Premise:
        return next(premise for premise in self.premises if premise.name == name)


@functools.lru_cache(maxsize=64)
def derive(definition: Definition, classes: int | None = None, top_k: int = 1) -> Derivation:
    """Raises RuleError if a premise is refuted. A user's formula is worked on in a process that can be stopped."""
    if classes is not None and not max(top_k + 1, 2) <= classes <= MAX_CLASSES:
        raise RuleError(f"classes must be from {max(top_k + 1, 2)} to {MAX_CLASSES:,}")
    if definition.name is None:
        from decispec.verify.symbolic.isolation import last_stage

        result = last_stage(definition, classes, top_k)
    else:
        *_, result = stages(definition, classes, top_k)
    if isinstance(result, Premise):
        what = "no formula is given" if result.name == checks.CORNER else "it gives no proper scoring rule"
        raise RuleError(
            f"the entropy {definition.entropy} is not {result.name}, so {what}: {result.reason}",
            result.witness,
        )
    assert isinstance(result, Derivation)
    return result


def stages(definition: Definition, classes: int | None, top_k: int) -> Iterator[Derivation | Premise]:
    """Ever fuller results, so that a time-out loses only proofs. A refuted premise ends them."""
    entropy, count = entropy_of(definition), K if classes is None else sympy.Integer(classes)
    for refuted in checks.refutations(entropy, classes):
        yield refuted
        return
    if definition.name is None and checks.overflows(entropy, classes):
        raise RuleError("it is not a finite number in float64 at a uniform forecast")
    corner, spread = entropy.uniform(1, count), tidy(entropy.uniform(count, count))
    sup = spread if top_k == 1 else _confident_and_wrong(entropy, count)
    inf = tidy(entropy.uniform(top_k + 1, count))
    infimal, published = tidy(sup - inf), tidy(sup - corner)
    needed = (checks.CONTINUOUS, checks.CONCAVE, checks.STRICT, *([checks.CORNER] * (top_k > 1)))
    symmetric = Premise("symmetric", "proved", "the forecast enters H only through sums over all classes")
    sums = {term.symbol: SUM(term.f) for term in entropy.terms}
    result = Derivation(
        entropy,
        entropy.outer.subs(sums),
        _score(entropy),
        sup,
        inf,
        infimal,
        published,
        None if infimal in (0, sympy.oo) else tidy(published / infimal),
        _cost_penalty(entropy),
        (symmetric, *map(checks.unknown, needed)),
    )
    yield result
    premises = [symmetric, checks.continuity(entropy, corner), *checks.concavity(entropy)]
    if top_k > 1:
        premises.append(checks.worst_at_corner(entropy, sup, classes, top_k))
    yield (
        premises[-1] if top_k > 1 and premises[-1].status == "refuted" else replace(result, premises=tuple(premises))
    )


def _score(entropy: Entropy) -> Expr:
    """S(p, y) = H + dH/dp_y - sum_j p_j dH/dp_j."""
    known: dict[Expr, Any] = {P: 1} | {term.f: term.symbol for term in entropy.terms}

    def total(f: Expr) -> Expr:
        parts = (part.as_independent(P, as_Add=False) for part in sympy.Add.make_args(sympy.expand_mul(f)))
        return sum(factor * known.get(sympy.powsimp(rest), SUM(rest)) for factor, rest in parts)

    score = entropy.outer + sum(
        entropy.outer.diff(term.symbol) * (term.f.diff(P).subs(P, OWN) - total(P * term.f.diff(P)))
        for term in entropy.terms
    )
    return tidy(sympy.expand_mul(score)).subs({term.symbol: SUM(term.f) for term in entropy.terms})


def _confident_and_wrong(entropy: Entropy, classes: Expr) -> Expr:
    """The score of a forecast that gives 1 to a wrong class."""
    sums = {term.symbol: term.ends[1] + (classes - 1) * term.ends[0] for term in entropy.terms}
    steps = [entropy.outer.diff(term.symbol).subs(sums) * (term.slopes[0] - term.slopes[1]) for term in entropy.terms]
    worst = entropy.outer.subs(sums) + sum(steps)
    if worst.has(sympy.nan, sympy.zoo):
        raise RuleError("the rule's worst value could not be derived")
    return tidy(worst)


def _cost_penalty(entropy: Entropy) -> Expr:
    """For two classes, with the penalty times the loss of the Bayes action.

    At the cut-off the two classes score |dH/dp| apart, and the cheaper error must make up for that.
    """
    on_two = entropy.outer.subs({term.symbol: term.f + term.f.subs(P, 1 - P) for term in entropy.terms})
    slope = on_two.diff(P).subs(P, FP / (FP + FN)).replace(lambda e: e.is_Add, sympy.together)
    return sympy.Abs(sympy.factor(sympy.logcombine(sympy.expand_log(slope))), evaluate=False) / sympy.Min(FP, FN)
