"""Reading a decision that a user wrote. Each function raises ValueError, with the cause, on what it cannot read."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from decispec.spec.errors import suggest

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d{1,30}(?=e)|[.,]0{1,30})?(e[+-]?\d{1,2})?", re.ASCII | re.IGNORECASE)
_BOOLEANS = {"true": "1", "false": "0"}


class UnknownNameError(ValueError):
    """`name` is what was looked up."""

    def __init__(self, cause: str, name: object) -> None:
        super().__init__(cause)
        self.name = name


@lru_cache(maxsize=1 << 16)
def _value(text: str) -> str:
    """What stays when a format changes how a value is written: 1, 1.0, 1e+00 and true are one. 01 is not."""
    text = unicodedata.normalize("NFC", text.strip())
    if _WHOLE.fullmatch(text) and (number := Fraction(text.replace(",", "."))).denominator == 1:
        return str(number)
    return _BOOLEANS.get(text.lower(), text)


def spelling(name: object, known: Collection[str]) -> str | None:
    """The known name that is written the same, or else the only one of the same value."""
    if (text := name.decode(errors="replace") if isinstance(name, bytes) else str(name)) in known:
        return text
    value = _value(text)
    fits = [each for each in known if _value(each) == value]
    return fits[0] if len(fits) == 1 else None


def look_up(name: object, index: Mapping[str, int], what: str = "label") -> int:
    if (found := spelling(name, index)) is not None:
        return index[found]
    if str(name).strip() in ("", "None", "nan", "<NA>"):
        raise UnknownNameError(f"the {what} is missing", name)
    raise UnknownNameError(f"unknown {what} {str(name)!r}; {suggest(str(name), index)}", name)


def as_list(decision: object, length: int | None = None) -> list[Any]:
    if isinstance(decision, str | bytes | dict) or not isinstance(decision, Collection):
        raise ValueError(f"expected a list, found {decision!r}")
    if length is not None and len(decision) != length:
        raise ValueError(f"expected {length} entries, as in the scores, found {len(decision)}")
    return list(decision)


def whole_number(value: object, below: int, what: str) -> int:
    text = str(value) if isinstance(value, bool) else _value(str(value))
    if not (text.isdecimal() and int(text) < below):
        raise ValueError(f"expected a {what} from 0 to {below - 1}, found {str(value)!r}")
    return int(text)
