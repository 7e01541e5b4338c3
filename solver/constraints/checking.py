"""Whether constraints hold, on many decisions at once. It works from the spec, and never from the lowered limits."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from decispec.solver.arrays import Ints, Mask
from decispec.spec.constraints import (
    CONSTRAINTS,
    AnyOf,
    Constraint,
    Count,
    Excludes,
    Implies,
    Linear,
    Pattern,
    Transitions,
    exact,
)
from decispec.spec.kinds import Registry
from decispec.spec.pattern import compile_pattern

C = TypeVar("C", bound=Constraint)
_INT64_SAFE = 1 << 30  # weights that sum to less cannot overflow, however often their labels occur


def tally(values: Ints, bins: int) -> Ints:
    """(rows, bins): how often each of 0 .. bins - 1 stands in each row."""
    rows = len(values)
    flat = (values + bins * np.arange(rows)[:, None]).ravel()
    return np.bincount(flat, minlength=rows * bins).reshape(rows, bins)


@dataclass(frozen=True)
class Seen:
    """The labels in some decisions."""

    counts: Ints  # (rows, labels)
    in_order: Ints | None = None  # (rows, slots): the label at each position or word
    heads: Ints | None = None  # (rows, words)

    @cached_property
    def present(self) -> Mask:
        return self.counts > 0

    @property
    def sequences(self) -> Ints:
        if self.in_order is None:
            raise TypeError("the labels of this output have no order")
        return self.in_order

    @cached_property
    def under_words(self) -> Ints:
        """(rows, words, labels): how often each label hangs from each word. The root is no word."""
        if self.heads is None:
            raise TypeError("this output has no heads")
        (rows, words), labels = self.heads.shape, self.counts.shape[1]
        under = tally(self.heads * labels + self.sequences, (words + 1) * labels)
        return under.reshape(rows, words + 1, labels)[:, 1:]


class _Groups:
    """Several lists of columns, none empty, to be summed in one pass."""

    def __init__(self, groups: Sequence[Sequence[int]]) -> None:
        self._columns = np.array([column for group in groups for column in group], int)
        self._starts = np.cumsum([0, *map(len, groups)])[:-1]

    def sums(self, values: Ints | Mask) -> Ints:
        """(..., groups), from (..., columns)."""
        return np.add.reduceat(values.take(self._columns, -1), self._starts, -1, np.int64)


class Check(ABC, Generic[C]):
    """Tests all of an output's constraints of one kind."""

    def __init__(self, constraints: Sequence[C], index: Mapping[str, int]) -> None:
        self.constraints, self.index = constraints, index

    @abstractmethod
    def holds(self, seen: Seen) -> Mask:
        """(rows, ...): a row obeys the constraints if all of its entries are true."""

    def columns(self, names: Sequence[str]) -> list[int]:
        return [self.index[name] for name in names]


CHECKS: Registry[type[Check[Any]]] = Registry("check")


class Recheck:
    """Tests decisions against all of an output's constraints."""

    def __init__(self, constraints: Sequence[Constraint], index: Mapping[str, int]) -> None:
        by_kind: dict[str, list[Constraint]] = {}
        for constraint in constraints:
            by_kind.setdefault(constraint.kind, []).append(constraint)
        self._checks = [CHECKS.find(kind)(alike, index) for kind, alike in by_kind.items()]

    def holds(self, seen: Seen) -> Mask:
        obeyed = np.ones(len(seen.counts), bool)
        for check in self._checks:
            results = check.holds(seen)
            obeyed &= results.all(tuple(range(1, results.ndim)))
        return obeyed


class _Ranges:
    """The groups of labels that some `count` constraints count, each with its range."""

    def __init__(self, ranged: Sequence[tuple[Sequence[int], Count]]) -> None:
        self._groups = _Groups([group for group, _ in ranged])
        self._least = np.array([count.min or 0 for _, count in ranged])
        self._most = np.array([np.iinfo(np.int64).max if count.max is None else count.max for _, count in ranged])

    def holds(self, counts: Ints) -> Mask:
        sums = self._groups.sums(counts)
        return np.asarray(((sums >= self._least) & (sums <= self._most)).all(-1))


@CHECKS.register("count")
class CountCheck(Check[Count]):
    """Counts in the whole decision, and under each word."""

    def __init__(self, constraints: Sequence[Count], index: Mapping[str, int]) -> None:
        super().__init__(constraints, index)
        overall: list[tuple[Sequence[int], Count]] = []
        per_head: list[tuple[Sequence[int], Count]] = []
        for count in constraints:
            counted = range(len(index) or 1) if count.of is None else self.columns(count.of)
            if count.per == "label":
                overall += [([label], count) for label in counted]
            elif count.per == "head":
                per_head.append((counted, count))
            else:
                overall.append((counted, count))
        self._overall = _Ranges(overall) if overall else None
        self._per_head = _Ranges(per_head) if per_head else None

    def holds(self, seen: Seen) -> Mask:
        obeyed = np.ones(len(seen.counts), bool)
        if self._overall:
            obeyed &= self._overall.holds(seen.counts)
        if self._per_head:
            obeyed &= self._per_head.holds(seen.under_words).all(1)
        return obeyed


