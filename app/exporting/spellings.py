"""The decoder reads `3.0` as `3`, and `True` as `true`. A test on a text therefore lists each way to write it."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Sequence

from decispec.exporting.expression import Expr, among

_MIDNIGHTS = [f"{gap}00:00:00{zeros}" for gap in " T" for zeros in ("", ".000", ".000000", ".000000000")]


def _candidates(value: str) -> list[str]:
    text = value.strip()
    day = text[: len("2025-01-31")]
    ways = [text, f"{text}.0", text.removesuffix(".0"), text.lower(), text.title(), text.upper(), day]
    ways += [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]  # an accent in its letter, and after it
    return [way for way in (*ways, *(day + time for time in _MIDNIGHTS)) if way == way.strip()]


class Text:
    """A column of text, without the spaces around it. `read` is the decoder's own way from cells to values."""

    def __init__(self, expr: Expr, values: Iterable[str], read: Callable[[list[str]], Sequence[object]]) -> None:
        self.expr = expr
        self._ways: dict[object, list[str]] = {value: [] for value in values}
        cells = list(dict.fromkeys(way for value in self._ways for way in _candidates(str(value))))
        for cell, value in zip(cells, read(cells), strict=True):
            if value in self._ways:
                self._ways[value].append(cell)

    def among(self, values: Iterable[str]) -> Expr:
        return among(self.expr, [way for value in values for way in self._ways[value]])

    def is_other_date(self) -> Expr:
        return Expr("is_other_date", (self.expr,), ["", *_MIDNIGHTS])
