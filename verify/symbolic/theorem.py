"""From an entropy to the endpoints of its rule's scores, and the least penalty that parts them.

docs/penalties.md states the theorem and proves it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy

from decispec.verify.symbolic import proofs, refutations
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, entropy_of, tidy
from decispec.verify.symbolic.powers import substitute
from decispec.verify.symbolic.precise import sign_of_number
from decispec.verify.symbolic.premises import CONCAVE, CONTINUOUS, CORNER, STRICT, SYMMETRIC, Premise, unknown
from decispec.verify.symbolic.symbols import FN, FP, OWN, SUM, Expr, K, P

_MAX_DEGREE = 12  # beyond it, factoring is slow and shortens nothing
_CUT_OFF = FP / (FP + FN)  # where the Bayes action changes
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
    cost_penalty: Expr  # in FP and FN; None unless there are two classes
    premises: tuple[Premise, ...]

    def premise(self, name: str) -> Premise:
        return next(premise for premise in self.premises if premise.name == name)


def stages(definition: Definition, classes: int | None, top_k: int) -> Iterator[Derivation | Premise]:
    """Ever better results: formulas, proofs, and shorter formulas. A refuted premise ends them."""
    entropy = entropy_of(definition)
    count = K if classes is None else sympy.Integer(classes)
    is_users = definition.name is None  # the built-in rules are all proved, so none needs a search
    if is_users:
        if refuted := refutations.refute_entropy(entropy, classes):
            yield refuted
            return
        if refutations.overflows(entropy, classes):
            raise RuleError("it is not a finite number in float64 at a uniform forecast")
        if not all(refutations.is_finite_and_real(entropy.uniform(n, count)) for n in (1, top_k + 1, count)):
            raise RuleError("it is not a finite real number at a uniform forecast")
    result = _formulas(entropy, count, top_k)
    yield result

    continuous, concave, strict = proofs.prove_entropy(entropy, count)
    premises = [_SYMMETRY, continuous, concave, strict]
    if top_k > 1:
        proved = proofs.worst_at_corner(entropy, result.sup_correct, concave)
        if not proved and (refuted := refutations.refute_corner(entropy, result.sup_correct, classes, top_k)):
            yield refuted
            return
        premises.append(proved or unknown(CORNER))
    result = replace(result, premises=tuple(premises))
    yield result
    yield _tidied(result)


def _formulas(entropy: Entropy, classes: Expr, top_k: int) -> Derivation:
    """With the premises still unknown."""
    sup = entropy.uniform(classes, classes) if top_k == 1 else _confident_and_wrong(entropy, classes)
    inf = entropy.uniform(top_k + 1, classes)
    infimal = sup - inf
    published = sup - entropy.uniform(1, classes)
    needed = [CONTINUOUS, CONCAVE, STRICT] if top_k == 1 else [CONTINUOUS, CONCAVE, STRICT, CORNER]
    return Derivation(
        entropy=entropy,
        formula=_written_out(entropy.outer, entropy),
        score=_written_out(_score(entropy), entropy),
        sup_correct=sup,
        inf_incorrect=inf,
        infimal_penalty=infimal,
        published_penalty=published,
        ratio=_ratio(published, infimal),
        cost_penalty=_cost_penalty(slope_on_two(entropy, _CUT_OFF)) if classes == 2 else None,
        premises=(_SYMMETRY, *map(unknown, needed)),
    )


def _tidied(result: Derivation) -> Derivation:
    entropy = result.entropy
    sup = tidy(result.sup_correct)
    inf = tidy(result.inf_incorrect)
    infimal = tidy(sup - inf)
    published = tidy(result.published_penalty)
    ratio = _ratio(published, infimal)
    cost_penalty = result.cost_penalty
    if cost_penalty is not None and _degree(cost_penalty) <= _MAX_DEGREE:
        slope = slope_on_two(entropy, _CUT_OFF).replace(lambda part: part.is_Add, sympy.together)
        cost_penalty = _cost_penalty(sympy.factor(sympy.logcombine(sympy.expand_log(slope))))
    return replace(
        result,
        score=_written_out(tidy(sympy.expand_mul(_score(entropy))), entropy),
        sup_correct=sup,
        inf_incorrect=inf,
        infimal_penalty=infimal,
        published_penalty=published,
        ratio=None if ratio is None else tidy(ratio),
        cost_penalty=cost_penalty,
    )


def _degree(expr: Expr) -> Expr:
    """The largest numerator of an exponent."""
    return max((abs(power.exp.p) for power in expr.atoms(sympy.Pow) if power.exp.is_Rational), default=1)


def _ratio(published: Expr, infimal: Expr) -> Expr:
    """None where the infimal penalty is infinite, or may be 0."""
    return None if infimal.is_number and not sign_of_number(infimal) else published / infimal


def _written_out(expr: Expr, entropy: Entropy) -> Expr:
    return substitute(expr, {term.symbol: SUM(term.f) for term in entropy.terms})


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
        slope = sympy.powsimp(term.f.diff(P))
        score += entropy.outer.diff(term.symbol) * (substitute(slope, {P: OWN}) - sum_over_classes(P * slope))
    return score


def _confident_and_wrong(entropy: Entropy, classes: Expr) -> Expr:
    """The score of a forecast that gives 1 to a wrong class."""
    sums = {term.symbol: term.ends[1] + (classes - 1) * term.ends[0] for term in entropy.terms}
    worst = substitute(entropy.outer, sums)
    for term in entropy.terms:
        worst += substitute(entropy.outer.diff(term.symbol), sums) * (term.slopes[0] - term.slopes[1])
    if worst != sympy.oo and not refutations.is_finite_and_real(worst):
        raise RuleError("the rule's worst value could not be derived")
    return worst


def slope_on_two(entropy: Entropy, p: Expr) -> Expr:
    """dH/dp at the forecast (p, 1 - p)."""
    on_two = entropy.at([P, 1 - P])
    return substitute(on_two.diff(P), {P: p})


def _cost_penalty(slope: Expr) -> Expr:
    """With the penalty times the loss of the Bayes action.

    At the cut-off the two classes score |dH/dp| apart, and the cheaper error must make up for that.
    """
    return sympy.Abs(slope, evaluate=False) / sympy.Min(FP, FN)