@CHECKS.register("implies")
class ImpliesCheck(Check[Implies]):
    """No label occurs without one that it implies."""

    @cached_property
    def _pairs(self) -> Ints:
        """(2, pairs): a label, and one that it implies."""
        return np.array([self.columns([each.if_, name]) for each in self.constraints for name in each.then]).T

    def holds(self, seen: Seen) -> Mask:
        premises, conclusions = self._pairs
        obeyed: Mask = seen.present.take(premises, 1) <= seen.present.take(conclusions, 1)
        return obeyed


@CHECKS.register("excludes")
class ExcludesCheck(Check[Excludes]):
    """No group has two labels that occur."""

    @cached_property
    def _groups(self) -> _Groups:
        return _Groups([self.columns(each.of) for each in self.constraints])

    def holds(self, seen: Seen) -> Mask:
        return self._groups.sums(seen.present) <= 1


@CHECKS.register("any_of")
class AnyOfCheck(Check[AnyOf]):
    """Each clause has a true literal. The columns are the labels' presences, and then their absences."""

    @cached_property
    def _groups(self) -> _Groups:
        def literals(clause: AnyOf) -> list[int]:
            return self.columns(clause.present) + [len(self.index) + at for at in self.columns(clause.absent)]

        return _Groups([literals(clause) for clause in self.constraints])

    def holds(self, seen: Seen) -> Mask:
        return self._groups.sums(np.hstack([seen.present, ~seen.present])) > 0


@CHECKS.register("linear")
class LinearCheck(Check[Linear]):
    """Sums in whole numbers of a unit that every weight and bound is a multiple of."""

    @cached_property
    def _whole(self) -> list[tuple[list[int], Ints, float, float]]:
        """For each constraint: its columns, their weights, and the least and the greatest sum."""
        whole = []
        for linear in self.constraints:
            numbers = [*linear.terms.values(), linear.min or 0, linear.max or 0]
            scale = math.lcm(*(exact(number).denominator for number in numbers))
            weights = [int(exact(weight) * scale) for weight in linear.terms.values()]
            dtype = np.int64 if sum(map(abs, weights)) < _INT64_SAFE else object
            least = -math.inf if linear.min is None else int(exact(linear.min) * scale)
            most = math.inf if linear.max is None else int(exact(linear.max) * scale)
            whole.append((self.columns(list(linear.terms)), np.array(weights, dtype), least, most))
        return whole

    def holds(self, seen: Seen) -> Mask:
        obeyed = np.ones(len(seen.counts), bool)
        for columns, weights, least, most in self._whole:
            sums = seen.counts[:, columns].astype(weights.dtype) @ weights
            obeyed &= (sums >= least) & (sums <= most)
        return obeyed


@CHECKS.register("transitions")
class TransitionsCheck(Check[Transitions]):
    """Looks each step up. A step from a to b is numbered a * labels + b."""

    def _numbered(self, pairs: Sequence[Sequence[str]]) -> list[int]:
        return [self.index[before] * len(self.index) + self.index[after] for before, after in pairs]

    @cached_property
    def _is_allowed(self) -> Mask:
        steps = np.arange(len(self.index) ** 2)
        is_allowed = np.ones(len(steps), bool)
        for each in self.constraints:
            is_allowed[self._numbered(each.forbid or ())] = False
            if each.allow is not None:
                is_allowed &= np.isin(steps, self._numbered(each.allow))
        return is_allowed

    def holds(self, seen: Seen) -> Mask:
        labels = seen.sequences
        results = [self._is_allowed.take(labels[:, :-1] * len(self.index) + labels[:, 1:])]
        for each in self.constraints:
            if each.start is not None:
                results.append(np.isin(labels[:, :1], self.columns(each.start)))
            if each.end is not None:
                results.append(np.isin(labels[:, -1:], self.columns(each.end)))
        return np.hstack(results)


@CHECKS.register("pattern")
class PatternCheck(Check[Pattern]):
    """Runs each pattern over each decision's names."""

    def holds(self, seen: Seen) -> Mask:
        patterns = [compile_pattern(each.regex) for each in self.constraints]
        decisions = np.array(list(self.index), object)[seen.sequences].tolist()
        return np.array([all(pattern.matches(names) for pattern in patterns) for names in decisions], bool)


CHECKS.require(CONSTRAINTS.kinds)
