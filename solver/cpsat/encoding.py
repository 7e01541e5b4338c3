"""Slots, options and limits as a CP-SAT model. A space adds its own structure to it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from ortools.sat.python import cp_model

from decispec.solver.arrays import Floats, Ints, Shape
from decispec.solver.constraints.limits import SMALL, Limit
from decispec.solver.cpsat.model import Model
from decispec.solver.objectives import Costs

_LIMB = 1 << 20
Literal = cp_model.BoolVarT
Terms = Sequence[tuple[Literal, int]]


class Encoding:
    """A model in which limits can be put on how often each label occurs."""

    def __init__(self, labels: int, longest: int, model: cp_model.CpModel | None = None) -> None:
        """Several heads share one `model`."""
        self.model = Model() if model is None else model
        self.longest = longest  # the most that one variable may count
        self.occurrences: list[list[Literal]] = [[] for _ in range(labels)]
        self._present: dict[int, Literal] = {}

    def one_of(self, literals: Sequence[Literal]) -> Literal:
        """A literal for `one of these holds`, where at most one can."""
        if len(literals) == 1:
            return literals[0]
        either = self.model.new_bool_var("")
        self.model.add_exactly_one([~either, *literals])
        return either

    def present(self, label: int) -> Literal:
        if label not in self._present:
            occurrences = self.occurrences[label]
            if self.longest == 1 and len(occurrences) == 1:
                return occurrences[0]
            self._present[label] = present = self.model.new_bool_var("")
            self.model.add(sum(occurrences) >= present)
            for each in occurrences:
                self.model.add(each <= self.longest * present)
        return self._present[label]

    def add_limit(self, limit: Limit) -> None:
        terms = [
            (variable, weight)
            for label, weight in limit.terms.items()
            for variable in ([self.present(label)] if limit.presence else self.occurrences[label])
        ]
        self.add_range(terms, limit.low, limit.high)

    def add_range(self, terms: Terms, low: int | None, high: int | None) -> None:
        if high is not None:
            self._add_ceiling(terms, high)
        if low is not None:
            self._add_ceiling([(variable, -weight) for variable, weight in terms], -low)

    def _add_ceiling(self, terms: Terms, bound: int) -> None:
        """Weights too large for int64 are added limb by limb, with carries, and so stay exact."""
        reach = len(terms) * self.longest + 2
        carry: Terms = []
        while sum(abs(weight) for _, weight in terms) * self.longest + abs(bound) >= SMALL and any(
            abs(number) > _LIMB for number in (bound, *(weight for _, weight in terms))
        ):
            following = self.model.new_int_var(-reach, reach, "")
            low = [(variable, weight % _LIMB) for variable, weight in terms]
            self._add_sum([*low, *carry, (following, -_LIMB)], bound % _LIMB)
            terms, bound = [(variable, weight // _LIMB) for variable, weight in terms], bound // _LIMB
            carry = [(following, 1)]
        self._add_sum([*terms, *carry], bound)

    def _add_sum(self, terms: Terms, bound: int) -> None:
        variables, weights = [term[0] for term in terms], [term[1] for term in terms]
        self.model.add(cp_model.LinearExpr.weighted_sum(variables, weights) <= bound)


class CountEncoding(Encoding):
    """Outputs of any size, known only by how often each label occurs in them."""

    def __init__(self, labels: int, limits: Sequence[Limit], model: cp_model.CpModel | None = None) -> None:
        bounds = [abs(bound) for limit in limits for bound in (limit.low, limit.high) if bound]
        super().__init__(labels, longest=min(100_000 + sum(bounds), 1 << 22), model=model)
        self.counts = [self.new_count() for _ in range(labels)]
        self.occurrences = [[count] for count in self.counts]

    def new_count(self) -> cp_model.IntVar:
        return self.model.new_int_var(0, self.longest, "")


class PickEncoding(Encoding):
    """Outputs of one shape, with a literal for each option of each slot. It is built once, and copied for each row."""

    def __init__(self, labels: int, occurrences: Ints, shape: Shape, model: cp_model.CpModel | None = None) -> None:
        """`occurrences` is (slots, options): the label that each pick is an occurrence of, or -1."""
        super().__init__(labels, longest=1, model=model)
        self.shape = shape
        self.picks = [self._add_slot(row) for row in occurrences.tolist()]
        self.literals = np.array([[literal.index for literal in slot] for slot in self.picks])
        self.pair_literals: Ints = np.zeros(0, int)

    def _add_slot(self, labels: Sequence[int]) -> list[Literal]:
        options: list[Literal]
        if len(labels) == 2:
            second = self.model.new_bool_var("")
            options = [~second, second]
        else:
            options = [self.model.new_bool_var("") for _ in labels]
            self.model.add_exactly_one(options)
        for label, literal in zip(labels, options, strict=True):
            if label >= 0:
                self.occurrences[label].append(literal)
        return options

    def add_pairs(self) -> None:
        """A unit of flow from each slot's pick to the next one's."""
        indices = []
        for here, there in pairwise(self.picks):
            flows = [[self.model.new_bool_var("") for _ in there] for _ in here]
            for ends, groups in ((here, flows), (there, zip(*flows, strict=True))):
                for literal, group in zip(ends, groups, strict=True):
                    self.model.add_exactly_one([~literal, *group])
            indices += [flow.index for row in flows for flow in row]
        self.pair_literals = np.array(indices, int)

    def write_row(self, model: cp_model.CpModel, costs: Costs) -> tuple[Ints, Floats]:
        """Put one row's forbidden parts and size into a copy of the model. Returns the literals that cost something.

        A literal is listed once for each of its terms.
        """
        terms = costs.terms(0)
        literals = np.tile(self.literals.ravel(), len(terms.tables))
        values = np.where(costs.table == np.inf, np.inf, terms.tables).ravel()
        if terms.pairs is not None:
            literals = np.concatenate([literals, self.pair_literals])
            values = np.concatenate([values, np.tile(terms.pairs.ravel(), len(self.picks) - 1)])
        if (forbidden := values == np.inf).any():
            model.proto.constraints.add().bool_and.literals.extend((~literals[forbidden]).tolist())
        if costs.sizes is not None:
            size = model.proto.constraints.add().linear
            size.vars.extend(self.literals[:, 1].tolist())
            size.coeffs.extend([1] * len(self.literals))
            size.domain.extend([int(costs.sizes[0])] * 2)
        priced = ~forbidden & (values != 0)
        return literals[priced], values[priced]

    def read(self, solution: Ints) -> Ints:
        picks: Ints = holds(self.literals, solution).argmax(1)
        return picks


def holds(literals: Ints, solution: Ints) -> Ints:
    """CP-SAT writes the negation of variable i as ~i."""
    values = solution[np.maximum(literals, ~literals)]
    return np.where(literals >= 0, values, 1 - values)
