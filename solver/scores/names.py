"""The names that come with scores, and which label each stands for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from decispec.spec.errors import ScoreError, listing, suggest
from decispec.spec.loading.tables.dialect import fold

_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,30})(\.\d{1,30}(?=e)|[.,]0{1,30})?(e[+-]?\d{1,2})?", re.ASCII | re.IGNORECASE)
_BOOLEANS = {"true": "1", "false": "0"}


@lru_cache(maxsize=1 << 16)
def value_of(text: str) -> str:
    """What stays when a format changes how a value is written: 1, 1.0, 1e+00 and true are one. 01 is not."""
    text = unicodedata.normalize("NFC", text.strip())
    if _WHOLE.fullmatch(text) and (number := Fraction(text.replace(",", "."))).denominator == 1:
        return str(number)
    return _BOOLEANS.get(text.lower(), text)


def _likeness(text: str) -> str:
    """As `value_of`, and the same for names that differ only in case and spaces."""
    return value_of(fold(text))


class Names:
    """The names along one axis. An exact name wins; failing that, one that is like a single name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = {name: at for at, name in enumerate(names)}

    @cached_property
    def _alike(self) -> dict[str, int | None]:
        alike: dict[str, int | None] = {}
        for at, name in enumerate(self.names):
            likeness = _likeness(name)
            alike[likeness] = None if likeness in alike else at
        return alike

    def __len__(self) -> int:
        return len(self.names)

    def find(self, name: object) -> int | None:
        if not isinstance(name, str | int | float | np.generic):
            return None
        at = self._exact.get(str(name))
        return self._alike.get(_likeness(str(name))) if at is None else at

    def has(self, name: object) -> bool:
        return self.find(name) is not None

    def require(self, name: object) -> int:
        at = self.find(name)
        if at is None:
            hint = suggest(str(name), self.names)
            hint = f"; {hint}" if hint.startswith("did") else ""
            raise ScoreError(f"{str(name)[:60]!r} is not among the labels {listing(self.names)}{hint}")
        return at


def left_out(labels: Sequence[str]) -> str:
    """Why a row that does not score these labels is bad."""
    return f"there is no score for {listing(labels)}; give one, or say what it is with `table.missing`"
