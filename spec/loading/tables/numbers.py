"""Numbers as spreadsheets write them: decimal commas, grouped digits, percentages."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

_SPACES = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_MOST_VOTES = 10_000
_CURRENCY = "$€£¥ "
_WORDS = re.compile(r"[+-]?(inf|infinity|nan)", re.IGNORECASE)
_PLAIN_FRACTION = re.compile(r"-?(0\.\d+|\d+\.\d{4,})", re.ASCII)  # most scores, and quick to tell
# For each decimal mark: digits that may be grouped in threes, a fraction and an exponent.
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}


class Stored(str):
    """A number that a workbook holds as one. Its point marks decimals, whatever the cells of text use."""

    __slots__ = ()


def _bare(cell: str) -> tuple[str, bool]:
    """The number without its currency, brackets or percent sign, and whether it is a percentage."""
    text = cell.translate(_SPACES).strip()
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    sign = text[0] if text.startswith(("+", "-")) else ""
    digits = text.removeprefix(sign).removesuffix("%").strip(_CURRENCY)
    return sign + digits, text.endswith("%")


def _possible_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    return [mark for mark, form in _FORMS.items() if form.fullmatch(text)]


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    text, _ = _bare(cell)
    return bool(_WORDS.fullmatch(text) or _possible_marks(text))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells which can be read one way only use, among the first such; None if no cell tells."""
    votes = {".": 0, ",": 0}
    for cell in islice((cell for cell in cells if "." in cell or "," in cell), _MOST_VOTES):
        fits = ["."] if _PLAIN_FRACTION.fullmatch(cell) else _possible_marks(_bare(cell)[0])
        if len(fits) == 1 and not isinstance(cell, Stored):
            votes[fits[0]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def parse_number(cell: str, mark: str | None, is_point_in_doubt: bool = False) -> float | None:
    """None if the cell is no number. Raises ValueError if it could be two, or goes against the file.

    With no known `mark`, `1.500` is one and a half unless `is_point_in_doubt`, as it is between semicolons.
    """
    if isinstance(cell, Stored):
        return float(cell)
    text, is_percentage = _bare(cell)
    if _WORDS.fullmatch(text):
        return float(text)
    fits = _possible_marks(text)
    if not fits:
        return None
    if mark is None and len(fits) == 2 and ("," in text or ("." in text and is_point_in_doubt)):
        raise ValueError(
            f"{cell.strip()!r} is ambiguous: its {'comma' if ',' in text else 'point'} may mark decimals or thousands; "
            "save the file with commas between the cells, decimal points and no grouping"
        )
    if mark is not None and mark not in fits:
        raise ValueError(f"{cell.strip()!r} does not use the decimal mark {mark!r} of the file's other numbers")
    mark = mark or fits[0]
    digits = re.sub(r"[., ']", lambda found: "." if found[0] == mark else "", text)
    return float(Decimal(digits).scaleb(-2)) if is_percentage else float(digits)
