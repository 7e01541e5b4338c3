"""From an entropy to the endpoints of its rule's scores, and the least penalty that parts them.

docs/penalties.md states the theorem and proves it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy

from decispec.verify.symbolic import proofs, refutations
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Expr, K, P, entropy_of, tidy
from decispec.verify.symbolic.premises import CONCAVE, CONTINUOUS, CORNER, STRICT, SYMMETRIC, Premise, unknown

OWN = sympy.Symbol("p_y", positive=True)  # the probability of the true class
FP, FN = sympy.symbols("fp fn", positive=True)  # the costs of a false positive and a false negative
SUM = sympy.Function("sum")  # over the classes; only for display

_SYMMETRY = Premise(SYMMETRIC, "proved", "the forecast enters H only through sums over all classes")


@dataclass(frozen=True)
class Derivation:
    """A rule's formulas, which hold if its premises do."""

    entropy: Entropy
    formula: Expr  # H, with its sums written out
    score: Expr  # S(p, y), likewise
    sup_correct: Expr
    inf_incorrect: Expr
    infimal_penalty: Expr
    published_penalty: Expr
    ratio: Expr  # published / infimal, or None
    cost_penalty: Expr  # for two classes, in FP and FN
    premises: tuple[Premise, ...]

    def premise(self, name: str) -> Premise:
        return next(premise for premise in self.premises if premise.name == name)


def stages(definition: Definition, classes: int | None, top_k: int) -> Iterator[Derivation | Premise]:
    """Ever fuller results, so that a time-out loses only proofs. A refuted premise ends them."""
    entropy = entropy_of(definition)
    if refuted := refutations.refute_entropy(entropy, classes):
        yield refuted
        return
    if definition.name is None and refutations.overflows(entropy, classes):
        raise RuleError("it is not a finite number in float64 at a uniform forecast")
    count = K if classes is None else sympy.Integer(classes)
    result = _formulas(entropy, count, top_k)
    yield result

    premises = [_SYMMETRY, proofs.continuity(entropy, entropy.uniform(1, count)), *proofs.concavity(entropy)]
    if top_k > 1:
        proved = proofs.worst_at_corner(entropy, result.sup_correct)
        if not proved and (refuted := refutations.refute_corner(entropy, result.sup_correct, classes, top_k)):
            yield refuted
            return
        premises.append(proved or unknown(CORNER))
    yield replace(result, premises=tuple(premises))


def _formulas(entropy: Entropy, classes: Expr, top_k: int) -> Derivation:
    """With the premises still unknown."""
    sup = tidy(entropy.uniform(classes, classes)) if top_k == 1 else _confident_and_wrong(entropy, classes)
    inf = tidy(entropy.uniform(top_k + 1, classes))
    infimal = tidy(sup - inf)
    published = tidy(sup - entropy.uniform(1, classes))
    needed = [CONTINUOUS, CONCAVE, STRICT] if top_k == 1 else [CONTINUOUS, CONCAVE, STRICT, CORNER]
    return Derivation(
        entropy=entropy,
        formula=_written_out(entropy.outer, entropy),
        score=_written_out(_score(entropy), entropy),
        sup_correct=sup,
        inf_incorrect=inf,
        infimal_penalty=infimal,
        published_penalty=published,
        ratio=None if infimal in (0, sympy.oo) else tidy(published / infimal),
        cost_penalty=_cost_penalty(entropy),
        premises=(_SYMMETRY, *map(unknown, needed)),
    )


def _written_out(expr: Expr, entropy: Entropy) -> Expr:
    return expr.subs({term.symbol: SUM(term.f) for term in entropy.terms})


def _score(entropy: Entropy) -> Expr:
    """S(p, y) = H + dH/dp_y - sum_j p_j dH/dp_j (Savage, 1971)."""
    known_sums = {P: 1} | {term.f: term.symbol for term in entropy.terms}

    def sum_over_classes(f: Expr) -> Expr:
        total = 0
        for part in sympy.Add.make_args(sympy.expand_mul(f)):
            factor, rest = part.as_independent(P, as_Add=False)
            total += factor * known_sums.get(sympy.powsimp(rest), SUM(rest))
        return total

    score = entropy.outer
    for term in entropy.terms:
        slope = term.f.diff(P)
        score += entropy.outer.diff(term.symbol) * (slope.subs(P, OWN) - sum_over_classes(P * slope))
    return tidy(sympy.expand_mul(score))


def _confident_and_wrong(entropy: Entropy, classes: Expr) -> Expr:
    """The score of a forecast that gives 1 to a wrong class."""
    sums = {term.symbol: term.ends[1] + (classes - 1) * term.ends[0] for term in entropy.terms}
    worst = entropy.outer.subs(sums)
    for term in entropy.terms:
        worst += entropy.outer.diff(term.symbol).subs(sums) * (term.slopes[0] - term.slopes[1])
    if worst.has(sympy.nan, sympy.zoo):
        raise RuleError("the rule's worst value could not be derived")
    return tidy(worst)


def _cost_penalty(entropy: Entropy) -> Expr:
    """For two classes, with the penalty times the loss of the Bayes action.

    At the cut-off the two classes score |dH/dp| apart, and the cheaper error must make up for that.
    """
    on_two = entropy.outer.subs({term.symbol: term.f + term.f.subs(P, 1 - P) for term in entropy.terms})
    slope = on_two.diff(P).subs(P, FP / (FP + FN))
    slope = slope.replace(lambda part: part.is_Add, sympy.together)
    slope = sympy.factor(sympy.logcombine(sympy.expand_log(slope)))
    return sympy.Abs(slope, evaluate=False) / sympy.Min(FP, FN)
