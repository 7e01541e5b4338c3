"""TOML text to plain data, and the positions of its keys, which `tomllib` does not keep."""

from __future__ import annotations

import bisect
import re
import tomllib

from decispec.spec.errors import KeyPath
from decispec.spec.fields import Plain
from decispec.spec.source.syntax import START, ParseError, Position, too_deep

_TOKEN = re.compile(
    "|".join(
        (
            r"#[^\n]*",  # a comment
            r'"""(?:\\.|[^\\])*?"{3,5}',  # strings of several lines
            r"'{3}.*?'{3,5}",
            r'"(?:\\.|[^"\\])*"',  # strings of one line
            r"'[^']*'",
            r"[][{}=,\n]",  # punctuation
            r"""[^][{}=,\s"'#]+""",  # a bare key, a number or a date
        )
    ),
    re.DOTALL,
)


def parse_toml(text: str) -> dict[str, object]:
    try:
        return tomllib.loads(text, parse_float=Plain)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        cause = str(error).partition(" (at ")[0]
        place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        last_line = text.count("\n") + 1
        at = (int(place[1]), int(place[2])) if place else (last_line, 1)
        raise ParseError(f"not TOML: {cause}", "mend the syntax", at) from None


def toml_positions(text: str) -> dict[KeyPath, Position]:
    """The text must be valid TOML."""
    return _KeyScanner(text).scan()


class _KeyScanner:
    """Recursive descent over the tokens, which notes where each key and each item of an array starts."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        tokens = [token for token in _TOKEN.finditer(text + "\n") if not token[0].startswith("#")]
        self._tokens = tokens[::-1]  # the next one is last
        self._positions: dict[KeyPath, Position] = {(): START}
        self._array_lengths: dict[KeyPath, int] = {}  # of the arrays of tables

    def scan(self) -> dict[KeyPath, Position]:
        table: KeyPath = ()
        while self._tokens:
            if self._next_is("\n", "]"):
                self._tokens.pop()
            elif self._next_is("["):
                table = self._header()
            else:
                self._pair(table)
        return self._positions

    def _next_is(self, *texts: str) -> bool:
        return self._tokens[-1][0] in texts

    def _mark(self, keys: KeyPath, offset: int) -> None:
        line = bisect.bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1] + 1
        for length in range(1, len(keys) + 1):
            self._positions.setdefault(keys[:length], (line, column))

    def _header(self) -> KeyPath:
        """Reads `[a.b]` or `[[a.b]]`, and returns the table that it opens."""
        self._tokens.pop()
        is_array = self._next_is("[")
        if is_array:
            self._tokens.pop()
        names, start = self._key(until="]")
        table: KeyPath = ()
        for depth, name in enumerate(names, 1):
            table = (*table, name)
            if is_array and depth == len(names):
                self._array_lengths[table] = self._array_lengths.get(table, 0) + 1
            if table in self._array_lengths:
                table = (*table, self._array_lengths[table] - 1)
        self._mark(table, start)
        return table

    def _key(self, until: str) -> tuple[list[str], int]:
        """The parts of a dotted key, and its offset."""
        start = self._tokens[-1].start()
        while not self._next_is(until):
            self._tokens.pop()
        end = self._tokens.pop().start()
        nested = tomllib.loads(f"{self._text[start:end]} = 0")  # it knows the quoting
        names = []
        while isinstance(nested, dict):
            name, nested = nested.popitem()
            names.append(name)
        return names, start

    def _pair(self, table: KeyPath) -> None:
        names, start = self._key(until="=")
        self._mark((*table, *names), start)
        self._value((*table, *names))

    def _value(self, keys: KeyPath) -> None:
        opening = self._tokens.pop()
        self._mark(keys, opening.start())
        if opening[0] not in ("[", "{"):
            while not self._next_is("]", "}", ",", "\n"):  # a date and a time are two tokens
                self._tokens.pop()
            return
        items = 0
        while not self._next_is("]", "}"):
            if self._next_is(",", "\n"):
                self._tokens.pop()
            elif opening[0] == "{":
                self._pair(keys)
            else:
                self._value((*keys, items))
                items += 1
        self._tokens.pop()
