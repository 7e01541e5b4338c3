"""A list or a mapping in a cell of text, as JSON, Python, numpy or Spark prints it. Nothing in it is run."""

from __future__ import annotations

import ast
import json
import re
from collections import deque
from typing import Any

OPENING = r"^\s*([\[{]|\(\s*\d+\s*,\s*\[|\(.*,\s.*\)|[A-Za-z_.]+\()"  # but not `(3)`, an accountant's minus
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\w+=(?:<[^>]*>)?|[\w.+-]+\(?|\S""", re.DOTALL)
_WRAPPER = re.compile(r"(\w+\.)?(array|tensor|DenseVector|(float|u?int)\d+|str_|bool_|Decimal)\(")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_WORDS = {"none": None, "null": None, "true": True, "false": False}


def parse_literal(text: str) -> Any:
    """Raises ValueError with the cause."""
    try:
        try:
            return STRICT_JSON.decode(text)
        except json.JSONDecodeError:
            tokens = deque(_TOKEN.findall(text))
        if "..." in tokens:
            raise ValueError("the list was cut short by `...` when it was printed; save it as Parquet or JSON Lines")
        value = _value(tokens)
        if not tokens:
            return value
    except (IndexError, SyntaxError, TypeError, RecursionError):
        pass
    raise ValueError(f'expected a JSON list such as ["a", "b"], found {text[:60]!r}')


def _distinct_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in mapping if keys.count(key) > 1)!r} is given twice")
    return mapping


STRICT_JSON = json.JSONDecoder(object_pairs_hook=_distinct_keys)


def _value(tokens: deque[str]) -> Any:
    token = tokens.popleft()
    if token in _CLOSERS:
        return _collection(tokens, _CLOSERS[token])
    if token == "set(":  # Python's empty set
        return _collection(tokens, ")")
    if _WRAPPER.fullmatch(token):
        value = _value(tokens)
        while tokens.popleft() != ")":  # such as `dtype=float32`
            pass
        return float(value) if "Decimal" in token else value
    if token[0] in "'\"":
        return ast.literal_eval(token)  # one quoted text, for its escapes
    word = token.removeprefix("np.").removesuffix("_").lower()
    if word in _WORDS:
        return _WORDS[word]
    try:
        return int(token) if token.lstrip("+-").isdecimal() else float(token)
    except ValueError:
        raise SyntaxError from None


def _collection(tokens: deque[str], closer: str) -> Any:
    items, pairs = [], []
    has_commas = set()  # after each item but the last
    while tokens[0] != closer:
        item = _value(tokens)
        if closer == "}" and tokens[0] == ":":
            tokens.popleft()
            pairs.append((item, _value(tokens)))
        else:
            items.append(item)
        if tokens[0] != closer:
            has_commas.add(tokens[0] == ",")
        if tokens[0] == ",":
            tokens.popleft()
    tokens.popleft()
    if len(has_commas) > 1 or (items and pairs):  # `[0,25 0,75]` has decimal commas, not four numbers
        raise SyntaxError
    if closer == "}" and not items:
        return _distinct_keys(pairs)
    return tuple(items) if closer == ")" else items
