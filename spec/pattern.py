"""Regular expressions over labels, as position automata: no empty moves, no backtracking.

The construction is Glushkov's ("The abstract theory of automata", 1961), made during a recursive descent.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

MAX_TOKENS = 2000
MAX_DEPTH = 50
_QUOTED_LABEL = r'"((?:[^"\\]|\\.)+)"'
_OPERATOR = r"([()|*+?.])"
_BARE_LABEL = r'([^\s()|*+?."]+)'
_TOKEN = re.compile(rf"\s*(?:{_QUOTED_LABEL}|{_OPERATOR}|{_BARE_LABEL})")

States = frozenset[int]


class _Token(NamedTuple):
    """An operator or a label; the other is empty."""

    operator: str
    label: str


class _Fragment(NamedTuple):
    """A subexpression: the states in which a match of it can start and end, and whether it matches no labels at all."""

    first: States
    last: States
    nullable: bool


class LabelPattern:
    """The automaton of a pattern.

    State 0 is the start. State i > 0 has just read `reads[i]`, where None stands for any label,
    and may go on to the states in `follows[i]`.
    """

    START: States = frozenset({0})

    def __init__(self, regex: str) -> None:
        self.reads: list[str | None] = [None]
        self.follows: list[set[int]] = [set()]
        self._tokens = _tokenise(regex)[::-1]  # the next one is last
        whole = self._alternation(0)
        if self._tokens:
            raise ValueError("a ')' closes nothing")
        self.follows[0] |= whole.first
        self.accepting = whole.last
        self.step = functools.lru_cache(maxsize=1 << 16)(self._step)

    def matches(self, labels: Iterable[str]) -> bool:
        states = self.START
        for label in labels:
            states = self.step(states, label)
        return bool(states & self.accepting)

    def _step(self, states: States, label: str) -> States:
        return frozenset(j for i in states for j in self.follows[i] if self.reads[j] in (None, label))

    def _next_is(self, operators: str) -> bool:
        return bool(self._tokens) and self._tokens[-1].operator in tuple(operators)

    def _link(self, before: States, after: States) -> None:
        for state in before:
            self.follows[state] |= after

    def _alternation(self, depth: int) -> _Fragment:
        if depth > MAX_DEPTH:
            raise ValueError(f"brackets nest at most {MAX_DEPTH} deep")
        fragment = self._concatenation(depth)
        while self._next_is("|"):
            self._tokens.pop()
            other = self._concatenation(depth)
            fragment = _Fragment(
                first=fragment.first | other.first,
                last=fragment.last | other.last,
                nullable=fragment.nullable or other.nullable,
            )
        return fragment

    def _concatenation(self, depth: int) -> _Fragment:
        fragment = self._repetition(depth)
        while self._tokens and not self._next_is("|)"):
            after = self._repetition(depth)
            self._link(fragment.last, after.first)
            fragment = _Fragment(
                first=(fragment.first | after.first) if fragment.nullable else fragment.first,
                last=(fragment.last | after.last) if after.nullable else after.last,
                nullable=fragment.nullable and after.nullable,
            )
        return fragment

    def _repetition(self, depth: int) -> _Fragment:
        fragment = self._atom(depth)
        while self._next_is("*+?"):
            operator = self._tokens.pop().operator
            if operator != "?":
                self._link(fragment.last, fragment.first)
            if operator != "+":
                fragment = fragment._replace(nullable=True)
        return fragment

    def _atom(self, depth: int) -> _Fragment:
        if not self._tokens:
            raise ValueError("a label is missing at the end")
        operator, label = self._tokens.pop()
        if operator == "(":
            fragment = self._alternation(depth + 1)
            if not self._next_is(")"):
                raise ValueError("a '(' is never closed")
            self._tokens.pop()
            return fragment
        if operator not in ("", "."):
            raise ValueError(f"a label is missing before {operator!r}")
        state = frozenset({len(self.reads)})
        self.reads.append(label or None)
        self.follows.append(set())
        return _Fragment(first=state, last=state, nullable=False)


def _tokenise(regex: str) -> list[_Token]:
    regex = regex.rstrip()
    tokens = []
    at = 0
    while at < len(regex):
        match = _TOKEN.match(regex, at)
        if not match:
            raise ValueError("a quotation is empty or never closed")
        quoted, operator, bare = match.groups("")
        unescaped = re.sub(r"\\(.)", r"\1", quoted)
        tokens.append(_Token(operator, bare or unescaped))
        if len(tokens) > MAX_TOKENS:
            raise ValueError(f"a pattern has at most {MAX_TOKENS} labels and operators")
        at = match.end()
    return tokens


@functools.lru_cache(maxsize=64)
def compile_pattern(regex: str) -> LabelPattern:
    """Raises ValueError, with the cause, on a malformed pattern."""
    return LabelPattern(regex)
