"""Findings, and the exceptions that carry them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

KeyPath = tuple[str | int, ...]
Severity = Literal["error", "warning"]

# Control characters but the tab, Unicode's own line breaks, and the surrogates, which no encoding can write.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a spec or its scores."""

    code: str
    severity: Severity
    message: str
    path: str = ""
    hint: str = ""
    witness: dict[str, Any] | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    source_line: str | None = field(default=None, repr=False)

    @property
    def place(self) -> str:
        """`file:line:column` as far as it is known, else the key path."""
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part) or self.path

    def __str__(self) -> str:
        place = f"{self.place}: " if self.place else ""
        hint = f"\n  fix: {printable(self.hint)}" if self.hint else ""
        return printable(f"{place}{self.severity}[{self.code}]: {self.message}") + hint


@dataclass(frozen=True)
class Fault:
    """What a check reports, before it is given a code and a place in a file."""

    keys: KeyPath
    message: str
    hint: str
    witness: dict[str, Any] | None = None
    severity: Severity | None = None


class DecispecError(Exception):
    """The base of every error that decispec raises on purpose."""


class SpecError(DecispecError):
    """The spec is malformed or unsound. `findings` has every error."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(tuple(findings))
        self.findings = tuple(findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class RowError(DecispecError):
    """An error in the data. `row` counts from 0, and is None when no one row is at fault."""

    def __init__(self, cause: str, row: int | None = None, code: str = "scores-shape", place: str = "") -> None:
        super().__init__(cause, row, code, place)
        self.cause, self.row, self.code, self.place = cause, row, code, place

    def __str__(self) -> str:
        place = self.place or ("" if self.row is None else f"row {self.row}")
        return printable(f"{place}: {self.cause}" if place else self.cause)


class ScoreError(RowError):
    """The scores are not what the spec declares."""


class TruthError(ScoreError):
    """A true output cannot be read. `position` is that of the entry at fault, within its row."""

    position: int | None = None


class InfeasibleError(RowError):
    """No output obeys the constraints."""


class GuaranteeError(DecispecError):
    """Nothing could be certified. `rows_needed`, among the rate's rows, is set where too few are the cause."""

    def __init__(self, cause: str, rows_needed: int | None = None) -> None:
        super().__init__(cause, rows_needed)
        self.cause, self.rows_needed = cause, rows_needed

    def __str__(self) -> str:
        return printable(self.cause)


class MissingExtraError(DecispecError, ImportError):
    """An optional dependency is not installed."""


def missing_extra(extra: str, purpose: str) -> MissingExtraError:
    return MissingExtraError(
        f"{purpose} needs the extra decispec[{extra}]; in a checkout, run: pip install '.[{extra}]'"
    )


def printable(text: str) -> str:
    """On one line, with escapes for whatever a terminal or a log would act on."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)


def dotted(keys: KeyPath) -> str:
    """Write a key path as `output.constraints[0].of`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def listing(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


_OPPOSITES = (
    ("min", "max"),
    ("pos", "neg"),
    ("true", "false"),
    ("low", "high"),
    ("first", "last"),
    ("present", "absent"),
    ("below", "above"),
)
_NEGATION = re.compile(r"(not|non|no|un|in|im|ab|anti|dis)[ _-]?")
_TAG = re.compile(r"([a-z])-.+")


def _is_opposite(name: str, other: str) -> bool:
    """Two names may be a letter or two apart and mean contrary things."""
    if any(a in name and b in other and a not in other for pair in _OPPOSITES for a, b in (pair, pair[::-1])):
        return True
    shorter, longer = sorted((name, other), key=len)
    return longer.endswith(shorter) and bool(_NEGATION.fullmatch(longer.removesuffix(shorter)))


def _is_slip(name: str, other: str) -> bool:
    """Whether the one can only be the other, mistyped. Another number or another tag's prefix is another name."""
    tags = _TAG.fullmatch(name), _TAG.fullmatch(other)
    if re.findall(r"\d+", name) != re.findall(r"\d+", other) or (tags[0] and tags[1] and tags[0][1] != tags[1][1]):
        return False
    return sorted(name) == sorted(other) or difflib.SequenceMatcher(None, name, other).ratio() >= 0.8


def suggest(name: str, known: Iterable[str]) -> str:
    """A hint for a name that is not among the known ones. A wrong guess is worse than none."""
    name, folded = name.casefold(), {option.casefold(): option for option in known}
    if not folded:
        return "remove it: none are declared"
    close = difflib.get_close_matches(name, list(folded)[:2000], n=5)
    contrary = [option for option in close if _is_opposite(name, option)]
    if slips := [option for option in close if option not in contrary and _is_slip(name, option)]:
        return f"did you mean {folded[slips[0]]!r}?"
    others = [option for key, option in folded.items() if key not in contrary]
    return f"use one of {listing(others or folded.values(), 14)}"
