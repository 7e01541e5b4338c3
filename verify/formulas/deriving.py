"""The worker: from a table of costs to its cut-offs, or to its regions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations

import sympy

from decispec.verify.formulas.algebra import Case, cases_of, exact, expression_of, shortest
from decispec.verify.formulas.conditions import ever_best, inequality
from decispec.verify.formulas.domain import Domain, Range
from decispec.verify.formulas.polynomials import factors_of
from decispec.verify.formulas.printing import printed
from decispec.verify.formulas.records import Derived, Entry, Piece, RawScale, Sheet, Task
from decispec.verify.symbolic import trees
from decispec.verify.symbolic.symbols import Expr

UNCALIBRATE = sympy.Function("uncalibrate")  # from a calibrated probability to the raw score, where no formula does it


def work(task: Task) -> Iterator[Derived]:
    """The conditions come last, so that the cut-offs are there if the work is stopped."""
    tables = [_Table(task, {})]
    if task["params"]:
        tables.append(_Table(task, task["params"]))
    sheets = [table.sheet() for table in tables]
    expressions = (tables[0].expression(*pair) for pair in combinations(range(len(task["cells"])), 2))
    derived: Derived = {
        "general": sheets[0],
        "at_params": sheets[1] if task["params"] else None,
        "trees": [None if each is None else trees.encode(each) for each in expressions],
    }
    yield derived
    if len(task["labels"]) == 2:
        for table, sheet in zip(tables[::-1], sheets[::-1], strict=True):
            sheet["best_if"] = [table.best_if(action) for action in range(len(task["cells"]))]
            yield derived


def _domain(task: Task) -> Domain:
    """The inputs stay in their ranges, and each param keeps its sign."""
    ranges = {name: Range(0 if x > 0 else None, 0 if x < 0 else None, True) for name, x in task["params"].items()}
    for name, (least, most) in task["inputs"].items():
        ranges[name] = Range(None if least is None else exact(least), None if most is None else exact(most))
    return Domain(tuple((sympy.Symbol(name), each) for name, each in ranges.items()))


def _cut_off(costs: Expr) -> Expr:
    """Where the lines of two actions cross, from their costs, (2, 2). None if they are parallel."""
    if_negative, if_positive = costs[1, 0] - costs[0, 0], costs[0, 1] - costs[1, 1]
    slope = if_negative + if_positive
    return None if factors_of(slope)[0] == 0 else shortest(if_negative / slope)


def _on_raw_scale(cut_off: Expr, scale: RawScale) -> Expr:
    """None where no score is that certain."""
    if cut_off.is_number and not 0 < cut_off < 1:
        return None
    odds = shortest(cut_off / (1 - cut_off) / sympy.Rational(scale["prior"]))
    if scale["line"] is None or (scale["line"] == [1, 0] and scale["is_probability"]):
        probability = shortest(odds / (1 + odds))
        return probability if scale["line"] else UNCALIBRATE(probability)
    slope, intercept = scale["line"]
    log_odds = sympy.log(odds, evaluate=False)
    score = (log_odds if slope == 1 else log_odds / slope) - intercept / slope
    return 1 / (1 + sympy.exp(-score, evaluate=False)) if scale["is_probability"] else score


class _Table:
    """The costs, with these values in the place of their params."""

    def __init__(self, task: Task, values: Mapping[str, float]) -> None:
        self._task, self._domain = task, _domain(task)
        self._costs = sympy.ImmutableMatrix([[expression_of(cell, values) for cell in row] for row in task["cells"]])
        self._inputs = [sympy.Symbol(name) for name in task["inputs"]]
        self._chances = [sympy.Symbol(f"P({label})") for label in task["labels"]]
        self._is_binary = len(task["labels"]) == 2
        self._known: dict[tuple[int, int], list[tuple[Case, Expr]]] = {}

    def sheet(self) -> Sheet:
        actions = range(self._costs.rows)
        if self._is_binary:
            return {"cutoffs": [self._cutoff(*pair) for pair in combinations(actions, 2)], "best_if": [], "regions": []}
        return {"cutoffs": [], "best_if": [], "regions": [self._wall(*pair) for pair in permutations(actions, 2)]}

    def expression(self, action: int, later: int) -> Expr:
        """The cut-off, or the wall between two regions, with all its pieces."""
        pieces = self._pieces(action, later)
        if all(formula is None for _, formula in pieces):
            return None
        formulas = [sympy.nan if formula is None else formula for _, formula in pieces]
        conditions = [*(self._where(case) for case, _ in pieces[:-1]), True]
        # Evaluated, it would join equal pieces by conditions that `trees` does not know.
        return sympy.Piecewise(*zip(formulas, conditions, strict=True), evaluate=False)

    def _pieces(self, action: int, rival: int) -> list[tuple[Case, Expr]]:
        if (action, rival) not in self._known:
            cases = cases_of(self._costs[[action, rival], :], self._domain)
            formula = _cut_off if self._is_binary else self._no_dearer
            self._known[action, rival] = [(case, formula(case.values)) for case in cases]
        return self._known[action, rival]

    def _where(self, case: Case) -> Expr:
        return sympy.And(*(inequality(each, self._domain, self._inputs, is_strict=False) for each in case.conditions))

    def _piece(self, case: Case, formula: Expr) -> Piece:
        return {
            "where": printed(self._where(case)) if case.conditions else None,
            "formula": None if formula is None else printed(formula),
            "raw": None,
            "below": None,
            "beaten_by": None,
        }

    def _cutoff(self, action: int, later: int) -> Entry:
        pieces = []
        for case, cut_off in self._pieces(action, later):
            pieces.append(piece := self._piece(case, cut_off))
            if cut_off is None:
                continue
            costs = case.values
            steeper = case.domain.signs((costs[0, 1] - costs[0, 0]) - (costs[1, 1] - costs[1, 0]))
            piece["below"] = action if -1 not in steeper else later if 1 not in steeper else None
            piece["beaten_by"] = self._cheaper_than(action, cut_off)
            if (scale := self._task["raw"]) and (raw := _on_raw_scale(cut_off, scale)) is not None:
                piece["raw"] = printed(raw)
        return {"actions": [action, later], "pieces": pieces}

    def _cheaper_than(self, action: int, probability: Expr) -> int | None:
        if not all(cell.is_Rational for cell in self._costs) or not 0 <= probability <= 1:
            return None
        risks = list(self._costs * sympy.Matrix([1 - probability, probability]))
        return risks.index(min(risks)) if min(risks) < risks[action] else None

    def _no_dearer(self, costs: Expr) -> Expr:
        """The first action's extra costs on the left, and the second's on the right."""
        left, right = [], []
        for label, chance in enumerate(self._chances):
            extra = shortest(costs[0, label] - costs[1, label])
            if 1 in self._domain.signs(extra):
                left.append(extra * chance)
            else:
                right.append(-extra * chance)
        return sympy.Le(sympy.Add(*left), sympy.Add(*right), evaluate=False)

    def _wall(self, action: int, rival: int) -> Entry:
        return {"actions": [action, rival], "pieces": [self._piece(*each) for each in self._pieces(action, rival)]}

    def best_if(self, action: int) -> Entry:
        cases = cases_of(self._costs, self._domain)
        conditions = [self._condition(case, action) for case in cases]
        if len(set(conditions)) == 1:
            cases, conditions = [cases[0]._replace(conditions=())], conditions[:1]
        return {"actions": [action], "pieces": list(map(self._piece, cases, conditions))}

    def _condition(self, case: Case, action: int) -> Expr:
        def above_zero(expr: Expr) -> Expr:
            return inequality(expr, self._domain, self._inputs, is_strict=True)

        return sympy.And(*(sympy.Or(*map(above_zero, each)) for each in ever_best(case.values, action, case.domain)))
