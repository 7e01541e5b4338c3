"""The names that come with scores, and which label each stands for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decispec.spec.errors import ScoreError, listing, suggest
from decispec.spec.loading.tables.dialect import fold

_TRUTH_WORDS = {"true": 1, "false": 0}


def _likeness(text: str) -> str | float:
    """What is the same in `1`, `1.0` and `true`, and in names that differ only in case and spaces."""
    folded = fold(text)
    if folded in _TRUTH_WORDS:
        return _TRUTH_WORDS[folded]
    whole, _, fraction = folded.partition(".")
    is_whole = whole.removeprefix("-").isdecimal() and len(whole) < 40 and not fraction.strip("0")
    return int(whole) if is_whole else folded


class Names:
    """The names along one axis. An exact name wins; failing that, one that is like a single name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = {name: at for at, name in enumerate(names)}
        self._alike: dict[str | float, int | None] = {}
        for at, name in enumerate(names):
            likeness = _likeness(name)
            self._alike[likeness] = None if likeness in self._alike else at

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
