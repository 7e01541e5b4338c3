"""Positions of the keys in TOML text that is known to be valid. `tomllib` keeps none."""

from __future__ import annotations

import bisect
import re
import tomllib

from decispec.spec.errors import KeyPath

_TOKEN = re.compile(
    r'''#[^\n]*|"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|[][{}=,\n]|[^][{}=,\s"'#]+''',
    re.DOTALL,
)


def toml_positions(text: str) -> dict[KeyPath, tuple[int, int]]:
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    tokens = [match for match in _TOKEN.finditer(text + "\n") if match[0][0] != "#"][::-1]
    positions: dict[KeyPath, tuple[int, int]] = {(): (1, 1)}
    lengths: dict[KeyPath, int] = {}  # of the arrays of tables

    def mark(keys: KeyPath, offset: int) -> None:
        line = bisect.bisect_right(line_starts, offset)
        for n in range(1, len(keys) + 1):
            positions.setdefault(keys[:n], (line, offset - line_starts[line - 1] + 1))

    def key(end: str) -> tuple[list[str], int]:
        start = tokens[-1].start()
        while (token := tokens.pop())[0] != end:
            pass
        names, nested = [], tomllib.loads(f"{text[start : token.start()]} = 0")
        while isinstance(nested, dict):
            ((name, nested),) = nested.items()
            names.append(name)
        return names, start

    def pair(table: KeyPath) -> None:
        names, start = key("=")
        mark((*table, *names), start)
        value((*table, *names))

    def value(keys: KeyPath) -> None:
        opening, count = tokens.pop(), 0
        mark(keys, opening.start())
        if opening[0] not in ("[", "{"):
            while tokens[-1][0] not in ("]", "}", ",", "\n"):  # a date and a time
                tokens.pop()
            return
        while tokens[-1][0] not in ("]", "}"):
            if tokens[-1][0] in (",", "\n"):
                tokens.pop()
            elif opening[0] == "{":
                pair(keys)
            else:
                value((*keys, count))
                count += 1
        tokens.pop()

    table: KeyPath = ()
    while tokens:
        if tokens[-1][0] in ("\n", "]"):
            tokens.pop()
        elif tokens[-1][0] != "[":
            pair(table)
        else:
            tokens.pop()
            is_array = tokens[-1][0] == "[" and tokens.pop()
            (names, start), table = key("]"), ()
            for n, name in enumerate(names, 1):
                table = (*table, name)
                if is_array and n == len(names):
                    lengths[table] = lengths.get(table, 0) + 1
                if table in lengths:
                    table = (*table, lengths[table] - 1)
            mark(table, start)
    return positions
