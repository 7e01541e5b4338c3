"""Reading a decision that a user wrote. Each function raises ValueError, with the cause, on what it cannot read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from decispec.solver.scores.names import value_of
from decispec.spec.errors import suggest


class UnknownNameError(ValueError):
    """`name` is what was looked up."""

    def __init__(self, cause: str, name: object) -> None:
        super().__init__(cause)
        self.name = name


def spelling(name: object, known: Collection[str]) -> str | None:
    """The known name that is written the same, or else the only one of the same value."""
    if (text := name.decode(errors="replace") if isinstance(name, bytes) else str(name)) in known:
        return text
    value = value_of(text)
    fits = [each for each in known if value_of(each) == value]
    return fits[0] if len(fits) == 1 else None


def look_up(name: object, index: Mapping[str, int], what: str = "label") -> int:
    if (found := spelling(name, index)) is not None:
        return index[found]
    if str(name).strip() in ("", "None", "nan", "<NA>"):
        raise UnknownNameError(f"the {what} is missing", name)
    raise UnknownNameError(f"unknown {what} {str(name)!r}; {suggest(str(name), index)}", name)


def as_list(decision: object, length: int | None = None) -> list[Any]:
    if decision is None:
        raise ValueError("expected a list, found nothing")
    if isinstance(decision, str | bytes | dict) or not isinstance(decision, Collection):
        raise ValueError(f"expected a list, found {decision!r}")
    if length is not None and len(decision) != length:
        raise ValueError(f"expected {length} entries, as in the scores, found {len(decision)}")
    return list(decision)


def whole_number(value: object, below: int, what: str) -> int:
    text = str(value) if isinstance(value, bool) else value_of(str(value))
    if not (text.isdecimal() and int(text) < below):
        raise ValueError(f"expected a {what} from 0 to {below - 1}, found {str(value)!r}")
    return int(text)
