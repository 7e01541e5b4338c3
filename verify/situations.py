"""Which conditions on a row's inputs can hold together: inputs on which they do, or the proof that there are none."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.outputs.base import UndecidedError
from decispec.spec.arithmetic import syntax_tree
from decispec.spec.conditions import COMPARISONS, Among, Comparison, Condition, Test, Verdict
from decispec.spec.fields import LARGEST
from decispec.spec.forbid import Ban
from decispec.spec.model import Spec
from decispec.spec.sections.inputs import Input
from decispec.spec.texts import Texts
from decispec.verify import budgets
from decispec.verify.ranges import tried_inputs

RowInputs = dict[str, float | str]
Wanted = Callable[[Mask], Mask]  # from (rows, conditions), true where each holds, to (rows,)


def forbidden(bans: Sequence[Ban], holds: Mask, actions: int) -> Mask:
    """(rows, actions), from (rows, bans)."""
    found = np.zeros((len(holds), actions), bool)
    for ban, column in zip(bans, holds.T, strict=True):
        found[:, ban.actions] |= column[:, None]
    return found


def bans_at(spec: Spec, inputs: Mapping[str, float | str]) -> list[Ban]:
    """Those that hold for one row."""
    numbers = {name: value for name, value in inputs.items() if not isinstance(value, str)}
    texts = {name: Texts(np.zeros(1, int), [value]) for name, value in inputs.items() if isinstance(value, str)}
    return [ban for ban in spec.bans if ban.condition.on(numbers, texts).holds.any()]


class _Line(NamedTuple):
    """Arithmetic that is affine in its one input."""

    slope: Fraction
    height: Fraction


def _line(node: ast.expr | None) -> _Line | None:
    match node:
        case ast.Constant(value=int() | float() as value):
            return _Line(Fraction(), Fraction(value))
        case ast.Name():
            return _Line(Fraction(1), Fraction())
        case ast.UnaryOp(op=op, operand=operand) if inner := _line(operand):
            return _Line(-inner.slope, -inner.height) if isinstance(op, ast.USub) else inner
        case ast.BinOp(left=left, op=op, right=right) if (a := _line(left)) and (b := _line(right)):
            if isinstance(op, ast.Add | ast.Sub):
                sign = 1 if isinstance(op, ast.Add) else -1
                return _Line(a.slope + sign * b.slope, a.height + sign * b.height)
            if isinstance(op, ast.Mult) and not (a.slope and b.slope):
                return _Line(a.slope * b.height + b.slope * a.height, a.height * b.height)
            if isinstance(op, ast.Div) and b.height and not b.slope:
                return _Line(a.slope / b.height, a.height / b.height)
    return None


def cuts_of(test: Test) -> list[float] | None:
    """Where a test of one input changes its verdict. None if that is not known."""
    if not isinstance(test, Comparison):
        return [] if isinstance(test, Among) else None
    line = _line(syntax_tree(f"({test.left}) - ({test.right})")) if len(test.inputs) <= 1 else None
    if line is None:
        return None
    return [float(-line.height / line.slope)] if abs(line.height) < abs(line.slope) * Fraction(LARGEST) else []


def _around(cuts: Sequence[float]) -> list[float]:
    """Some numbers on, next to and between the cuts, the plainest first."""
    cuts = sorted(set(cuts))
    beyond = [cut + step for cut in cuts for step in (1, -1, abs(cut), -abs(cut))]
    beside = [cut + step * math.ulp(cut) for cut in cuts for step in (1, -1, 2, -2)]
    return [*beyond, *((low + high) / 2 for low, high in pairwise(cuts)), *cuts, *beside]


def _firsts(table: Mask) -> Ints:
    """The first of each set of equal rows."""
    packed = np.ascontiguousarray(np.packbits(np.column_stack([table, np.ones(len(table), bool)]), axis=1))
    return np.sort(np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1])


class Situations:
    """A test of one input cuts that input's range into a few classes, and one value stands for each.

    Any other test may come out either way, as far as a proof knows. Examples for those are drawn at random.
    """

    def __init__(self, inputs: Mapping[str, Input], conditions: Sequence[Condition]) -> None:
        self._inputs, self._conditions = inputs, conditions
        self._cuts = {test: cuts_of(test) for condition in conditions for test in condition.tests()}
        self._hard = [test for test, cuts in self._cuts.items() if cuts is None]
        self._values = {name: self._values_of(name) for name in inputs}

    @staticmethod
    def of(spec: Spec) -> Situations:
        return Situations(spec.declared_inputs, [ban.condition for ban in spec.bans])

    def find(self, wanted: Wanted) -> RowInputs | None:
        """Valid inputs on which the conditions hold as wanted. None is proved. Raises UndecidedError."""
        places, holds = self._examples
        if (found := wanted(holds)).any():
            return self._row(places, int(found.argmax()))
        if wanted(self._possible).any():
            raise UndecidedError
        return None

    def examples(self) -> Iterator[tuple[Mask, RowInputs]]:
        """One for each way in which the conditions were seen to come out."""
        places, holds = self._examples
        for row in _firsts(holds).tolist():
            yield holds[row], self._row(places, row)

    def _values_of(self, name: str) -> list[Any]:
        declared = self._inputs[name]
        if declared.is_text:
            named = [value for test in self._cuts if isinstance(test, Among) for value in test.values if value]
            listed = [value for each in self._inputs.values() for value in each.values or ()]
            unnamed = "other" + "_" * max(map(len, named)) if "other" in named else "other"
            return list(dict.fromkeys(declared.values or [unnamed, *named, *listed, "another"]))
        cuts = [cut for test, own in self._cuts.items() if name in test.inputs for cut in own or ()]
        usual = [each[name] for each in tried_inputs({name: declared})]
        return list(dict.fromkeys(declared.nearest(value) for value in (*usual[:7], *_around(cuts), *usual)))

    def _row(self, places: Mapping[str, Ints], row: int) -> RowInputs:
        return {name: self._values[name][places[name][row]] for name in self._inputs}

    def _run(self, test: Test, places: Mapping[str, Ints]) -> Verdict:
        numbers: dict[str, Floats] = {}
        texts: dict[str, Texts] = {}
        for name in test.inputs:
            if self._inputs[name].is_text:
                texts[name] = Texts(places[name], self._values[name])
            else:
                numbers[name] = np.array(self._values[name])[places[name]]
        return test.run(numbers, texts)

    def _classes(self, name: str) -> Ints:
        """The first of the values with each set of verdicts."""
        places = np.arange(len(self._values[name]))
        tests = [test for test, cuts in self._cuts.items() if cuts is not None and name in test.inputs]
        verdicts = [side for test in tests for side in self._run(test, {name: places})]
        return _firsts(np.reshape(verdicts, (-1, len(places))).T.astype(bool))

    def _grid(self, more_axes: Sequence[int] = ()) -> tuple[dict[str, Ints], list[Ints]]:
        """Every mix of the inputs' classes, and of some more choices. Raises UndecidedError if they are too many."""
        classes = [self._classes(name) for name in self._inputs]
        sizes = [*map(len, classes), *more_axes]
        if math.prod(sizes) > budgets.MOST_SITUATIONS:
            raise UndecidedError
        rest, digits = np.arange(math.prod(sizes)), list[Ints]()
        for size in sizes:
            rest, digit = np.divmod(rest, size)
            digits.append(digit)
        places = {name: own[digit] for name, own, digit in zip(self._inputs, classes, digits, strict=False)}
        return places, digits[len(classes) :]

    def _judged(self, verdicts: Mapping[Test, Verdict], rows: int) -> tuple[Mask, Mask]:
        """Where each condition holds, and the rows on which all are decided."""
        holds, is_valid = np.zeros((rows, len(self._conditions)), bool), np.ones(rows, bool)
        for i, condition in enumerate(self._conditions):
            verdict = condition.judge(verdicts.__getitem__)
            holds[:, i] = verdict.holds
            is_valid &= verdict.holds | verdict.fails
        return holds, is_valid

    @cached_property
    def _examples(self) -> tuple[dict[str, Ints], Mask]:
        rng, draws = np.random.default_rng(0), budgets.DRAWN_SITUATIONS
        places: dict[str, Ints] = {name: rng.integers(len(values), size=draws) for name, values in self._values.items()}
        with suppress(UndecidedError):
            grid, _ = self._grid()
            places = {name: np.append(grid[name], drawn) for name, drawn in places.items()}
        rows = max(map(len, places.values()), default=1)
        holds, is_valid = self._judged({test: self._run(test, places) for test in self._cuts}, rows)
        return {name: own[is_valid] for name, own in places.items()}, holds[is_valid]

    @cached_property
    def _possible(self) -> Mask:
        """(mixes, conditions): all that may happen, and perhaps more."""
        compared = {test: _as_threshold(test) for test in self._hard}
        thresholds: dict[object, list[float]] = {}
        for each in compared.values():
            thresholds.setdefault(each.subject, []).append(each.at)
        outcomes = {subject: np.array(_on_and_between(own)) for subject, own in thresholds.items()}
        places, digits = self._grid([len(own) for own in outcomes.values()])
        values = {subject: own[digit] for (subject, own), digit in zip(outcomes.items(), digits, strict=True)}
        verdicts = {test: self._run(test, places) for test in self._cuts if test not in compared}
        for test, (subject, sign, at) in compared.items():
            holds = COMPARISONS[sign](values[subject], at)
            verdicts[test] = Verdict(holds, ~holds)
        holds, is_valid = self._judged(verdicts, max(map(len, [*places.values(), *digits]), default=1))
        return holds[is_valid]


class _Threshold(NamedTuple):
    """A test as that of some unknown number. Tests with the same subject are of the same number."""

    subject: object
    sign: str
    at: float


def _as_threshold(test: Test) -> _Threshold:
    if not isinstance(test, Comparison):
        return _Threshold(frozenset(test.inputs), "==", 0.0)
    if not isinstance(test.right, str):
        return _Threshold(test.left, test.sign, test.right)
    turned = test.sign.translate(str.maketrans("<>", "><"))
    if not isinstance(test.left, str):
        return _Threshold(test.right, turned, test.left)
    pair = test.left, test.right
    return _Threshold(tuple(sorted(pair)), test.sign if pair[0] <= pair[1] else turned, 0.0)


def _on_and_between(thresholds: Sequence[float]) -> list[float]:
    ends = sorted(set(thresholds))
    return [-math.inf, *ends, *(math.nextafter(end, math.inf) for end in ends)]
