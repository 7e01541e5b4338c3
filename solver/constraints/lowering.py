"""Each kind of constraint as the restrictions that kernels and CP-SAT take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from decispec.solver.arrays import Mask
from decispec.solver.constraints.limits import AllowedSteps, Limit, Restriction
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

Index = Mapping[str, int]  # each label's number; with no labels, every part is an occurrence of the one label 0
Lowered = Iterator[Restriction]

LOWERINGS: Registry[Callable[[Any, Index], Lowered]] = Registry("lowering")


def lower(constraint: Constraint, index: Index) -> Lowered:
    return LOWERINGS.find(constraint.kind)(constraint, index)


@LOWERINGS.register("count")
def _count(count: Count, index: Index) -> Lowered:
    labels = [index[name] for name in count.of] if count.of else list(range(len(index) or 1))
    groups = [[label] for label in labels] if count.per == "label" else [labels]
    for group in groups:
        yield Limit(dict.fromkeys(group, 1), count.min, count.max, per_head=count.per == "head")


@LOWERINGS.register("implies")
def _implies(implies: Implies, index: Index) -> Lowered:
    for name in dict.fromkeys(implies.then):
        if name != implies.if_:
            yield Limit({index[implies.if_]: 1, index[name]: -1}, None, 0, presence=True)


@LOWERINGS.register("excludes")
def _excludes(excludes: Excludes, index: Index) -> Lowered:
    yield Limit({index[name]: 1 for name in excludes.of}, None, 1, presence=True)


@LOWERINGS.register("any_of")
def _any_of(any_of: AnyOf, index: Index) -> Lowered:
    present = {index[name] for name in any_of.present}
    absent = {index[name] for name in any_of.absent}
    if not present & absent:  # else it always holds
        terms = dict.fromkeys(sorted(present), 1) | dict.fromkeys(sorted(absent), -1)
        yield Limit(terms, 1 - len(absent), None, presence=True)


@LOWERINGS.register("linear")
def _linear(linear: Linear, index: Index) -> Lowered:
    weights = {index[name]: exact(weight) for name, weight in linear.terms.items()}
    scale = math.lcm(*(weight.denominator for weight in weights.values()))
    common = math.gcd(*(int(weight * scale) for weight in weights.values())) or 1
    yield Limit(
        {label: int(weight * scale) // common for label, weight in weights.items()},
        None if linear.min is None else math.ceil(exact(linear.min) * scale / common),
        None if linear.max is None else math.floor(exact(linear.max) * scale / common),
    )


@LOWERINGS.register("transitions")
def _transitions(transitions: Transitions, index: Index) -> Lowered:
    def among(names: Sequence[str] | None) -> Mask:
        return np.array([names is None or label in names for label in index])

    listed = np.zeros((len(index), len(index)), bool)
    for before, after in transitions.allow or transitions.forbid or ():
        listed[index[before], index[after]] = True
    follow = ~listed if transitions.allow is None else listed
    yield AllowedSteps(among(transitions.start), follow, among(transitions.end))


@LOWERINGS.register("pattern")
def _pattern(pattern: Pattern, index: Index) -> Lowered:
    yield compile_pattern(pattern.regex)


LOWERINGS.require(CONSTRAINTS.kinds)
