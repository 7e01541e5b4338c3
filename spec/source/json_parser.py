"""JSON text to plain data, with every number as it was written."""

from __future__ import annotations

import json

from decispec.spec.fields import Plain
from decispec.spec.source.syntax import ParseError, too_deep


def parse_json(text: str) -> object:
    """None if a key is repeated: the slower parser of YAML can say where."""
    has_repeats = False

    def to_mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
        nonlocal has_repeats
        mapping = dict(pairs)
        has_repeats |= len(mapping) < len(pairs)
        return mapping

    try:
        data = json.loads(text, parse_float=Plain, parse_int=Plain, parse_constant=Plain, object_pairs_hook=to_mapping)
    except json.JSONDecodeError as error:
        raise ParseError(f"not JSON: {error.msg}", "mend the syntax", (error.lineno, error.colno)) from None
    except RecursionError:
        raise too_deep() from None
    return None if has_repeats else data
