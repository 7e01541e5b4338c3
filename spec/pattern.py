"""Regular expressions over labels, as position (Glushkov) automata: no empty moves, no backtracking."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

MAX_TOKENS = 2000
MAX_DEPTH = 50
_TOKEN = re.compile(r'\s*(?:"((?:[^"\\]|\\.)+)"|([()|*+?.])|([^\s()|*+?."]+))')

States = frozenset[int]


class _Piece(NamedTuple):
    first: States
    last: States
    may_be_empty: bool


class LabelPattern:
    """State 0 is the start. State i > 0 has just read `reads[i]`; None stands for any label."""

    START: States = frozenset({0})

    def __init__(self, regex: str) -> None:
        self.reads: list[str | None] = [None]
        self.follows: list[set[int]] = [set()]
        self._tokens = _tokenise(regex)[::-1]
        whole = self._alternatives(0)
        if self._tokens:
            raise ValueError("a ')' closes nothing")
        self.follows[0] |= whole.first
        self.accepting = whole.last
        self.step = functools.lru_cache(maxsize=1 << 16)(self._step)

    def matches(self, labels: Iterable[str]) -> bool:
        return bool(functools.reduce(self.step, labels, self.START) & self.accepting)

    def _step(self, states: States, label: str) -> States:
        return frozenset(j for i in states for j in self.follows[i] if self.reads[j] in (None, label))

    def _next_is(self, operators: str) -> bool:
        return bool(self._tokens) and self._tokens[-1][0] in tuple(operators)

    def _link(self, before: States, after: States) -> None:
        for state in before:
            self.follows[state] |= after

    def _alternatives(self, depth: int) -> _Piece:
        if depth > MAX_DEPTH:
            raise ValueError(f"brackets nest at most {MAX_DEPTH} deep")
        piece = self._chain(depth)
        while self._next_is("|"):
            self._tokens.pop()
            other = self._chain(depth)
            piece = _Piece(piece.first | other.first, piece.last | other.last, piece.may_be_empty or other.may_be_empty)
        return piece

    def _chain(self, depth: int) -> _Piece:
        piece = self._repeated(depth)
        while self._tokens and not self._next_is("|)"):
            after = self._repeated(depth)
            self._link(piece.last, after.first)
            piece = _Piece(
                piece.first | after.first if piece.may_be_empty else piece.first,
                piece.last | after.last if after.may_be_empty else after.last,
                piece.may_be_empty and after.may_be_empty,
            )
        return piece

    def _repeated(self, depth: int) -> _Piece:
        piece = self._atom(depth)
        while self._next_is("*+?"):
            operator, _ = self._tokens.pop()
            if operator != "?":
                self._link(piece.last, piece.first)
            if operator != "+":
                piece = piece._replace(may_be_empty=True)
        return piece

    def _atom(self, depth: int) -> _Piece:
        if not self._tokens:
            raise ValueError("a label is missing at the end")
        operator, label = self._tokens.pop()
        if operator == "(":
            piece = self._alternatives(depth + 1)
            if not self._next_is(")"):
                raise ValueError("a '(' is never closed")
            self._tokens.pop()
            return piece
        if operator not in ("", "."):
            raise ValueError(f"a label is missing before {operator!r}")
        state = frozenset({len(self.reads)})
        self.reads.append(label or None)
        self.follows.append(set())
        return _Piece(state, state, False)


def _tokenise(regex: str) -> list[tuple[str, str]]:
    """(operator, label) pairs, of which one is empty."""
    tokens, at, regex = [], 0, regex.rstrip()
    while at < len(regex):
        match = _TOKEN.match(regex, at)
        if not match:
            raise ValueError("a quotation is empty or never closed")
        quoted, operator, bare = match.groups("")
        tokens.append((operator, bare or re.sub(r"\\(.)", r"\1", quoted)))
        if len(tokens) > MAX_TOKENS:
            raise ValueError(f"a pattern has at most {MAX_TOKENS} labels and operators")
        at = match.end()
    return tokens


@functools.lru_cache(maxsize=64)
def compile_pattern(regex: str) -> LabelPattern:
    """Raises ValueError, with the cause, on a malformed pattern."""
    return LabelPattern(regex)
