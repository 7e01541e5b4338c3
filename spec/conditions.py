"""Conditions on a row's inputs. As with arithmetic, the text is parsed and walked, never evaluated by Python."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decispec.spec.arithmetic import Value, evaluate, inputs_of, labels_of, syntax_tree, to_cell, with_params
from decispec.spec.texts import Texts

MAX_LENGTH = 10_000
_MAX_DEPTH = 40

Mask = NDArray[np.bool_]
COMPARISONS: dict[str, Callable[[Value, Value], Mask]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_SIGNS: dict[type[ast.cmpop], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_OWN_ESCAPES = re.compile(r"""\\[\\'"]""")  # those that stand for the character that they show
_DISGUISED_NUMBER = re.compile(r"00+|0[xob]\w+", re.IGNORECASE)  # a code such as 00, or the end of 1,000
_GRAMMAR = "a condition has comparisons, `in [...]`, `and`, `or`, `not` and brackets"


class Verdict(NamedTuple):
    """Where a condition holds, and where it fails. It does neither where it hangs on a number that is not finite."""

    holds: Mask
    fails: Mask


class Condition(ABC):
    """True or false of each row, in the three-valued logic of Kleene (1938), which is also SQL's."""

    @abstractmethod
    def judge(self, verdict_of: Callable[[Test], Verdict]) -> Verdict:
        """From the verdict on each of its tests."""

    @abstractmethod
    def tests(self) -> Iterator[Test]: ...

    def on(self, numbers: Mapping[str, Value], texts: Mapping[str, Texts]) -> Verdict:
        return self.judge(lambda test: test.run(numbers, texts))


class Test(Condition):
    """A condition with no other inside it."""

    @property
    @abstractmethod
    def inputs(self) -> set[str]: ...

    @abstractmethod
    def run(self, numbers: Mapping[str, Value], texts: Mapping[str, Texts]) -> Verdict: ...

    def judge(self, verdict_of: Callable[[Test], Verdict]) -> Verdict:
        return verdict_of(self)

    def tests(self) -> Iterator[Test]:
        yield self


@dataclass(frozen=True)
class Comparison(Test):
    """Of two pieces of arithmetic."""

    left: float | str
    sign: str  # a key of COMPARISONS
    right: float | str

    @property
    def inputs(self) -> set[str]:
        return inputs_of(self.left) | inputs_of(self.right)

    def run(self, numbers: Mapping[str, Value], texts: Mapping[str, Texts]) -> Verdict:
        left, right = evaluate(self.left, numbers), evaluate(self.right, numbers)
        is_known, holds = np.isfinite(left) & np.isfinite(right), COMPARISONS[self.sign](left, right)
        return Verdict(is_known & holds, is_known & ~holds)


@dataclass(frozen=True)
class Among(Test):
    """A text input has one of these values."""

    name: str
    values: tuple[str, ...]

    @property
    def inputs(self) -> set[str]:
        return {self.name}

    def run(self, numbers: Mapping[str, Value], texts: Mapping[str, Texts]) -> Verdict:
        holds = texts[self.name].among(set(self.values))
        return Verdict(holds, ~holds)


@dataclass(frozen=True)
class SameText(Test):
    """Two text inputs agree."""

    left: str
    right: str

    @property
    def inputs(self) -> set[str]:
        return {self.left, self.right}

    def run(self, numbers: Mapping[str, Value], texts: Mapping[str, Texts]) -> Verdict:
        left, right = texts[self.left], texts[self.right]
        holds = left.places_in(right.distinct) == right.codes
        return Verdict(holds, ~holds)


@dataclass(frozen=True)
class Not(Condition):
    """The opposite."""

    inner: Condition

    def judge(self, verdict_of: Callable[[Test], Verdict]) -> Verdict:
        inner = self.inner.judge(verdict_of)
        return Verdict(holds=inner.fails, fails=inner.holds)

    def tests(self) -> Iterator[Test]:
        return self.inner.tests()


@dataclass(frozen=True)
class AllOf(Condition):
    """Every part holds. `or` is written with this and `Not`."""

    parts: tuple[Condition, ...]

    def judge(self, verdict_of: Callable[[Test], Verdict]) -> Verdict:
        def both(one: Verdict, other: Verdict) -> Verdict:
            return Verdict(one.holds & other.holds, one.fails | other.fails)

        return reduce(both, (part.judge(verdict_of) for part in self.parts))

    def tests(self) -> Iterator[Test]:
        for part in self.parts:
            yield from part.tests()


def _all_of(parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else AllOf(tuple(parts))


def _any_of(parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else Not(AllOf(tuple(map(Not, parts))))


def _require_plain_reading(source: str) -> None:
    """Python reads some things otherwise than they look, and a rule would then silently miss its rows."""
    tokens = [each for each in tokenize.generate_tokens(io.StringIO(source).readline) if each.type != tokenize.NL]
    for token, following in pairwise(tokens):
        written = token.string
        if token.type == tokenize.COMMENT:
            raise ValueError(f"{written!r} would be left out as a comment; write comments outside the condition")
        if token.type == following.type == tokenize.STRING:
            raise ValueError(
                f"{written} and {following.string} would be joined; put a comma between two values, "
                "and double quotes around one that holds an apostrophe"
            )
        if token.type == tokenize.STRING and "\\" in _OWN_ESCAPES.sub("", written):
            raise ValueError(f"the backslash in {written} would be read as an escape; write it twice")
        if token.type == tokenize.NUMBER and _DISGUISED_NUMBER.fullmatch(written):
            raise ValueError(f"{written} would be read as {int(written, 0)}; write it so, or in quotes if it is text")


def parse_condition(text: str, text_inputs: Collection[str], params: Mapping[str, float]) -> Condition:
    """Raises ValueError for whatever is outside the grammar."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a condition is limited to {MAX_LENGTH:,} characters")
    if (tree := syntax_tree(f"({text}\n)")) is None:  # the brackets let it run over several lines
        raise ValueError(f"{text!r} cannot be read: {_GRAMMAR}, and equality is written ==")
    _require_plain_reading(f"({text}\n)")
    try:
        return _Parser(text_inputs, params).condition(tree, 0)
    except RecursionError:
        raise ValueError("this condition holds arithmetic that is too long") from None


@dataclass(frozen=True)
class _Parser:
    """It must know which inputs are text, since `a == b` is another test for those."""

    text_inputs: Collection[str]
    params: Mapping[str, float]

    def condition(self, node: ast.expr, depth: int) -> Condition:
        if depth > _MAX_DEPTH:
            raise ValueError(f"a condition nests at most {_MAX_DEPTH} deep")
        match node:
            case ast.BoolOp(op=op, values=values):
                parts = [self.condition(value, depth + 1) for value in values]
                return _all_of(parts) if isinstance(op, ast.And) else _any_of(parts)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Not(self.condition(operand, depth + 1))
            case ast.Compare(left=first, ops=ops, comparators=others):
                return _all_of([self._link(*link) for link in zip([first, *others], ops, others, strict=False)])
            case ast.Name(id=name):
                raise ValueError(f"{name!r} alone is no condition; compare it, as in `{name} == 1`")
        raise ValueError(f"{ast.unparse(node)!r} is not allowed: {_GRAMMAR}")

    def _link(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Condition:
        if isinstance(op, ast.In | ast.NotIn):
            listed = self._listed(left, right)
            return listed if isinstance(op, ast.In) else Not(listed)
        if type(op) not in _SIGNS:
            raise ValueError("`is` is not allowed: equality is written ==")
        sign = _SIGNS[type(op)]
        if self._text_input(right):
            left, right = right, left
        if not (name := self._text_input(left)):
            return Comparison(self._number(left), sign, self._number(right))
        if sign not in ("==", "!="):
            raise ValueError(f"{name!r} is text, which has no order; compare it with == or `in [...]`")
        other = self._text_input(right)
        same = SameText(name, other) if other else Among(name, (self._text(name, right),))
        return same if sign == "==" else Not(same)

    def _listed(self, left: ast.expr, right: ast.expr) -> Condition:
        if not isinstance(right, ast.List | ast.Tuple) or not right.elts:
            raise ValueError(f"`in` takes a list of one value or more, not {ast.unparse(right)!r}")
        if name := self._text_input(left):
            return Among(name, tuple(self._text(name, item) for item in right.elts))
        return _any_of([Comparison(self._number(left), "==", self._number(item)) for item in right.elts])

    def _text_input(self, node: ast.expr) -> str | None:
        return node.id if isinstance(node, ast.Name) and node.id in self.text_inputs else None

    @staticmethod
    def _text(name: str, node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and type(node.value) in (str, int):
            return str(node.value)
        raise ValueError(f"{name!r} is text; put {ast.unparse(node)} in quotes if it is one of its values")

    def _number(self, node: ast.expr) -> float | str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            raise ValueError(
                f"{node.value!r} is text, and only an input declared with `values` or `kind: text` can equal it"
            )
        cell = to_cell(ast.unparse(node))
        if labels_of(cell):
            raise ValueError("a condition reads a row's inputs, and not its probabilities")
        return with_params(cell, self.params)
