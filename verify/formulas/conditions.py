"""When an action is the only best one at some probability of two labels, as the shortest condition that is found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

import sympy

from decispec.verify.formulas.algebra import shortest
from decispec.verify.formulas.domain import Domain
from decispec.verify.formulas.polynomials import factors_of
from decispec.verify.symbolic.symbols import Expr

Clause = list[Expr]  # one of these is above 0


def ever_best(costs: Expr, action: int, domain: Domain) -> list[Clause]:
    """All of the clauses hold. `costs` is a matrix, (actions, 2)."""
    clauses = []
    for clause in _clauses(costs, action):
        if not any(domain.signs(each) == {1} for each in clause):
            clauses.append(list(dict.fromkeys(reduced(each, domain) for each in clause if 1 in domain.signs(each))))
    for _ in range(2):  # a clause that has become short may shorten those before it
        for clause in sorted(clauses, key=lambda each: -len(each)):
            if not clause:
                return [[]]
            clauses.remove(clause)
            if (shorter := _beside(clause, clauses, domain)) is not None:
                clauses.append(shorter)
    return clauses


def _clauses(costs: Expr, action: int) -> Iterator[Clause]:
    """Each rival is beaten on an interval. Intervals have a point in common if each two of them do (Helly, 1923)."""
    savings = [list(costs[rival, :] - costs[action, :]) for rival in range(costs.rows) if rival != action]
    yield from savings
    for (early_at_0, early_at_1), (late_at_0, late_at_1) in permutations(savings, 2):
        # One is beaten up to a cut-off, and the other from a cut-off on: those must be in the right order.
        yield [early_at_1, late_at_0, early_at_0 * late_at_1 - late_at_0 * early_at_1]


def _beside(clause: Clause, others: list[Clause], domain: Domain) -> Clause | None:
    """What it adds to the others. None if they imply it."""
    if any(set(other) <= set(clause) for other in others):
        return None
    for other in others:
        domain = domain.given(other[0]) if len(other) == 1 else domain
    kept = [reduced(each, domain) for each in clause]
    for each in list(kept):
        rest = [other for other in kept if other is not each]
        unless = domain
        for other in rest:
            unless = unless.given(-other, is_strict=False)
        signs = unless.signs(each)
        if signs == {1}:
            return None
        if 1 not in signs:
            kept = rest
    return kept


def reduced(expr: Expr, domain: Domain) -> Expr:
    """A polynomial that is above 0 exactly where the expression is, without the factors that make no difference."""
    sign, factors = factors_of(expr)
    product, weak = sympy.Integer(sign), []
    for base, power in factors:
        factor = base if power % 2 else base**2
        signs = domain.signs(factor) - ({0} if power < 0 else set())
        if signs in ({1}, {-1}):
            product *= min(signs)
        elif signs in ({0, 1}, {0, -1}):
            product *= sum(signs)
            weak.append(sum(signs) * factor)
        else:
            product *= factor
    return product * sympy.Mul(*(each for each in weak if domain.given(product).signs(each) != {1}))


def inequality(expr: Expr, domain: Domain, inputs: Sequence[Expr], is_strict: bool) -> Expr:
    """`expr > 0`, or `>= 0`: solved for an input where it can be, and else with no minus on either side."""
    above, below = (sympy.Gt, sympy.Lt) if is_strict else (sympy.Ge, sympy.Le)
    for symbol, root, side in domain.solutions(expr, inputs):
        return (above if side > 0 else below)(symbol, shortest(root), evaluate=False)
    terms = sympy.Add.make_args(sympy.expand(expr))
    right = -sympy.Add(*(term for term in terms if term.could_extract_minus_sign()))
    left = sympy.Add(*terms) + right
    return below(right, left, evaluate=False) if left.is_number else above(left, right, evaluate=False)
